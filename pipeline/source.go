package pipeline

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/internal/artifact"
	"github.com/waybill-dev/waybill/registry/signing"
)

// findSource fills in the parts of a source that were not given, from the Git checkout that holds the file or else from the CI system.
// Git comes first, since a job may check out another revision than the one that started it.
func findSource(ctx context.Context, given signing.Source, file string) signing.Source {
	if given.Revision != "" {
		return given
	}
	found, ci := sourceFromGit(ctx, file), sourceFromCI()
	switch found.Revision {
	case "":
		found = ci
	case ci.Revision:
		found.URI = cmp.Or(ci.URI, found.URI)
	}
	found.URI = cmp.Or(given.URI, found.URI)
	return found
}

func sourceFromCI() signing.Source {
	if revision := os.Getenv("GITHUB_SHA"); revision != "" {
		return signing.Source{Revision: revision, URI: os.Getenv("GITHUB_SERVER_URL") + "/" + os.Getenv("GITHUB_REPOSITORY")}
	}
	for _, system := range []struct{ revision, uri string }{
		{"CI_COMMIT_SHA", "CI_PROJECT_URL"},             // GitLab
		{"BUILD_SOURCEVERSION", "BUILD_REPOSITORY_URI"}, // Azure Pipelines
		{"CIRCLE_SHA1", "CIRCLE_REPOSITORY_URL"},
		{"GIT_COMMIT", "GIT_URL"}, // Jenkins
	} {
		if revision := os.Getenv(system.revision); revision != "" {
			return signing.Source{Revision: revision, URI: os.Getenv(system.uri)}
		}
	}
	return signing.Source{}
}

func sourceFromGit(ctx context.Context, file string) signing.Source {
	if !isRegular(file) {
		return signing.Source{} // it came through a pipe
	}
	common := []string{"-C", filepath.Dir(file), "--no-optional-locks", "--literal-pathspecs", "-c", "core.fsmonitor=false"}
	git := func(args ...string) string {
		// With no Git or no checkout, the source is not known.
		out, _ := exec.CommandContext(ctx, "git", slices.Concat(common, args)...).Output()
		return strings.TrimSpace(string(out))
	}
	revision := git("rev-parse", "--quiet", "--verify", "HEAD")
	if revision == "" {
		return signing.Source{}
	}
	return signing.Source{
		Revision: revision, URI: git("config", "--get", "remote.origin.url"),
		Modified: git("status", "--porcelain", "--untracked-files=no") != "" || git("ls-files", "--", filepath.Base(file)) == "",
	}
}

// scpLike matches Git's short form for SSH, as in git@example.com:team/platform.git.
var scpLike = regexp.MustCompile(`^(?:.*@)?([\w.-]{2,}):/?([\w.~/-]+)$`)

// publicURI returns a Git remote without its credentials. It returns "" for a local path, and for a remote that it cannot parse safely.
func publicURI(remote string) string {
	if m := scpLike.FindStringSubmatch(remote); m != nil && !strings.Contains(remote, "://") {
		return "ssh://" + m[1] + "/" + m[2]
	}
	u, err := url.Parse(remote)
	// A password with a bare / ? or # in it is parsed as part of the path, the query or the fragment.
	if err != nil || u.Host == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return ""
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

// inputFiles returns the digests of the release file and the lock, unless they were read from a pipe.
// pending holds the locks that are about to be written.
func inputFiles(pending map[string][]byte, paths ...string) map[string]v1.Hash {
	files := map[string]v1.Hash{}
	for _, path := range paths {
		content, known := pending[path]
		if !known && isRegular(path) {
			var err error
			content, err = os.ReadFile(path)
			known = err == nil
		}
		if known {
			files[filepath.Base(path)] = artifact.Digest(content)
		}
	}
	return files
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

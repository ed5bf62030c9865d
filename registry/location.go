package registry

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/event"
	"github.com/waybill-dev/waybill/internal/artifact"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/internal/layout"
	"github.com/waybill-dev/waybill/registry/internal/oci"
)

const (
	scheme       = "oci://"
	bundleSuffix = "-bundle"
)

// IsLocation reports whether arg names a registry, a folder or an archive, rather than a release file.
func IsLocation(arg string) bool {
	if strings.HasPrefix(arg, scheme) {
		return true
	}
	p := parseLocal(arg)
	info, err := os.Stat(p.path)
	return p.isArchive() || filepath.Ext(p.path) == ".tgz" || (err == nil && info.IsDir())
}

// An address is HOST/PATH[:TAG][@DIGEST].
type address struct {
	host, path, tag, digest string
}

// reference returns the digest if there is one, and otherwise the tag.
func (a address) reference() string { return cmp.Or(a.digest, a.tag) }

func parseAddress(text string) (address, error) {
	var a address
	a.host, a.path, _ = strings.Cut(text, "/")
	if strings.Contains(a.host, "@") || (strings.Contains(a.path, "@") && !strings.Contains(a.path, "@sha")) {
		// The text is not quoted, since it may hold a password.
		return a, errors.New("only a digest, written sha256:…, may follow an @; credentials come from `docker login`")
	}
	if _, err := name.NewRegistry(a.host, name.StrictValidation); err != nil || strings.HasSuffix(a.host, ":") {
		return a, fmt.Errorf("%q is not a registry's host, such as registry.example.com:5000", a.host)
	}
	var hasDigest, hasTag bool
	a.path, a.digest, hasDigest = strings.Cut(strings.TrimRight(a.path, "/"), "@")
	a.path, a.tag, hasTag = strings.Cut(a.path, ":")
	if _, err := v1.NewHash(a.digest); hasDigest && err != nil {
		return a, fmt.Errorf("%q is not a digest: want sha256: and 64 lower-case hexadecimal digits", a.digest)
	}
	switch {
	case hasTag && !artifact.IsTag(a.tag):
		return a, fmt.Errorf("%q is not a tag", a.tag)
	case a.path != "" && !artifact.IsRepository(a.path):
		return a, fmt.Errorf("%q is not a repository's path: want lower-case letters and digits, separated by / . _ or -", a.path)
	}
	return a, nil
}

func parsePrefix(location string) (host, prefix string, err error) {
	rest, ok := strings.CutPrefix(location, scheme)
	if !ok {
		return "", "", errors.New("a registry is written oci://HOST/PREFIX")
	}
	a, err := parseAddress(rest)
	if err == nil && a.reference() != "" {
		err = fmt.Errorf("%s has a tag or a digest; give only the prefix, as oci://HOST/PREFIX", location)
	}
	return a.host, a.path, err
}

// A localLocation is a folder or an archive. It may select one release, by name and version or by digest.
type localLocation struct {
	path                  string
	name, version, digest string
}

var (
	byDigest  = regexp.MustCompile(`^(.+)@(sha256:[0-9a-f]{64})$`)
	byVersion = regexp.MustCompile(`^(.+):([a-z0-9-]+):(\w[\w.-]*)$`)
	// Any file of a split archive stands for the archive.
	splitFile = regexp.MustCompile(`\.tar\.(part\d{4}|sha256)$`)
)

func parseLocal(location string) localLocation {
	p := localLocation{path: location}
	if _, err := os.Stat(location); err != nil {
		if m := byDigest.FindStringSubmatch(p.path); m != nil {
			p.path, p.digest = m[1], m[2]
		}
		if m := byVersion.FindStringSubmatch(p.path); m != nil {
			p.path, p.name, p.version = m[1], m[2], m[3]
		}
	}
	p.path = splitFile.ReplaceAllString(p.path, ".tar")
	return p
}

func (p localLocation) isArchive() bool { return strings.EqualFold(filepath.Ext(p.path), ".tar") }

func (p localLocation) open(observe event.Observer) (*layout.Layout, error) {
	info, err := os.Stat(p.path)
	switch {
	case err == nil && info.IsDir() && !isLayout(p.path) && len(layoutsIn(p.path)) > 0:
		return nil, notARelease(p.path, "is not an OCI image layout")
	case err == nil && info.IsDir():
		return layout.OpenFolder(p.path, observe)
	case p.isArchive():
		return layout.OpenArchive(p.path)
	case err == nil:
		return nil, notARelease(p.path, "is not a built release")
	}
	if err := checkNotRegistry(p.path); err != nil {
		return nil, err
	}
	if errors.Is(err, os.ErrNotExist) {
		return nil, problem.BadInputf("%w", oci.Missingf("%w", notARelease(p.path, "does not exist")))
	}
	return nil, problem.BadInputf("%w", err)
}

// checkNotRegistry refuses a path that is surely meant as a registry.
func checkNotRegistry(path string) error {
	if _, _, ok := strings.Cut(path, "://"); ok {
		return problem.BadInputf("a registry is written oci://HOST/PATH, with no other scheme")
	}
	first, _, hasPath := strings.Cut(path, "/")
	if _, err := os.Stat(first); err != nil && hostLike.MatchString(first) && (hasPath || strings.Contains(first, ":")) {
		return problem.BadInputf("%s looks like a registry: write oci://%s, or ./%s for a folder", path, path, path)
	}
	return nil
}

var hostLike = regexp.MustCompile(`^([\w-]+(\.[\w-]+)*:\d+|localhost|([\w-]+\.)+[a-z]{2,}|\d+(\.\d+){3})$`)

func isLayout(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "oci-layout"))
	return err == nil
}

// layoutsIn returns the paths of the layouts in dir.
func layoutsIn(dir string) []string {
	entries, _ := os.ReadDir(dir) // this is only for a hint
	var paths []string
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); isLayout(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// notARelease returns the error for a path that holds no release. It suggests releases that are nearby.
func notARelease(path, reason string) error {
	if folder, ok := strings.CutSuffix(path, ".tgz"); ok && isLayout(folder) {
		return problem.BadInputf("%s is only the Helm chart; the release is the folder %s", path, folder)
	}
	for _, dir := range []string{path, filepath.Dir(path), "dist"} {
		if nearby := layoutsIn(dir); len(nearby) > 0 {
			const most = 5
			examples := strings.Join(nearby[:min(most, len(nearby))], ", ")
			return problem.BadInputf("%s %s; name a built release, such as %s", path, reason, examples)
		}
	}
	return problem.WithHints(
		problem.BadInputf("%s %s; name the folder of a built release, an uncompressed archive ending in .tar, or oci://…", path, reason),
		problem.Hint{To: "build a release", Use: "Build"})
}

package registry

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/internal/layout"
	"github.com/waybill-dev/waybill/registry/internal/oci"
)

func (c *Client) destination(ctx context.Context, to string, releases []*Release, options MirrorOptions) (oci.Store, error) {
	info, err := os.Stat(to)
	remote := strings.HasPrefix(to, scheme)
	archive := !remote && localLocation{path: to}.isArchive() && (err != nil || !info.IsDir())
	switch {
	case to == "":
		return nil, problem.BadInputf("there is no destination; name oci://HOST/PREFIX, a folder, or a file ending in .tar")
	case !archive && options.Split != 0:
		return nil, problem.WithHints(problem.BadInputf("only an archive can be split; name a destination ending in .tar"),
			problem.Hint{To: "split one", Use: "Split", Value: "SIZE"})
	case !archive && len(options.Since) > 0:
		return nil, problem.WithHints(problem.BadInputf("only an archive, ending in .tar, can leave out an older release's layers; "+
			"a registry or a folder gets only what it lacks anyway"),
			problem.Hint{To: "write such an archive", Use: "Since", Value: "RELEASE"})
	case options.Split < 0:
		return nil, problem.WithHints(problem.BadInputf("the size of a part must be above 0"),
			problem.Hint{To: "set it", Use: "Split", Value: "SIZE"})
	case remote:
		host, prefix, err := parsePrefix(to)
		if err != nil {
			return nil, problem.BadInputf("destination: %w", err)
		}
		return c.remote.Store(host, prefix), nil
	}
	if err := checkNotRegistry(to); err != nil {
		return nil, err
	}
	if archive {
		return c.createArchive(ctx, to, releases, options)
	}
	if slices.Contains([]string{".tgz", ".gz", ".zst", ".xz", ".bz2", ".zip"}, path.Ext(to)) {
		return nil, problem.BadInputf("%s: an archive is not compressed, as its layers are already; end its name in .tar", to)
	}
	return layout.CreateFolder(to, c.observe)
}

func (c *Client) createArchive(ctx context.Context, file string, releases []*Release, options MirrorOptions) (oci.Store, error) {
	replaceable := func() error {
		if options.Force {
			return nil
		}
		return checkReplaceable(ctx, file, releases)
	}
	// The check is repeated under the lock. Making it now too reports a refusal before any registry is asked.
	if err := replaceable(); err != nil {
		return nil, err
	}
	return layout.CreateArchive(file, layout.ArchiveOptions{
		Split: options.Split, Jobs: c.streams(), Replaceable: replaceable, Force: options.Force, Observe: c.observe,
	}), nil
}

// checkReplaceable refuses to write an archive over anything but an earlier archive of the same releases, or a damaged one.
func checkReplaceable(ctx context.Context, file string, releases []*Release) error {
	l, err := layout.OpenArchive(file)
	if err != nil {
		_, statErr := os.Lstat(file)
		if oci.IsLost(err) && (errors.Is(statErr, fs.ErrNotExist) || layout.BeginsLikeArchive(file)) {
			return nil
		}
		return notReplaced("%w", err)
	}
	defer l.Close()
	held := listReleases(ctx, l)
	if len(held) == 0 {
		return notReplaced("%s is another program's archive", file)
	}
	for _, old := range held {
		if !slices.ContainsFunc(releases, func(r *Release) bool { return r.Digest == old.digest }) {
			return notReplaced("%s holds %s:%s@%s, which would be lost", file, old.name, old.version, old.digest)
		}
	}
	return nil
}

func notReplaced(format string, args ...any) error {
	return problem.WithHints(problem.BadInputf(format+"; name another file", args...), problem.Hint{To: "replace it", Use: "Force"})
}

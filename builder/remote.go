package builder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/chartstore"
	"github.com/waybill-dev/waybill/builder/internal/component"
	"github.com/waybill-dev/waybill/builder/internal/helm"
	"github.com/waybill-dev/waybill/builder/internal/inputfs"
	"github.com/waybill-dev/waybill/builder/internal/lock"
	"github.com/waybill-dev/waybill/problem"
)

// A chartRequest asks for a remote chart. Its lock.Chart is what may be published.
type chartRequest struct {
	lock.Chart
	// addresses are where the chart may be, the most likely first. They may hold a token.
	addresses []string
	// hasQuery is set if the address says more than Source, and so could name another chart than the lock's.
	hasQuery bool
	origin   string
}

// requestOf returns what a remote component asks for.
func requestOf(c *component.Component) chartRequest {
	address := c.Remote.Address
	r := chartRequest{
		Chart:     lock.Chart{Source: c.Source, Version: c.Remote.Version},
		addresses: []string{address}, hasQuery: strings.Contains(address, "?"), origin: c.Origin,
	}
	renamed := path.Base(c.Source) != c.Name
	// Two components may differ only in their queries.
	if r.hasQuery || (renamed && !strings.HasSuffix(c.Source, ".tgz")) {
		r.Name = c.Name
	}
	if c.Remote.NamesOneVersion() || strings.HasPrefix(address, "@") {
		return r
	}
	// An address is a chart's own, or that of a repository. An OCI address is more often the first.
	r.addresses = append(r.addresses, helm.JoinAddress(address, c.Name))
	if renamed && strings.HasPrefix(address, "http") {
		slices.Reverse(r.addresses)
	}
	return r
}

func dependencyRequest(d helm.Dependency, origin string) chartRequest {
	address := helm.JoinAddress(d.Repository, d.Name)
	return chartRequest{
		Chart:     lock.Chart{Source: helm.PublicAddress(address), Version: d.Version},
		addresses: []string{address}, hasQuery: strings.Contains(address, "?"), origin: origin,
	}
}

// remoteChart returns a chart and the digest of its archive, and brings the lock up to date.
func (j *job) remoteChart(ctx context.Context, wanted chartRequest) (helm.Files, string, error) {
	locked, isLocked := j.lock.Charts.Get(wanted.Key())
	if !isLocked && j.pinning == Locked {
		return nil, "", problem.List{j.notLocked("the chart " + wanted.Key())}
	}
	isLocked = isLocked && j.pinning != update
	if isLocked {
		wanted.Chart = locked
	}
	archive, err := j.chartArchive(ctx, wanted)
	if err != nil {
		return nil, "", err
	}
	wanted.Digest = chartstore.Digest(archive)
	if isLocked && wanted.Digest != locked.Digest {
		return nil, "", problem.Refusedf("%s: the chart %s was locked as %s, but its source now serves %s; "+
			"if that is expected, run `waybill lock --update`", locked.Origin, wanted.Key(), locked.Digest, wanted.Digest)
	}
	files, err := helm.ReadArchive(archive)
	if err != nil {
		return nil, "", problem.List{problem.Errorf(wanted.origin, "%s is not a Helm chart: %v", wanted.Key(), err).
			WithFix("check the address")}
	}
	if files.Version() != wanted.Version && wanted.Version != "" {
		wanted.Resolved = files.Version()
	}
	if wanted.Digest != locked.Digest {
		j.lock.Charts.Put(wanted.Chart)
	}
	j.vendored[filepath.Join(j.vendorDir(), chartstore.FileName(wanted.Digest))] = archive
	return files, wanted.Digest, nil
}

// chartArchive takes a locked chart from the vendor folder, the cache or its source, in that order.
func (j *job) chartArchive(ctx context.Context, wanted chartRequest) ([]byte, error) {
	var kept []byte
	if wanted.Digest != "" {
		kept = chartstore.Find(j.lock.FS, j.vendorDir(), wanted.Digest)
		if kept == nil && j.builder.cacheDir != "" {
			kept = chartstore.Find(inputfs.FS{}, j.builder.cacheDir, wanted.Digest)
		}
	}
	// The lock has no query, so only the source can tell that an edit such as ?ref=v2 names another chart.
	if kept != nil && (!wanted.hasQuery || j.pinning == Locked) {
		return kept, nil
	}
	archive, err := j.fetchChart(ctx, wanted)
	if err != nil && kept != nil && ctx.Err() == nil && !isBadInput(err) {
		j.problems.Add(problem.Warnf(wanted.origin, "the locked copy of %s is used, as its source cannot be read: %v", wanted.Key(), err).
			WithFix("pass --locked to build without asking the source"))
		return kept, nil
	}
	return archive, err
}

func isBadInput(err error) bool { return errors.Is(err, problem.ErrBadInput) }

func (j *job) fetchChart(ctx context.Context, wanted chartRequest) ([]byte, error) {
	var reported error
	for _, address := range wanted.addresses {
		archive, err := j.builder.source.chart(ctx, address, cmp.Or(wanted.Resolved, wanted.Version))
		if err == nil {
			if j.builder.cacheDir != "" {
				_ = chartstore.Keep(j.builder.cacheDir, archive) // a cache that cannot be written only costs a download
			}
			return archive, nil
		}
		// Where the first guess finds no index at all, a refused login at the second says more.
		if reported == nil || (strings.HasPrefix(address, "http") && isNotFound(reported) && errors.Is(err, fs.ErrPermission)) {
			reported = err
		}
	}
	if errors.Is(reported, fs.ErrNotExist) {
		return nil, problem.List{problem.Errorf(wanted.origin, "the chart %s does not exist: %v", wanted.Key(), reported).
			WithFix("check its address and version; in an HTTP repository, the address is the repository's URL " +
				"and then the chart's name. A private one needs the login of `helm repo add` or `helm registry login`")}
	}
	return nil, fmt.Errorf("%s: fetching the chart %s: %w", wanted.origin, wanted.Key(), reported)
}

// isNotFound tells a server's 404 from a version that an index lacks.
func isNotFound(err error) bool {
	var answer interface{ HTTPStatus() int }
	return errors.As(err, &answer) && errors.Is(err, fs.ErrNotExist)
}

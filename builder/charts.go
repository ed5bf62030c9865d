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

	"github.com/waybill-dev/waybill/builder/internal/component"
	"github.com/waybill-dev/waybill/builder/internal/helm"
	"github.com/waybill-dev/waybill/builder/internal/inputfs"
	"github.com/waybill-dev/waybill/builder/internal/lock"
	"github.com/waybill-dev/waybill/builder/internal/render"
	"github.com/waybill-dev/waybill/problem"
)

const maxDependencyDepth = 10

// A chartSet holds the charts of the components that are on.
type chartSet struct {
	parts []render.Part
	// digests holds the digest of each remote component's archive, by the name of the component.
	digests map[string]string
	// archives holds every remote chart, dependencies included.
	archives [][]byte
}

// gatherCharts returns the chart of each component that is on, with its dependencies. It leaves out a component that has a problem.
func gatherCharts(ctx context.Context, p pinner, r *resolved) (chartSet, problem.List, error) {
	set := chartSet{digests: map[string]string{}}
	var problems problem.List
	for _, c := range r.plan.Components {
		loader := chartLoader{pinner: p, component: c}
		files, err := loader.load(ctx)
		problems.Add(loader.warnings...)
		if more, ok := errors.AsType[problem.List](err); ok {
			problems.Add(more...)
			continue
		}
		if err != nil {
			return chartSet{}, problems, err
		}
		set.parts = append(set.parts, render.Part{Component: c, Chart: files, Exceptions: r.exceptionsOf(c.Name)})
		set.archives = append(set.archives, loader.archives...)
		if c.Remote != nil {
			set.digests[c.Name] = helm.ArchiveDigest(loader.archives[0])
		}
	}
	return set, problems, nil
}

// A chartLoader loads the chart of one component.
type chartLoader struct {
	pinner
	component *component.Component
	// archives holds the remote charts in the order in which they were loaded.
	archives [][]byte
	warnings problem.List
}

// load returns the chart with all its dependencies, and with no token in their addresses.
func (l *chartLoader) load(ctx context.Context) (files helm.Files, err error) {
	c := l.component
	files = c.Files
	if c.Source == component.Builtin {
		return files, nil
	}
	if c.Remote != nil {
		files, err = l.remoteChart(ctx, requestOf(c))
		if err != nil {
			return nil, err
		}
		if err := c.CheckRemote(files); err != nil {
			return nil, err
		}
	}
	files, err = l.withDependencies(ctx, files, location{c.Dir, c.Remote != nil}, 0)
	return files.WithoutTokens(), err
}

// A location is a chart's folder, or its address without a token.
type location struct {
	name   string
	remote bool
}

// withDependencies adds the dependencies that a chart lists but does not hold. from is the chart's location.
func (l *chartLoader) withDependencies(ctx context.Context, files helm.Files, from location, depth int) (helm.Files, error) {
	c := l.component
	missing, err := files.MissingDependencies()
	if err != nil {
		return nil, problem.List{problem.Errorf(c.Origin, "loading the chart in %s: %v", from.name, err).
			WithFix("check it with `helm lint`")}
	}
	for _, dependency := range missing {
		if depth >= maxDependencyDepth {
			return nil, badDependency(c, "the dependencies of %s nest deeper than the limit of %d", c.Name, maxDependencyDepth)
		}
		sub, at, err := l.readDependency(ctx, dependency, from)
		if err != nil {
			return nil, err
		}
		if dependency.Aliased && (sub.Name() != dependency.Name || !sub.HasVersion(dependency.Version)) {
			return nil, problem.List{problem.Errorf(c.Origin, "%s depends on %s %s under an alias, but %s has %s %s",
				c.Name, dependency.Name, dependency.Version, at.name, sub.Name(), sub.Version()).
				WithFix("correct the dependency in Chart.yaml")}
		}
		sub, err = l.withDependencies(ctx, sub, at, depth+1)
		if err != nil {
			return nil, err
		}
		files = files.WithDependency(sub)
	}
	return files, nil
}

// readDependency returns a dependency of the chart at from, and the dependency's own location.
func (l *chartLoader) readDependency(ctx context.Context, d helm.Dependency, from location) (helm.Files, location, error) {
	c := l.component
	dir, isLocal := strings.CutPrefix(d.Repository, "file://")
	switch {
	case isLocal && !from.remote:
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(from.name, dir)
		}
		files, err := helm.ReadLocal(c.FS, dir)
		if err != nil {
			err = badDependency(c, "reading %s, a dependency of %s: %v", d.Name, c.Name, err)
		}
		return files, location{name: dir}, err
	case isLocal || (!strings.Contains(d.Repository, "://") && !strings.HasPrefix(d.Repository, "@")):
		return nil, from, badDependency(c, "%s depends on %s, which it does not hold and which has no repository that can be locked",
			c.Name, d.Name)
	}
	request := dependencyRequest(d, c.Origin)
	files, err := l.remoteChart(ctx, request)
	return files, location{request.Source, true}, err
}

func badDependency(c *component.Component, format string, args ...any) error {
	return problem.List{problem.Errorf(c.Origin, format, args...).
		WithFix("give each dependency a file://, oci://, https:// or @NAME repository, or put it under the chart's charts/ folder")}
}

// A chartRequest asks for a remote chart. Its lock.Chart holds no token, and so may be published.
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
	// The address may be the chart's own or its repository's. An OCI address is usually the chart's.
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

// remoteChart returns a remote chart, and brings its entry in the lock up to date.
func (l *chartLoader) remoteChart(ctx context.Context, wanted chartRequest) (helm.Files, error) {
	locked, isLocked := l.lock.Charts.Get(wanted.Key())
	action := l.pinning.action(isLocked)
	if action == refuse {
		return nil, problem.List{l.notLocked("the chart " + wanted.Key())}
	}
	// Even a draft, which skips every pin of an image, needs its charts.
	isPinned := isLocked && action != lookUp
	if isPinned {
		wanted.Chart = locked
	}
	archive, err := l.archive(ctx, wanted)
	if err != nil {
		return nil, err
	}
	wanted.Digest = helm.ArchiveDigest(archive)
	if isPinned && wanted.Digest != locked.Digest {
		err := problem.Refusedf("%s: the chart %s was locked as %s, but its source now serves %s",
			locked.Origin, wanted.Key(), locked.Digest, wanted.Digest)
		return nil, problem.WithHints(err, problem.Hint{To: "accept the new chart", Use: "LockOptions.Update", Value: l.argument})
	}
	files, err := helm.ReadArchive(archive)
	if err != nil {
		return nil, problem.List{problem.Errorf(wanted.origin, "%s is not a Helm chart: %v", wanted.Key(), err).
			WithFix("check the address")}
	}
	if files.Version() != wanted.Version && wanted.Version != "" {
		wanted.Resolved = files.Version()
	}
	if wanted.Digest != locked.Digest {
		l.lock.Charts.Put(wanted.Chart)
	}
	l.archives = append(l.archives, archive)
	return files, nil
}

// archive takes a chart from the vendor folder, the cache or its source, in that order. Only a pinned chart can be in the first two.
func (l *chartLoader) archive(ctx context.Context, wanted chartRequest) ([]byte, error) {
	if wanted.Digest == "" {
		return l.fetchChart(ctx, wanted)
	}
	kept := helm.FindArchive(l.lock.FS, l.lock.VendorDir(), wanted.Digest)
	if kept == nil && l.CacheDir != "" {
		kept = helm.FindArchive(inputfs.FS{}, l.CacheDir, wanted.Digest)
	}
	// The lock has no query, so only the source can tell that an edit such as ?ref=v2 names another chart.
	if kept != nil && (!wanted.hasQuery || l.pinning == Locked) {
		return kept, nil
	}
	archive, err := l.fetchChart(ctx, wanted)
	if err != nil && kept != nil && ctx.Err() == nil && !errors.Is(err, problem.ErrBadInput) {
		l.warnings.Add(problem.Warnf(wanted.origin, "the locked copy of %s is used, as its source cannot be read: %v", wanted.Key(), err).
			WithHint(problem.Hint{To: "build without asking the source", Use: "Locked"}))
		return kept, nil
	}
	return archive, err
}

// fetchChart downloads a chart from the first of its addresses that has it, and caches it.
func (p pinner) fetchChart(ctx context.Context, wanted chartRequest) ([]byte, error) {
	var reported error
	for _, address := range wanted.addresses {
		archive, err := p.chart(ctx, address, cmp.Or(wanted.Resolved, wanted.Version))
		if err == nil {
			if p.CacheDir != "" {
				_ = helm.SaveArchive(p.CacheDir, archive) // a cache that cannot be written only costs a download
			}
			return archive, nil
		}
		// If the first address has no index at all, a refused login at the second is the more useful error.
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

// isNotFound reports whether a server answered 404, as opposed to serving an index that lacks the version.
func isNotFound(err error) bool {
	var answer interface{ HTTPStatus() int }
	return errors.As(err, &answer) && errors.Is(err, fs.ErrNotExist)
}

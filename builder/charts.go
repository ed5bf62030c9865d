package builder

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/component"
	"github.com/waybill-dev/waybill/builder/internal/helm"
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

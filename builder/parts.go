package builder

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/component"
	"github.com/waybill-dev/waybill/builder/internal/helm"
	"github.com/waybill-dev/waybill/builder/internal/release"
	"github.com/waybill-dev/waybill/builder/internal/render"
	"github.com/waybill-dev/waybill/problem"
)

const maxDependencyDepth = 10

// gatherParts gets the whole chart of each component that is on. One that is at fault is left out.
func (j *job) gatherParts(ctx context.Context) error {
	j.exceptions, j.chartDigests, j.vendored = map[string]release.Exceptions{}, map[string]string{}, map[string][]byte{}
	for _, c := range j.plan.Components {
		j.exceptions[c.Name] = c.Add(j.release.Exceptions)
		files, err := j.wholeChart(ctx, c)
		if problems, ok := errors.AsType[problem.List](err); ok {
			j.problems.Add(problems...)
		} else if err != nil {
			return err
		} else {
			j.parts = append(j.parts, render.Part{Component: c, Chart: files, Exceptions: j.exceptions[c.Name]})
		}
	}
	return nil
}

// wholeChart returns a component's chart with all its dependencies, and with no token in their addresses.
func (j *job) wholeChart(ctx context.Context, c *component.Component) (files helm.Files, err error) {
	files = c.Files
	if c.Source == component.Builtin {
		return files, nil
	}
	if c.Remote != nil {
		files, j.chartDigests[c.Name], err = j.remoteChart(ctx, requestOf(c))
		if err != nil {
			return nil, err
		}
		if err := c.CheckRemote(files); err != nil {
			return nil, err
		}
	}
	files, err = j.withDependencies(ctx, files, location{c.Dir, c.Remote != nil}, c, 0)
	return files.WithoutTokens(), err
}

// A location is a chart's folder, or its address without a token.
type location struct {
	name   string
	remote bool
}

// withDependencies adds the charts that files, which lie at from, list and lack.
func (j *job) withDependencies(
	ctx context.Context, files helm.Files, from location, c *component.Component, depth int,
) (helm.Files, error) {
	missing, err := files.MissingDependencies()
	if err != nil {
		return nil, problem.List{problem.Errorf(c.Origin, "loading the chart in %s: %v", from.name, err).
			WithFix("check it with `helm lint`")}
	}
	for _, dependency := range missing {
		if depth >= maxDependencyDepth {
			return nil, badDependency(c, "the dependencies of %s nest deeper than the limit of %d", c.Name, maxDependencyDepth)
		}
		sub, at, err := j.readDependency(ctx, dependency, from, c)
		if err != nil {
			return nil, err
		}
		if dependency.Aliased && (sub.Name() != dependency.Name || !sub.HasVersion(dependency.Version)) {
			return nil, problem.List{problem.Errorf(c.Origin, "%s depends on %s %s under an alias, but %s has %s %s",
				c.Name, dependency.Name, dependency.Version, at.name, sub.Name(), sub.Version()).
				WithFix("correct the dependency in Chart.yaml")}
		}
		sub, err = j.withDependencies(ctx, sub, at, c, depth+1)
		if err != nil {
			return nil, err
		}
		files = files.WithDependency(sub)
	}
	return files, nil
}

// readDependency returns a dependency of the chart at from, and where it lies.
func (j *job) readDependency(ctx context.Context, d helm.Dependency, from location, c *component.Component) (helm.Files, location, error) {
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
	files, _, err := j.remoteChart(ctx, request)
	return files, location{request.Source, true}, err
}

func badDependency(c *component.Component, format string, args ...any) error {
	return problem.List{problem.Errorf(c.Origin, format, args...).
		WithFix("give each dependency a file://, oci://, https:// or @NAME repository, or put it under the chart's charts/ folder")}
}

package builder

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/component"
	"github.com/waybill-dev/waybill/builder/internal/helm"
	"github.com/waybill-dev/waybill/builder/internal/lock"
	"github.com/waybill-dev/waybill/builder/internal/release"
	"github.com/waybill-dev/waybill/builder/internal/render"
	"github.com/waybill-dev/waybill/internal/problem"
)

const maxDependencyDepth = 10

// gatherParts gets the whole chart of each component that is on. One that is at fault is left out.
func (j *job) gatherParts(ctx context.Context) error {
	j.exceptions, j.chartDigests, j.vendored = map[string]release.Exceptions{}, map[string]string{}, map[string][]byte{}
	for _, c := range j.plan.Components {
		j.exceptions[c.Name] = c.Add(j.release.Exceptions)
		files, err := c.Files, error(nil)
		if c.Remote != nil {
			if files, j.chartDigests[c.Name], err = j.remoteChart(ctx, chartOf(c), c.Origin); err == nil {
				err = c.CheckRemote(files)
			}
		}
		if err == nil && c.Source != component.Builtin {
			files, err = j.withDependencies(ctx, files, c.Dir, c, 0)
		}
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

// withDependencies adds the charts that files, which lie in dir, list and lack.
func (j *job) withDependencies(ctx context.Context, files helm.Files, dir string, c *component.Component, depth int) (helm.Files, error) {
	bad := func(format string, args ...any) error {
		return problem.List{problem.Errorf(c.Origin, format, args...).
			WithFix("give each dependency a file://, oci:// or https:// repository, or put it under the chart's charts/ folder")}
	}
	missing, err := files.MissingDependencies()
	if err != nil {
		return nil, problem.List{problem.Errorf(c.Origin, "loading the chart in %s: %v", dir, err).WithFix("check it with `helm lint`")}
	}
	for _, dependency := range missing {
		var sub helm.Files
		location, isLocal := strings.CutPrefix(dependency.Repository, "file://")
		switch {
		case depth >= maxDependencyDepth:
			return nil, bad("the dependencies of %s nest deeper than the limit of %d", c.Name, maxDependencyDepth)
		case isLocal && !strings.Contains(dir, "://"):
			if !filepath.IsAbs(location) {
				location = filepath.Join(dir, location)
			}
			if sub, err = helm.ReadLocal(location); err != nil {
				return nil, bad("reading %s, a dependency of %s: %v", dependency.Name, c.Name, err)
			}
		case isLocal || !strings.Contains(dependency.Repository, "://") || strings.Contains(dependency.Repository, "@"):
			return nil, bad("%s depends on %s, which it does not hold and which has no repository that can be locked", c.Name, dependency.Name)
		default:
			location = strings.TrimRight(dependency.Repository, "/") + "/" + dependency.Name
			if sub, _, err = j.remoteChart(ctx, lock.Chart{Source: location, Version: dependency.Version}, c.Origin); err != nil {
				return nil, err
			}
		}
		if sub, err = j.withDependencies(ctx, sub, location, c, depth+1); err != nil {
			return nil, err
		}
		files = files.WithDependency(sub)
	}
	return files, nil
}

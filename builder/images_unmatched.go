package builder

import (
	"slices"

	"github.com/waybill-dev/waybill/builder/internal/component"
	"github.com/waybill-dev/waybill/builder/internal/image"
	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/builder/internal/release"
	"github.com/waybill-dev/waybill/builder/internal/render"
	"github.com/waybill-dev/waybill/builder/internal/resolve"
	"github.com/waybill-dev/waybill/problem"
)

// unmatchedEntries reports each entry of `imagePaths`, and of a component's `images`, that matches nothing.
func unmatchedEntries(r *resolved, objects []*object.Object, found *image.Found) problem.List {
	var problems problem.List
	unmatchedPath := func(entry release.ImagePath) problem.Problem {
		return problem.Errorf(entry.Origin, "no %s has an image's name at %s", entry.Kind, entry.Path).
			WithFix("correct the kind or the path, or remove this entry of `imagePaths`")
	}
	for _, c := range r.plan.Components {
		for _, entry := range c.KnownImages {
			if !found.MatchesImage(entry.Value) {
				problems.Add(problem.Errorf(entry.Origin, "no object or host file names %s, which `images` lists for %s", entry.Value,
					c.Name).
					WithFix("correct or remove the entry; to carry an image that nothing names, " +
						"list it with its tag under the release's own `images`"))
			}
		}
		for _, entry := range c.ImagePaths {
			if c.Source != component.Builtin && !found.MatchesPath(entry) {
				problems.Add(unmatchedPath(entry))
			}
		}
	}
	off := slices.IndexFunc(r.plan.Catalogue.Components, func(c *component.Component) bool {
		return c.Source != component.Builtin && !r.plan.On[c.Name]
	})
	for _, entry := range r.release.ImagePaths {
		p := unmatchedPath(entry)
		if off >= 0 && !slices.ContainsFunc(objects, func(o *object.Object) bool { return o.Kind() == entry.Kind }) {
			p = problem.Warnf(p.Origin, "%s, unless in a component that is off, such as %s",
				p.Message, r.plan.Catalogue.Components[off].Name).
				WithFix("move this entry of `imagePaths` to the component that it is for, or correct it")
		}
		if !found.MatchesPath(entry) {
			problems.Add(p)
		}
	}
	return problems
}

// renderedAll reports whether each of the release's own components has an object or a host file.
func renderedAll(plan *resolve.Plan, content render.Output) bool {
	names := contributors(content)
	return !slices.ContainsFunc(plan.Components, func(c *component.Component) bool {
		return c.Source != component.Builtin && !slices.Contains(names, c.Name)
	})
}

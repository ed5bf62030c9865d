package builder

import (
	"slices"

	"github.com/waybill-dev/waybill/builder/internal/component"
	"github.com/waybill-dev/waybill/builder/internal/image"
	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/builder/internal/release"
	"github.com/waybill-dev/waybill/problem"
)

// checkImageEntries reports each entry of a component's `images`, and of `imagePaths`, that matches nothing.
func (j *job) checkImageEntries(found *image.Found) {
	// What failed to render may hold the match.
	if j.problems.Failed() && !j.renderedAll() {
		return
	}
	unmatchedPath := func(entry release.ImagePath) problem.Problem {
		return problem.Errorf(entry.Origin, "no %s has an image's name at %s", entry.Kind, entry.Path).
			WithFix("correct the kind or the path, or remove this entry of `imagePaths`")
	}
	for _, c := range j.plan.Components {
		for _, entry := range c.KnownImages {
			if !found.MatchesImage(entry.Value) {
				j.problems.Add(problem.Errorf(entry.Origin, "no object or host file names %s, which `images` lists for %s", entry.Value, c.Name).
					WithFix("correct or remove the entry; to carry an image that nothing names, list it with its tag under the release's own `images`"))
			}
		}
		for _, entry := range c.ImagePaths {
			if c.Source != component.Builtin && !found.MatchesPath(entry) {
				j.problems.Add(unmatchedPath(entry))
			}
		}
	}
	off := slices.IndexFunc(j.plan.Catalogue.Components, func(c *component.Component) bool {
		return c.Source != component.Builtin && !j.plan.On[c.Name]
	})
	for _, entry := range j.release.ImagePaths {
		p := unmatchedPath(entry)
		if off >= 0 && !slices.ContainsFunc(j.content.Objects, func(o *object.Object) bool { return o.Kind() == entry.Kind }) {
			p = problem.Warnf(p.Origin, "%s, unless in a component that is off, such as %s", p.Message, j.plan.Catalogue.Components[off].Name).
				WithFix("move this entry of `imagePaths` to the component that it is for, or correct it")
		}
		if !found.MatchesPath(entry) {
			j.problems.Add(p)
		}
	}
}

// renderedAll reports whether every component of the user's has given an object or a host file.
func (j *job) renderedAll() bool {
	gave := map[string]bool{}
	for _, o := range j.content.Objects {
		gave[o.Component] = true
	}
	for _, group := range j.content.Groups {
		for _, f := range group.Files {
			gave[f.Component] = true
		}
	}
	return !slices.ContainsFunc(j.plan.Components, func(c *component.Component) bool { return c.Source != component.Builtin && !gave[c.Name] })
}

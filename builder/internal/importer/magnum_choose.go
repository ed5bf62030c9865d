package importer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/problem"
)

// A templateList holds the templates of one file, in the order of the file.
type templateList []*template

// choose returns the only template, or of several the one with that name.
func (all templateList) choose(name string) (*template, problem.List) {
	var problems problem.List
	choices := all.without(func(t *template) bool { return t.kind == nodeGroupKind })
	for _, t := range all {
		if !slices.Contains(choices, t) {
			problems.Add(problem.Warnf(t.origin, "the node group %s is not read", label.Excerpt(t.name)).
				WithFix("describe it under `nodeGroups` in a release file"))
		}
	}
	// A cluster that adds nothing to its template does not count as a second label set.
	choices = choices.without(func(t *template) bool {
		return !t.hasLabels() && all.parentOf(t) != nil && (name == "" || t.name != name)
	})
	names := choices.names()
	i := slices.Index(names, name)
	if i < 0 {
		i = slices.IndexFunc(choices, func(t *template) bool { return t.address == name })
	}
	switch {
	case len(choices) == 1:
		i = 0
	case name == "":
		return nil, problem.List{problem.Errorf(choices[0].origin, "the file holds %d templates: %s", len(names),
			strings.Join(names, ", ")).WithHint(problem.Hint{To: "pick one", Use: "Input.Template", Value: "NAME"})}
	case i < 0:
		return nil, problem.List{noSuchTemplate(choices[0].origin, name, names)}
	}
	chosen := choices[i]
	if len(choices) > 1 || (name != "" && chosen.address == name) {
		chosen.name = name
	}
	chosen.inherited = all.parentOf(chosen)
	return chosen, problems
}

// noSuchTemplate returns the problem of asking for a template that is not among names.
func noSuchTemplate(origin, name string, names []string) problem.Problem {
	p := problem.Errorf(origin, "the file holds no template named %q", name)
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "" })
	if len(names) == 0 {
		return p.WithFix("do not ask for a template by name")
	}
	return p.WithFix("name one of: %s", strings.Join(names, ", ")).
		WithHint(problem.Hint{To: "pick one", Use: "Input.Template", Value: "NAME"})
}

// without drops the matching templates, unless none would remain.
func (all templateList) without(match func(*template) bool) templateList {
	if rest := slices.DeleteFunc(slices.Clone(all), match); len(rest) > 0 {
		return rest
	}
	return all
}

func (all templateList) parentOf(t *template) *template {
	for _, other := range all {
		if t.parent != "" && other != t && other.parent == "" && (other.name == t.parent || other.address == t.parent) {
			return other
		}
	}
	return nil
}

// names returns a unique name for each template. Repeats of a name are numbered.
func (all templateList) names() []string {
	names := make([]string, len(all))
	seen := map[string]int{}
	for i, t := range all {
		name := label.Excerpt(cmp.Or(t.name, t.address, "unnamed"))
		seen[name]++
		if seen[name] > 1 {
			name = fmt.Sprintf("%s/%d", name, seen[name])
		}
		names[i] = name
	}
	return names
}

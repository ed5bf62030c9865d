package magnum

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/problem"
)

// Templates are those of one file, in its order.
type Templates []*Template

// Choose returns the only template, or of several the one with that name.
func (all Templates) Choose(name string) (*Template, problem.List) {
	var problems problem.List
	choices := all.without(func(t *Template) bool { return t.kind == nodeGroupKind })
	for _, t := range all {
		if !slices.Contains(choices, t) {
			problems.Add(problem.Warnf(t.Origin, "the node group %s is not read", label.Excerpt(t.Name)).
				WithFix("describe it under `nodeGroups` in a release file"))
		}
	}
	// A cluster that adds nothing to its template is no second label set.
	choices = choices.without(func(t *Template) bool {
		return !t.hasLabels() && all.parentOf(t) != nil && (name == "" || t.Name != name)
	})
	names := choices.names()
	i := slices.Index(names, name)
	if i < 0 {
		i = slices.IndexFunc(choices, func(t *Template) bool { return t.address == name })
	}
	switch {
	case len(choices) == 1:
		i = 0
	case name == "":
		return nil, problem.List{problem.Errorf(choices[0].Origin, "the file holds %d templates: %s", len(names), strings.Join(names, ", ")).
			WithFix("pick one with --template NAME")}
	case i < 0:
		return nil, problem.List{NoSuchTemplate(choices[0].Origin, name, names)}
	}
	chosen := choices[i]
	if len(choices) > 1 || (name != "" && chosen.address == name) {
		chosen.Name = name
	}
	chosen.inherited = all.parentOf(chosen)
	return chosen, problems
}

// NoSuchTemplate returns the problem of a --template that names none of those in a file.
func NoSuchTemplate(origin, name string, names []string) problem.Problem {
	p := problem.Errorf(origin, "the file holds no template named %q", name)
	if names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "" }); len(names) == 0 {
		return p.WithFix("leave --template out")
	}
	return p.WithFix("pass --template with one of: %s", strings.Join(names, ", "))
}

// without drops the matching templates, unless none would remain.
func (all Templates) without(match func(*Template) bool) Templates {
	if rest := slices.DeleteFunc(slices.Clone(all), match); len(rest) > 0 {
		return rest
	}
	return all
}

func (all Templates) parentOf(t *Template) *Template {
	for _, other := range all {
		if t.parent != "" && other != t && other.parent == "" && (other.Name == t.parent || other.address == t.parent) {
			return other
		}
	}
	return nil
}

// names gives each template a name of its own. Namesakes after the first are numbered.
func (all Templates) names() []string {
	names := make([]string, len(all))
	seen := map[string]int{}
	for i, t := range all {
		name := label.Excerpt(cmp.Or(t.Name, t.address, "unnamed"))
		if seen[name]++; seen[name] > 1 {
			name = fmt.Sprintf("%s/%d", name, seen[name])
		}
		names[i] = name
	}
	return names
}

package resolve

import (
	"cmp"
	"maps"
	"slices"

	"github.com/waybill-dev/waybill/builder/internal/component"
	"github.com/waybill-dev/waybill/builder/internal/expr"
	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/problem"
)

// A Catalogue is every component that a release could have, with all their labels.
type Catalogue struct {
	// Components are sorted by name.
	Components []*component.Component
	Labels     label.Catalogue

	byName map[string]*component.Component
}

// NewCatalogue joins components, and checks the names by which they refer to each other.
// absent names the built-in components that the release's base leaves out.
func NewCatalogue(components []*component.Component, absent ...string) (*Catalogue, problem.List) {
	c := &Catalogue{Labels: label.Own(), byName: map[string]*component.Component{}}
	var problems problem.List
	for _, part := range makeRoom(components) {
		if first := c.byName[part.Name]; first != nil {
			problems.Add(problem.Errorf(part.Origin, "there is a component named %s already, at %s", part.Name, first.Origin).
				WithFix("give this one another `name`"))
			continue
		}
		c.byName[part.Name], c.Components = part, append(c.Components, part)
		problems.Add(c.declare(part)...)
	}
	slices.SortFunc(c.Components, func(a, b *component.Component) int { return cmp.Compare(a.Name, b.Name) })
	for _, part := range c.Components {
		if c.Labels[part.Switch] == nil {
			part.DeclareSwitch()
			c.Labels[part.Switch] = part.Labels[part.Switch]
		}
	}
	for _, part := range c.Components {
		problems.Add(c.checkReferences(part)...)
		problems.Add(c.checkOn(part, absent)...)
	}
	return c, problems
}

func (c *Catalogue) declare(part *component.Component) problem.List {
	var problems problem.List
	for _, name := range slices.Sorted(maps.Keys(part.Labels)) {
		if first := c.Labels[name]; first != nil {
			problems.Add(problem.Errorf(part.Labels[name].Origin, "%s declares it already", cmp.Or(first.Component, "the builder")).
				WithLabel(name).WithFix("rename it, or list it under `uses` instead"))
			continue
		}
		c.Labels[name] = part.Labels[name]
	}
	return problems
}

func (c *Catalogue) checkReferences(part *component.Component) problem.List {
	var problems problem.List
	check := func(origin string, names ...[]string) {
		for _, name := range slices.Concat(names...) {
			if _, isVariable := (label.Kubernetes{}).Variable(name); c.Labels[name] == nil && !isVariable {
				problems.Add(problem.Errorf(origin, "%s reads the label %s, which no component declares", part.Name, name).
					WithFix("%s", suggest(name, slices.Sorted(maps.Keys(c.Labels)), "declare it under `labels`")))
			}
		}
	}
	check(part.Origin, part.Reads(), part.When.Names())
	for _, name := range slices.Sorted(maps.Keys(part.Labels)) {
		spec := part.Labels[name]
		check(spec.Origin, spec.When.Names(), spec.DefaultFrom.Names())
		if spec.Sets != "" {
			check(spec.Origin, []string{spec.Sets})
		}
	}
	for _, rule := range part.Checks {
		check(rule.Origin, rule.When.Names(), rule.Message.Names(), rule.Fix.Names())
	}
	if c.Labels[part.Switch].Type != label.Bool {
		problems.Add(problem.Errorf(part.Origin, "the switch of %s is not a bool", part.Name).WithLabel(part.Switch).WithFix("use `when` for other types"))
	}
	for _, name := range slices.Concat(part.Needs, part.Brings) {
		if c.byName[name] == nil {
			problems.Add(problem.Errorf(part.Origin, "%s needs %s, which is not a component", part.Name, name).
				WithFix("%s", suggest(name, slices.Sorted(maps.Keys(c.byName)), "add it under `components`")))
		}
	}
	return problems
}

// checkOn reports each on() that could never hold. A built-in component may ask about one that a release brings.
func (c *Catalogue) checkOn(part *component.Component, absent []string) problem.List {
	if part.Source == component.Builtin {
		return nil
	}
	var problems problem.List
	if part.When.Components() != nil {
		problems.Add(problem.Errorf(part.Origin, "the `when` of %s calls on(), which is not known until every `when` is", part.Name).
			WithFix("test the labels that switch the other component on, or list it under `needs`"))
	}
	known := slices.Concat(slices.Sorted(maps.Keys(c.byName)), absent, part.After)
	part.EachExpression(func(origin string, e *expr.Expr) {
		for _, name := range e.Components() {
			if !slices.Contains(known, name) {
				problems.Add(problem.Errorf(origin, "%s asks on(%q), which is not a component", part.Name, name).
					WithFix("%s", suggest(name, known, "correct the name; list a component that only some releases have under `after`")))
			}
		}
	})
	slices.SortFunc(problems, func(a, b problem.Problem) int { return cmp.Compare(a.String(), b.String()) })
	return problems
}

func suggest(word string, names []string, otherwise string) string {
	if nearest := problem.Nearest(word, names); nearest != "" {
		return "did you mean " + nearest + "?"
	}
	return otherwise
}

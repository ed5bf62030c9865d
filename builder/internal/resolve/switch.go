package resolve

import (
	"maps"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/component"
	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/problem"
)

// switchOn decides which components are on. It sets, in g, the switches of those that others need.
func (c *Catalogue) switchOn(g given) (on map[string]bool, problems problem.List) {
	for changed := true; changed; {
		values := c.newValues(g, nil)
		on, changed = map[string]bool{}, false
		for _, comp := range c.Components {
			on[comp.Name] = comp.When.Holds(values) && values.Value(comp.Switch) == "true"
		}
		for _, comp := range c.Components {
			for _, name := range slices.Concat(comp.Needs, comp.Brings) {
				if needed := c.byName[name]; on[comp.Name] && !on[name] && needed != nil {
					switched, more := switchOnNeeded(g, values, comp, needed)
					changed, problems = changed || switched, append(problems, more...)
				}
			}
		}
	}
	return on, problems
}

// switchOnNeeded switches on a component that comp needs, if it may, and reports whether it did.
func switchOnNeeded(g given, values *Values, comp, needed *component.Component) (bool, problem.List) {
	setting, isGiven := g[needed.Switch]
	var problems problem.List
	switch {
	case !needed.When.Holds(values):
		return false, problem.List{problem.Errorf(comp.Origin, "%s needs %s, which is on only when %s", comp.Name, needed.Name,
			needed.When).WithFix("change those labels, or set %s=false", comp.Switch)}
	case setting.Value == "true":
		return false, nil // another component switched it on in this round
	case isGiven && !slices.Contains(comp.Brings, needed.Name):
		return false, problem.List{problem.Errorf(setting.Origin, "it switches off %s, which %s needs", needed.Name, comp.Name).
			WithLabel(needed.Switch).WithFix("remove it, or also set %s=false", comp.Switch)}
	case isGiven:
		problems.Add(problem.Warnf(setting.Origin, "false is overridden, since %s brings %s", comp.Name, needed.Name).
			WithLabel(needed.Switch).WithFix("remove it, or switch %s off", comp.Name))
	}
	g[needed.Switch] = label.Setting{Name: needed.Switch, Value: "true", Origin: "needed by " + comp.Name}
	return true, problems
}

// applyAliases copies the value of each alias in g to the label that the alias stands for.
func (c *Catalogue) applyAliases(g given, on map[string]bool) (problems problem.List) {
	values := c.newValues(g, on)
	for _, name := range g.names() {
		spec := c.Labels[name]
		if spec == nil || c.Labels[spec.Sets] == nil || !on[spec.Component] || !spec.When.Holds(values) {
			continue
		}
		alias := g[name]
		if other, ok := g[spec.Sets]; ok && other.Value != alias.Value {
			problems.Add(problem.Errorf(alias.Origin, "it is %s, but stands for %s, which is %s at %s", alias.Value, spec.Sets,
				other.Value, other.Origin).WithLabel(name).WithFix("set only one of them"))
		} else if _, err := c.Labels[spec.Sets].Canonical(alias.Value); err != nil {
			problems.Add(problem.Errorf(alias.Origin, "%s", err.Message).WithLabel(name).WithFix("%s", err.Fix))
		} else if !ok {
			g[spec.Sets] = alias
		}
	}
	return problems
}

// order returns the components that are on, each after those that it needs or follows, and otherwise by name.
func (c *Catalogue) order(on map[string]bool) ([]*component.Component, problem.List) {
	var (
		ordered  []*component.Component
		problems problem.List
		visit    func(name string, chain []string)
	)
	done := map[string]bool{}
	visit = func(name string, chain []string) {
		comp := c.byName[name]
		if slices.Contains(chain, name) {
			problems.Add(problem.Errorf(comp.Origin, "components need each other in a cycle: %s -> %s", strings.Join(chain, " -> "), name).
				WithFix("remove one of these needs"))
			return
		}
		if done[name] {
			return
		}
		for _, earlier := range Earlier(comp, on) {
			visit(earlier, append(slices.Clip(chain), name))
		}
		done[name], ordered = true, append(ordered, comp)
	}
	for _, name := range slices.Sorted(maps.Keys(on)) {
		if on[name] {
			visit(name, nil)
		}
	}
	return ordered, problems
}

// Earlier returns the components that are on and go before comp, sorted.
func Earlier(comp *component.Component, on map[string]bool) []string {
	names := slices.DeleteFunc(slices.Concat(comp.Needs, comp.Brings, comp.After), func(name string) bool { return !on[name] })
	slices.Sort(names)
	return slices.Compact(names)
}

package resolve

import (
	"maps"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/component"
	"github.com/waybill-dev/waybill/problem"
)

// shadowBuiltins lets the release's own components take the names of built-in ones. A built-in component that
// loses its name stays in the catalogue with its labels, so that NAME_enabled=false still means it.
func shadowBuiltins(components []*component.Component) []*component.Component {
	components = slices.Clone(components)
	for i, builtin := range components {
		for _, own := range components {
			if builtin.Source != component.Builtin || own.Source == component.Builtin {
				continue
			}
			if builtin.Labels[own.Switch] != nil {
				own.RenameImpliedSwitch()
			}
			if own.Name == builtin.Name {
				components[i] = builtin.Shadowed()
			}
		}
	}
	return components
}

// shadows reports whether one of the release's own components has the name of a built-in one.
func (c *Catalogue) shadows(name string) bool { return c.byName[component.BuiltinPrefix+name] != nil }

// dropShadowed removes the built-in components that lost their names from on, and reports each that was on.
func (c *Catalogue) dropShadowed(on map[string]bool) problem.List {
	var problems problem.List
	for _, builtin := range c.Components {
		name, isShadowed := strings.CutPrefix(builtin.Name, component.BuiltinPrefix)
		if !isShadowed {
			continue
		}
		// A component that names the built-in one's switch as its own takes over the switch too.
		if on[builtin.Name] && c.byName[name].Switch != builtin.Switch {
			problems.Add(problem.Errorf(c.byName[name].Origin, "there is a built-in component named %s already, and it is on", name).
				WithFix("set the label %s=false to use yours in its place, or give yours another `name`", builtin.Switch))
		}
		delete(on, builtin.Name)
	}
	return problems
}

// Taken returns the names of built-in components that the release's own have taken.
func (p *Plan) Taken() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.On)), func(name string) bool { return !p.Catalogue.shadows(name) })
}

// OnFor returns On as a component sees it. For a built-in component, a name that was taken still means the built-in one, which is off.
func (p *Plan) OnFor(c *component.Component) map[string]bool {
	if c.Source != component.Builtin {
		return p.On
	}
	on := maps.Clone(p.On)
	for _, name := range p.Taken() {
		on[name] = false
	}
	return on
}

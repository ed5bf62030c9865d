package resolve

import (
	"cmp"
	"maps"
	"slices"

	"github.com/waybill-dev/waybill/builder/internal/expr"
	"github.com/waybill-dev/waybill/builder/internal/label"
)

// usage maps each used label to the components that it affects.
type usage map[string][]string

// builderName is the name of the builder itself in a usage.
const builderName = "the builder"

func (c *Catalogue) usage(values *Values) usage {
	used := usage{}
	var use func(name, by string)
	use = func(name, by string) {
		if _, isVariable := values.Kubernetes.Variable(name); isVariable {
			return
		}
		spec := c.Labels[name]
		if spec == nil || spec.Type == label.Secret || slices.Contains(used[name], by) || !spec.When.Holds(values) {
			return
		}
		used[name] = append(used[name], by)
		for _, source := range spec.DefaultFrom.Names() {
			use(source, by)
		}
		if spec.Sets != "" {
			use(spec.Sets, by)
		}
	}
	for name := range label.Own() {
		use(name, builderName)
	}
	for _, comp := range c.Components {
		deciding := recorder{Values: values}
		if comp.When.Holds(&deciding) {
			deciding.Value(comp.Switch)
		}
		if values.On(comp.Name) {
			deciding.read = append(deciding.read, comp.Reads()...)
		}
		for _, name := range deciding.read {
			use(name, comp.Name)
		}
	}
	return used
}

// only returns the settings of used labels, so that no other can reach the output.
func (g given) only(used usage) given {
	kept := maps.Clone(g)
	maps.DeleteFunc(kept, func(name string, _ label.Setting) bool { return used[name] == nil })
	return kept
}

// whyUnused says what would have to hold for a declared label to be used.
func (c *Catalogue) whyUnused(name string, values *Values) string {
	spec := c.Labels[name]
	comp := c.byName[spec.Component]
	switch {
	case spec.Type == label.Secret:
		return "a secret, which belongs " + belongs(spec)
	case comp != nil && !comp.When.Holds(values):
		return comp.Name + " is on only when " + c.condition(comp.When)
	case comp != nil && !values.On(comp.Name) && name != comp.Switch:
		return comp.Name + " is off, as " + comp.Switch + " is false"
	}
	return "it counts only when " + cmp.Or(c.condition(spec.When), "its component is on")
}

// condition returns a `when` for a message. If it is only a label's name, it is made a sentence.
func (c *Catalogue) condition(when expr.Expr) string {
	switch spec := c.Labels[when.String()]; {
	case spec == nil:
		return when.String()
	case spec.Type == label.Bool:
		return when.String() + " is true"
	}
	return when.String() + " is set"
}

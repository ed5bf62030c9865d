package resolve

import (
	"cmp"
	"slices"
)

// A Definition describes a label. builder.Definition documents the fields.
type Definition struct {
	Name, Value, Origin, Status, Type string
	Values                            []string
	Component, Description, Instead   string
}

// Definitions returns every label that a component declares or Magnum has, sorted by name.
func (c *Catalogue) Definitions() []Definition {
	defaults := c.newValues(given{}, nil)
	names := c.knownNames()
	slices.Sort(names)
	var definitions []Definition
	for _, name := range slices.Compact(names) {
		d := Definition{Name: name, Origin: DefaultOrigin}
		spec := c.Known().Spec(name)
		if c.Labels[name] != nil {
			d.Value, d.Status, d.Component = defaults.Value(name), Used, cmp.Or(spec.Component, builderName)
		} else {
			d.Status, d.Instead = c.External.Labels[name].Status, c.External.Labels[name].Instead
		}
		d.Type, d.Values, d.Description = string(spec.Type), slices.Clone(spec.Values), spec.Description
		definitions = append(definitions, d)
	}
	return definitions
}

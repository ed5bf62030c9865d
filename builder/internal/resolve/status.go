package resolve

import (
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/component"
	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/builder/internal/magnum"
	"github.com/waybill-dev/waybill/problem"
)

// A Status says what became of a label.
type Status string

// The statuses.
const (
	Used    Status = "used"
	Unused  Status = "unused"
	Unknown Status = "unknown"
	Invalid Status = "invalid"

	InfrastructureOnly Status = magnum.InfrastructureOnly
	Retired            Status = magnum.Retired
	NotBuiltIn         Status = magnum.NotBuiltIn
)

// A Label is one line of the report on a label set.
type Label struct {
	Name   string
	Value  string
	Origin string
	Status Status
	// Detail says by what a label is used, or why it is not.
	Detail string
	// NodeGroup is set for a value that only that group has.
	NodeGroup string
}

// explain says what became of one label, with a remark if it was set and has no effect.
func (c *Catalogue) explain(name string, values *Values, used usage) (Label, problem.List) {
	line := Label{Name: name, Value: values.Value(name), Origin: values.Origin(name)}
	switch spec := c.Labels[name]; {
	case spec == nil:
		return c.explainUndeclared(values.given[name])
	case magnum.NeedsChart(name, line.Value) && c.byName[spec.Component].Source == component.Builtin && !bringsNetwork(line, values):
		line.Status, line.Detail = NotBuiltIn, "`waybill import` writes an entry for its upstream chart"
		return line, nil // its component has a check for it
	case used[name] != nil:
		line.Status, line.Detail = Used, "by "+strings.Join(users(used[name], values), ", ")
		return line, nil
	default:
		line.Status, line.Detail = Unused, c.whyUnused(name, values)
		if spec.Type == label.Secret {
			line.Value = label.Hidden
			return line, nil // it has its warning
		}
		return line, problem.List{problem.Notef(line.Origin, "unused: %s", line.Detail).WithLabel(name)}
	}
}

// bringsNetwork reports whether a label names a pod network that the release has as a component of its own.
func bringsNetwork(line Label, values *Values) bool {
	return line.Name == "network_driver" && values.On(line.Value)
}

// users leaves out the components that a label only keeps off, unless that is all it does.
func users(names []string, values *Values) []string {
	if on := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name != builderName && !values.On(name) }); len(on) > 0 {
		return on
	}
	return names
}

// report explains the named labels, and lists the rejected ones.
func (c *Catalogue) report(group string, names []string, rejected given, values *Values, used usage) ([]Label, problem.List) {
	var (
		lines    []Label
		problems problem.List
	)
	names = slices.Concat(names, rejected.names())
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		line := Label{Name: name, Value: rejected[name].Value, Origin: rejected[name].Origin, Status: Invalid}
		if _, isRejected := rejected[name]; !isRejected {
			var more problem.List
			line, more = c.explain(name, values, used)
			problems.Add(more...)
		}
		line.NodeGroup = group
		if line.Value != "" || line.Origin != DefaultOrigin {
			lines = append(lines, line)
		}
	}
	return lines, problems
}

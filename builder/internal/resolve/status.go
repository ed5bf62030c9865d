package resolve

import (
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/component"
	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/problem"
)

// The statuses of a label, besides those in package label.
const (
	Used    = "used"
	Unused  = "unused"
	Unknown = "unknown"
	Invalid = "invalid"
)

// A Label is one line of the report on a label set. builder.Label documents the fields.
type Label struct{ Name, Value, Origin, Status, Detail, NodeGroup string }

// explain returns a label's line of the report, and a problem if the label was set and has no effect.
func (c *Catalogue) explain(name string, values *Values, used usage) (Label, problem.List) {
	line := Label{Name: name, Value: values.Value(name), Origin: values.Origin(name)}
	switch spec := c.Labels[name]; {
	case spec == nil:
		return c.explainUndeclared(values.given[name])
	case c.needsUpstreamChart(line, values):
		line.Status, line.Detail = label.NotBuiltIn, "importing the file writes an entry for its upstream chart"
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

// needsUpstreamChart reports whether a built-in label asks for a chart that the release has yet to add.
func (c *Catalogue) needsUpstreamChart(line Label, values *Values) bool {
	chart := c.External.ChartFor(line.Name, line.Value)
	return chart != nil && c.byName[c.Labels[line.Name].Component].Source == component.Builtin &&
		(!chart.UsedIfPresent || !values.On(chart.Name))
}

// users returns the components among names that are on. If none is, the label only keeps components off, and it returns them all.
func users(names []string, values *Values) []string {
	on := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name != builderName && !values.On(name) })
	if len(on) > 0 {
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

package resolve

import (
	"slices"

	"github.com/waybill-dev/waybill/builder/internal/component"
	"github.com/waybill-dev/waybill/builder/internal/kubeapi"
	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/problem"
)

// checkOptions checks the flags that labels give to a component's Kubernetes programs against the release's version.
func checkOptions(comp *component.Component, values *Values) problem.List {
	var problems problem.List
	for _, program := range comp.Programs {
		// Without a version there is nothing to check against, and an old version has its own error.
		if program.Options == "" || values.Kubernetes.Version == "" || values.Kubernetes.Minor < label.OldestMinor {
			continue
		}
		words, _ := label.Words(values.Value(program.Options)) // it is canonical
		_, findings := kubeapi.CheckFlags(program.Name, values.Kubernetes.Minor, words)
		for _, p := range findings {
			p.Origin, p.Label = values.Origin(program.Options), program.Options
			if p.Severity == problem.Warning && values.Kubernetes.Minor > label.NewestMinor {
				p.Severity = problem.Note
			}
			problems.Add(p)
		}
	}
	return problems
}

// Refuses returns why a label cannot have a canonical value under that kube_tag, whatever the other labels are, or "".
func (c *Catalogue) Refuses(name, value, kubeTag string) string {
	values := c.newValues(given{name: {Value: value}, label.KubeTag: {Value: kubeTag}}, nil)
	isOther := func(read string) bool { return read != name && read != label.KubeTag && c.Labels[read] != nil }
	for _, comp := range c.Components {
		for _, rule := range comp.Checks {
			if comp.Name == c.Labels[name].Component && rule.Label == name && rule.Severity != string(problem.Warning) &&
				!slices.ContainsFunc(rule.When.Names(), isOther) && rule.When.Holds(values) {
				return rule.Message.Eval(values)
			}
		}
	}
	return ""
}

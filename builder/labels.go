package builder

import (
	"slices"

	"github.com/waybill-dev/waybill/builder/internal/inputfs"
	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/builder/internal/release"
	"github.com/waybill-dev/waybill/builder/internal/resolve"
	"github.com/waybill-dev/waybill/problem"
)

// A Label is a label's value, where it was set, and what effect it has.
type Label struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	// Origin is "file:line", one of Input.Origins, or "default".
	Origin string `json:"origin"`
	// Status is "used", "unused", "unknown", "invalid", "infrastructure-only", "retired" or "not-built-in".
	Status string `json:"status"`
	// Detail says which components use the label, or why none does.
	Detail string `json:"detail"`
	// NodeGroup is set for a value that only that group has.
	NodeGroup string `json:"nodeGroup,omitempty"`
}

// Labels returns each label that an input sets or uses. It returns what it could read even if there are errors, and uses no network.
func (b *Builder) Labels(in Input) ([]Label, problem.List) {
	labels := []Label{}
	r, plan, problems := b.resolve(in)
	if plan == nil {
		return labels, sortProblems(problems, in.Strict)
	}
	for _, l := range plan.Labels {
		labels = append(labels, Label(l))
	}
	version := checkKubernetes(in, r, plan)
	for i, p := range problems {
		if p.Severity == problem.Error && isFixedByImport(p, plan, version) {
			problems[i].Severity = problem.Warning
		}
	}
	return labels, sortProblems(append(problems, r.CheckIdentity(false)...), in.Strict)
}

// isFixedByImport reports whether p only says that a valid label set must be imported before it builds.
// version holds the result of checkKubernetes.
func isFixedByImport(p problem.Problem, plan *resolve.Plan, version problem.List) bool {
	if version.Failed() {
		return slices.Contains(version, p) || slices.Contains(plan.FailedChecks, p)
	}
	return slices.Contains(plan.FailedChecks, p) &&
		slices.ContainsFunc(plan.Labels, func(l resolve.Label) bool { return l.Name == p.Label && l.Status == label.NotBuiltIn })
}

// A Definition describes a label that Waybill knows.
type Definition struct {
	Name string `json:"name"`
	// Value is the default under the newest Kubernetes that Waybill knows, and Origin is always "default".
	Value  string `json:"value"`
	Origin string `json:"origin"`
	// Status is "used" for a label that a component declares.
	Status      string   `json:"status"`
	Type        string   `json:"type"`
	Values      []string `json:"values,omitempty"`
	Component   string   `json:"component,omitempty"`
	Description string   `json:"description"`
	// Instead says what replaces a label that is retired or not built in.
	Instead string `json:"instead,omitempty"`
}

// Catalogue returns every label that a built-in component declares or Magnum has, sorted by name.
func (b *Builder) Catalogue() ([]Definition, error) {
	catalogue, problems := b.catalogue(inputfs.FS{}, &release.Release{})
	var definitions []Definition
	for _, d := range catalogue.Definitions() {
		definitions = append(definitions, Definition(d))
	}
	return definitions, problems.Err()
}

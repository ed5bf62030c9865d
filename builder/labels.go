package builder

import (
	"slices"

	"github.com/waybill-dev/waybill/builder/internal/inputfs"
	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/builder/internal/release"
	"github.com/waybill-dev/waybill/builder/internal/resolve"
	"github.com/waybill-dev/waybill/problem"
)

// A Label is a label's value, where it came from, and what became of it.
type Label struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	// Origin is "file:line", a flag, or "default".
	Origin string `json:"origin"`
	// Status is "used", "unused", "unknown", "invalid", "infrastructure-only", "retired" or "not-built-in".
	Status string `json:"status"`
	// Detail says by what a label is used, or why it is not.
	Detail string `json:"detail"`
	// NodeGroup is set for a value that only that group has.
	NodeGroup string `json:"nodeGroup,omitempty"`
}

// Labels returns each label that an input sets or uses. It returns what it read
// even where the problems hold errors, and it uses no network.
func (b *Builder) Labels(in Input) ([]Label, problem.List) {
	r, plan, problems := b.read(in)
	labels := []Label{}
	if plan != nil {
		for _, l := range plan.Labels {
			labels = append(labels, Label{Name: l.Name, Value: l.Value, Origin: l.Origin, Status: string(l.Status), Detail: l.Detail, NodeGroup: l.NodeGroup})
		}
		for i, p := range problems {
			if p.Severity == problem.Error && awaitsImport(r, plan, p) {
				problems[i].Severity = problem.Warning
			}
		}
		problems.Add(r.CheckIdentity(false)...)
	}
	return labels, settle(problems, in)
}

// awaitsImport reports whether p is only a reason why a label set, though well read, must be imported before it builds.
func awaitsImport(r *release.Release, plan *resolve.Plan, p problem.Problem) bool {
	if version := checkKubernetes(r, plan); version.Failed() {
		return slices.Contains(version, p) || slices.Contains(plan.Broken, p)
	}
	return slices.Contains(plan.Broken, p) &&
		slices.ContainsFunc(plan.Labels, func(l resolve.Label) bool { return l.Name == p.Label && l.Status == resolve.NotBuiltIn })
}

// settle puts an input's problems in the form in which they are reported: by severity,
// but with an old version first even where it is only a warning.
func settle(problems problem.List, in Input) problem.List {
	rank := func(p problem.Problem) int {
		if p.Label == label.KubeTag && p.Severity == problem.Warning {
			return -1
		}
		return slices.Index([]problem.Severity{problem.Error, problem.Warning, problem.Note}, p.Severity)
	}
	problems = slices.Clone(problems)
	slices.SortStableFunc(problems, func(a, b problem.Problem) int { return rank(a) - rank(b) })
	if in.Strict {
		problems = problems.Strict()
	}
	return problems.Unique()
}

// A Definition is a label as the catalogue has it.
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
	// Instead says what takes the place of a label that is retired or not built in.
	Instead string `json:"instead,omitempty"`
}

// Catalogue returns every label that a built-in component declares or Magnum has, sorted by name.
func (b *Builder) Catalogue() ([]Definition, error) {
	catalogue, problems := b.catalogue(inputfs.FS{}, &release.Release{})
	var definitions []Definition
	for _, d := range catalogue.Definitions() {
		definitions = append(definitions, Definition{
			Name: d.Name, Value: d.Value, Origin: d.Origin, Status: string(d.Status), Type: d.Type,
			Values: slices.Clone(d.Values), Component: d.Component, Description: d.Description, Instead: d.Instead,
		})
	}
	return definitions, problems.Err()
}

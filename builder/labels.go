package builder

import (
	"io/fs"
	"slices"
	"testing/fstest"

	"github.com/waybill-dev/waybill/builder/internal/importer"
	"github.com/waybill-dev/waybill/builder/internal/inputfs"
	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/builder/internal/release"
	"github.com/waybill-dev/waybill/builder/internal/resolve"
	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

// A Label describes a label. Labels says what became of it in one input, and Catalogue says how it is declared.
type Label struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	// Origin is "file:line", one of Input.Origins, or "default".
	Origin string `json:"origin"`
	// Status is "used", "unused", "unknown", "invalid", "infrastructure-only", "retired" or "not-built-in".
	Status string `json:"status"`

	// Only Labels sets the next two fields. Detail says which components use the label, or why none does.
	Detail string `json:"detail"`
	// NodeGroup is set for a value that only that group has.
	NodeGroup string `json:"nodeGroup,omitempty"`

	// Only Catalogue sets the other fields.
	Type        string   `json:"type,omitempty"`
	Values      []string `json:"values,omitempty"`
	Component   string   `json:"component,omitempty"`
	Description string   `json:"description,omitempty"`
	// Instead says what replaces a label that is retired or not built in.
	Instead string `json:"instead,omitempty"`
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

// Catalogue returns every label that a built-in component declares or Magnum has, sorted by name.
// A declared label has the status "used", and its default under the newest Kubernetes that Waybill knows.
func (b *Builder) Catalogue() (labels []Label, _ error) {
	catalogue, problems := b.catalogue(inputfs.FS{}, &release.Release{})
	for _, l := range catalogue.Definitions() {
		labels = append(labels, Label(l))
	}
	return labels, problems.Err()
}

// Import converts an input into a tree of files, with the release file at release.yaml, and says what it changed.
// Given a kubeTag, it also updates the labels for that version of Kubernetes. The tree is nil if the problems include an error.
func (b *Builder) Import(in Input, kubeTag string) (fs.FS, problem.List) {
	set, problems := b.load(in)
	if set == nil {
		return nil, sortProblems(problems, in.Strict)
	}
	imported, more := importer.New(*set, yamlfile.Text{Value: kubeTag, Origin: in.origin("KubeTag")})
	if imported == nil {
		return nil, sortProblems(append(problems, more...), in.Strict)
	}
	version := checkKubernetes(in, set.Release, imported.Plan)
	more = slices.Concat(version, more)
	// A cluster's labels leave the version to its template, and may be imported in order to extend that template.
	hasVersion := slices.ContainsFunc(imported.Plan.Labels, func(l resolve.Label) bool { return l.Name == label.KubeTag })
	for i, p := range more {
		if p.Severity == problem.Error && (p.Label == label.KubeTag && !hasVersion || isFixedByImport(p, imported.Plan, version)) {
			more[i].Severity = problem.Warning
		}
	}
	problems = sortProblems(slices.Concat(problems, more, set.Release.CheckIdentity(false), imported.Changes), in.Strict)
	if problems.Failed() {
		return nil, problems
	}
	file, err := imported.Write()
	if err != nil {
		return nil, append(problems, problem.Errorf(in.displayName(), "writing the release file: %v", err))
	}
	problems.Add(problem.Notef(in.displayName(),
		"this describes a new cluster; it is no upgrade path for a running one, which must go one Kubernetes minor at a time"))
	return fstest.MapFS{"release.yaml": {Data: file, Mode: 0o644}}, problems
}

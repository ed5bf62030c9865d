package builder

import (
	"io/fs"
	"slices"
	"testing/fstest"

	"github.com/waybill-dev/waybill/builder/internal/importer"
	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/builder/internal/resolve"
	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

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

package builder

import (
	"io/fs"
	"slices"
	"testing/fstest"

	"github.com/waybill-dev/waybill/builder/internal/importer"
	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/builder/internal/resolve"
	"github.com/waybill-dev/waybill/problem"
)

// Import converts an input into a tree of files, with the release file at release.yaml, and says what it changed.
// Given a kubeTag, it also updates the labels for that version of Kubernetes. The tree is nil if the problems include an error.
func (b *Builder) Import(in Input, kubeTag string) (fs.FS, problem.List) {
	file, problems := b.importFile(in, kubeTag)
	if file == nil {
		return nil, problems
	}
	return fstest.MapFS{"release.yaml": {Data: file, Mode: 0o644}}, problems
}

func (b *Builder) importFile(in Input, kubeTag string) ([]byte, problem.List) {
	r, catalogue, problems := b.gather(in)
	if r == nil {
		return nil, settle(problems, in)
	}
	imported, more := importer.New(catalogue, r, kubeTag)
	if imported == nil {
		return nil, settle(append(problems, more...), in)
	}
	more = append(checkKubernetes(r, imported.Plan), more...)
	for i, p := range more {
		// A cluster's labels leave the version to its template, and may be imported to extend it.
		lacksVersion := p.Label == label.KubeTag && !slices.ContainsFunc(imported.Plan.Labels, func(l resolve.Label) bool { return l.Name == label.KubeTag })
		if p.Severity == problem.Error && (lacksVersion || awaitsImport(r, imported.Plan, p)) {
			more[i].Severity = problem.Warning
		}
	}
	if problems = settle(slices.Concat(problems, more, r.CheckIdentity(false), imported.Changes), in); problems.Failed() {
		return nil, problems
	}
	file, err := imported.Write()
	if err != nil {
		return nil, append(problems, problem.Errorf(r.File, "writing the release file: %v", err))
	}
	return file, append(problems, problem.Notef(r.File, importer.Caveat))
}

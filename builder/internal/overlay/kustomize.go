package overlay

import (
	"fmt"
	"path"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/krusty"

	"github.com/waybill-dev/waybill/builder/internal/inputfs"
	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/problem"
)

// kustomizeMu serialises runs, since kustomize keeps its schema in a global.
var kustomizeMu sync.Mutex

// Build returns the objects of the kustomization in dir, which origin names.
func Build(fsys inputfs.FS, dir, origin string) ([]*object.Object, problem.List) {
	t := loadDir(fsys, dir, origin)
	if t.problems != nil {
		return nil, t.problems
	}
	objects, problems := t.run(inMemory(t.root), origin)
	if problems != nil {
		return nil, problems
	}
	// These are only warnings: kustomize accepts such patches, and the kustomization may be a third party's.
	problems = t.unmatched(objects, func() bool {
		_, err := t.kustomize(inMemory(t.root))
		return err == nil
	})
	for i := range problems {
		problems[i].Severity = problem.Warning
	}
	return objects, problems
}

// runOver runs the tree, which is a Component, over objects.
func (t *tree) runOver(objects []*object.Object, origin string) ([]*object.Object, problem.List) {
	const dir = "/release"
	input, err := object.Encode(objects)
	top := fmt.Sprintf("resources: [objects.yaml]\ncomponents: [%q]\n", ".."+inMemory(t.root))
	if len(objects) == 0 {
		_, top, _ = strings.Cut(top, "\n")
	}
	if err != nil {
		return nil, problem.List{problem.Errorf(origin, "%v", err)}
	}
	t.memory.add(path.Join(dir, "objects.yaml"), input)
	t.memory.add(path.Join(dir, "kustomization.yaml"), []byte(top))
	return t.run(dir, origin)
}

func (t *tree) run(dir, origin string) ([]*object.Object, problem.List) {
	output, err := t.kustomize(dir)
	if err != nil {
		return nil, problem.List{problem.Errorf(origin, "kustomize failed on %s: %s", t.displayRoot, t.describeFailure(err)).
			WithFix("correct the kustomization")}
	}
	objects, problems := object.Parse(t.displayRoot, string(output))
	for _, o := range objects {
		o.Origin = t.displayRoot
	}
	return objects, problems
}

func (t *tree) kustomize(dir string) (output []byte, err error) {
	kustomizeMu.Lock()
	defer kustomizeMu.Unlock()
	defer func() {
		// Some malformed patches make it panic.
		if r := recover(); r != nil {
			err = fmt.Errorf("%v", r)
		}
	}()
	resources, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(t.memory, dir)
	if err != nil {
		return nil, err
	}
	return resources.AsYaml()
}

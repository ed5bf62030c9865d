package gitops

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/waybill-dev/waybill/cluster/internal/plan"
)

// A patch is kustomize's, which Flux and Argo CD both take inline.
type patch struct {
	Target target `json:"target"`
	Patch  string `json:"patch"`
}

// A target's fields are patterns.
type target struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
}

type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

func targetOf(id plan.ID) target {
	return target{Group: regexp.QuoteMeta(id.Group), Kind: id.Kind, Namespace: id.Namespace, Name: regexp.QuoteMeta(id.Name)}
}

// protect annotates CRDs and Namespaces. Every step gets it, so that it holds for those of a later digest too.
func (s *stream) protect(annotations map[string]string) patch {
	return patch{
		Target: target{Kind: "(CustomResourceDefinition|Namespace)"},
		Patch:  s.yaml(object{APIVersion: "v1", Kind: "Any", Metadata: metadata{Name: "any", Annotations: annotations}}),
	}
}

// adapt says in kustomize's terms what the site changes in a step. Containers'
// images move by name. All else takes a patch, which first tests what it
// replaces, so that it fails on another release rather than undo a part of it.
func (s *stream) adapt(sync *Sync, step *plan.Step) (moves []plan.Move, patches []patch) {
	for _, o := range step.Objects {
		var operations []operation
		adapted := o.DeepCopy()
		for _, edit := range append(sync.Site.Adapt(adapted), sync.Certificates.Fill(adapted)...) {
			switch {
			case edit.Move != nil:
				moves = append(moves, *edit.Move)
			case edit.Old == nil:
				operations = append(operations, operation{"add", edit.Path, edit.New})
			default:
				operations = append(operations, operation{"test", edit.Path, edit.Old}, operation{"replace", edit.Path, edit.New})
			}
		}
		if operations != nil {
			patches = append(patches, patch{Target: targetOf(plan.IDOf(o)), Patch: s.jsonPatch(operations)})
		}
	}
	return plan.SortMoves(moves), patches
}

// jsonPatch writes an operation on each line. In YAML, the last value would lose its final line break as kustomize trims the patch.
func (s *stream) jsonPatch(operations []operation) string {
	lines := make([]string, len(operations))
	for i, op := range operations {
		line, err := json.Marshal(op)
		lines[i], s.err = string(line), cmp.Or(s.err, err)
	}
	return "[" + strings.Join(lines, ",\n ") + "]\n"
}

package gitops

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/cluster/internal/plan"
)

// embeddedAnnotation marks the List that holds embedded objects. The controllers apply only its items.
const embeddedAnnotation = "waybill.dev/embedded"

// embed returns a folder of the bundle, and patches that make kustomize build the given objects in place of that folder's.
// A controller can then apply objects that are not in the bundle, but only after it has pulled the bundle.
func (w *writer) embed(objects []*unstructured.Unstructured) (path string, patches []patch) {
	step := w.smallestStep()
	return step.Path, []patch{
		w.replaceWithList(listedObject(step), objects),
		deletePatch(target{AnnotationSelector: "!" + embeddedAnnotation}),
	}
}

// replaceWithList returns a patch that turns one object into a List of others, since a patch cannot add an object.
func (w *writer) replaceWithList(replaced *unstructured.Unstructured, items []*unstructured.Unstructured) patch {
	return patch{targetOf(replaced), w.yaml([]operation{
		{"add", "/items", append([]*unstructured.Unstructured{}, items...)},
		{"replace", "/metadata", metadata{Name: "embedded", Annotations: map[string]string{embeddedAnnotation: "true"}}},
		{"replace", "/apiVersion", "v1"},
		{"replace", "/kind", "List"},
	})}
}

// smallestStep returns the step whose folder kustomize builds the fastest.
func (s *Sync) smallestStep() *plan.Step {
	size := func(step *plan.Step) int { return len(s.Bundle.File(bundle.ObjectsFileName(step.Name))) }
	return slices.MinFunc(s.Steps, func(a, b *plan.Step) int { return cmp.Compare(size(a), size(b)) })
}

// listedObject returns one of the objects that a step's kustomization lists. It lists an object of each name in the step.
func listedObject(step *plan.Step) *unstructured.Unstructured { return step.All()[0] }

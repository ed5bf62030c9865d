package gitops

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/waybill-dev/waybill/cluster/internal/plan"
)

// A pruner is a Kustomization that lists all objects of the release, but leaves it to others to apply them. Flux deletes an object that
// a Kustomization no longer lists, if the object is labelled as that Kustomization's. So the others label their objects as a pruner's, and
// an object is deleted only when the whole release has dropped it, whichever component had it.
//
// A pruner runs no later than any of its steps. Otherwise it would not know the objects of a release that never became healthy,
// and a revert would leave them behind.
type pruner struct {
	suffix, name string
	steps        []*plan.Step
}

// pruners are those for the early steps that need no other, for the other early steps, and for the late steps.
// Every file has all three, since each must delete what it owned in the release before.
type pruners [3]*pruner

func (w *fluxWriter) newPruners(order upgradeOrder) (all pruners) {
	for i, suffix := range []string{".prune-1", ".prune-2", ".prune-3"} {
		all[i] = &pruner{suffix: suffix, name: w.name(suffix)}
	}
	for _, step := range order.early {
		p := all[min(len(step.Needs), 1)]
		p.steps = append(p.steps, step)
	}
	all.last().steps = order.late
	return all
}

func (all pruners) last() *pruner { return all[len(all)-1] }

func (all pruners) of(step *plan.Step) *pruner {
	return all[slices.IndexFunc(all[:], func(p *pruner) bool { return slices.Contains(p.steps, step) })]
}

// ownedBy returns the labels that give objects to a pruner.
func (s *Sync) ownedBy(pruner string) commonMetadata {
	const group = "kustomize.toolkit.fluxcd.io"
	return commonMetadata{Labels: map[string]string{group + "/name": pruner, group + "/namespace": s.Namespace}}
}

func (w *fluxWriter) addPruners(all pruners, gate []string) {
	for _, p := range all {
		// It waits for what all of its steps wait for. One that has no steps thus goes last.
		needed := slices.DeleteFunc(slices.Clone(w.Steps), func(need *plan.Step) bool {
			return slices.ContainsFunc(p.steps, func(step *plan.Step) bool { return !step.Follows(need) })
		})
		after := slices.Concat(w.start, w.allDone(withoutIndirect(needed)))
		if p == all.last() {
			after = append(after, gate...)
		}
		w.addKustomization(p.suffix, "Applies nothing. It deletes what the release has dropped.", after, w.prunerSpec(p))
	}
}

// withoutIndirect returns the steps that none of the others needs.
func withoutIndirect(steps []*plan.Step) []*plan.Step {
	return slices.DeleteFunc(slices.Clone(steps), func(need *plan.Step) bool {
		return slices.ContainsFunc(steps, func(step *plan.Step) bool { return step.Follows(need) })
	})
}

func (w *fluxWriter) prunerSpec(p *pruner) kustomizationSpec {
	ignore, create := map[string]string{fluxApply: "Ignore"}, map[string]string{fluxApply: "IfNotPresent"}
	var unscoped []*unstructured.Unstructured
	for _, step := range p.steps {
		unscoped = append(unscoped, w.ofUnknownScope(step)...)
	}
	moves, patches := w.adapt(unscoped)
	spec := kustomizationSpec{Path: "./manifests", Prune: true, Images: fluxImages(moves), Patches: patches}
	spec.Patches = append(spec.Patches,
		w.annotationPatch(target{}, ignore),
		// Flux waits for objects of these kinds to exist before it goes on, even if it is told to ignore them.
		w.annotationPatch(target{Kind: "(ClusterRole|.*Class)"}, create))
	for _, o := range unscoped {
		spec.Patches = append(spec.Patches, w.annotationPatch(targetOf(o), create))
	}
	spec.Patches = append(spec.Patches,
		// Flux could never prune the entry of a custom resource whose CRD was not applied before the release was reverted.
		w.annotationPatch(target{Kind: "CustomResourceDefinition"}, map[string]string{fluxApply: "IfNotPresent", fluxPrune: "disabled"}),
		deletePatch(target{Kind: "(Namespace|PersistentVolume|PersistentVolumeClaim)"}),
		deletePatch(target{AnnotationSelector: hookAnnotation}))
	return spec
}

// ofUnknownScope returns the step's objects that have a namespace, but may be cluster-scoped because the release lacks their CRD.
// Flux would list such an object with its namespace until it exists, and then prune that entry. So its pruner may create it.
func (s *Sync) ofUnknownScope(step *plan.Step) []*unstructured.Unstructured {
	return slices.DeleteFunc(slices.Clone(step.Objects), func(o *unstructured.Unstructured) bool {
		id := plan.IDOf(o)
		return id.Namespace == "" || scheme.Scheme.IsGroupRegistered(id.Group) || s.definesKind(id)
	})
}

func (s *Sync) definesKind(id plan.ID) bool {
	for _, step := range s.Steps {
		for _, o := range step.All() {
			group, _, _ := unstructured.NestedString(o.Object, "spec", "group")
			kind, _, _ := unstructured.NestedString(o.Object, "spec", "names", "kind")
			if group == id.Group && kind == id.Kind && plan.IDOf(o).IsCRD() {
				return true
			}
		}
	}
	return false
}

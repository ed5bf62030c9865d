//go:build e2e

package cluster

import (
	"slices"
	"strings"
	"testing"

	"github.com/fluxcd/cli-utils/pkg/kstatus/polling"
	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/normalize"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/waybill-dev/waybill/cluster"
	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/flux"
	"github.com/waybill-dev/waybill/test/internal/shop"
)

const fluxGroup = "kustomize.toolkit.fluxcd.io"

func (s *server) fluxManager() *ssa.ResourceManager {
	poller := polling.NewStatusPoller(s.objects, s.objects.RESTMapper(), polling.Options{})
	return ssa.NewResourceManager(s.objects, poller, ssa.Owner{Field: "kustomize-controller", Group: fluxGroup})
}

// applyAsFlux applies objects with the library and the options of kustomize-controller 1.9.
func (s *server) applyAsFlux(t *testing.T, kustomization string, objects []*unstructured.Unstructured) *ssa.ChangeSet {
	t.Helper()
	manager, options := s.fluxManager(), ssa.DefaultApplyOptions()
	options.IfNotPresentSelector = map[string]string{fluxGroup + "/ssa": "IfNotPresent"}
	options.Cleanup.FieldManagers = []ssa.FieldManager{
		{Name: "kubectl", OperationType: metav1.ManagedFieldsOperationApply},
		{Name: "kubectl", OperationType: metav1.ManagedFieldsOperationUpdate},
		{Name: "before-first-apply", OperationType: metav1.ManagedFieldsOperationUpdate},
		{Name: "kustomize-controller", OperationType: metav1.ManagedFieldsOperationUpdate},
	}
	manager.SetOwnerLabels(objects, kustomization, "flux-system")
	check(t, normalize.UnstructuredList(objects))
	changes, err := manager.ApplyAllStaged(t.Context(), objects, options)
	check(t, err)
	return changes
}

// syncAsFlux applies each Kustomization that `waybill gitops` prints, but for Flux's own bookkeeping.
// It returns the objects, and how many of them changed.
func (s *server) syncAsFlux(t *testing.T, r *built.Release, site cluster.Site) (all []*unstructured.Unstructured, changed int) {
	t.Helper()
	text, err := cluster.GitOps(r.Bundle, cluster.GitOpsOptions{
		For: cluster.Flux, Repository: "oci://site.example/" + r.Repository(), Site: site,
	})
	check(t, err)
	apply := func(name string, objects []*unstructured.Unstructured) {
		for _, entry := range s.applyAsFlux(t, name, objects).Entries {
			if entry.Action == ssa.CreatedAction || entry.Action == ssa.ConfiguredAction {
				changed++
			}
		}
		all = append(all, objects...)
	}
	root := flux.Extract(t, r.Bundle)
	for _, k := range built.Decode(t, text) {
		if k.GetKind() == "Kustomization" {
			objects := slices.DeleteFunc(flux.Applies(t, root, k),
				func(o *unstructured.Unstructured) bool { return o.GetNamespace() == "flux-system" })
			apply(k.GetName(), objects)
		}
	}
	return all, changed
}

// takeOver checks that Flux takes every field, restarts no pod, and then has nothing more to do.
func (s *server) takeOver(t *testing.T, r *built.Release, site cluster.Site) []*unstructured.Unstructured {
	t.Helper()
	objects, _ := s.syncAsFlux(t, r, site)
	for _, o := range objects {
		live := s.get(t, o.GetAPIVersion(), o.GetKind(), o.GetNamespace(), o.GetName())
		for _, fields := range live.GetManagedFields() {
			if strings.Contains(fields.Manager, "waybill") {
				t.Errorf("%s/%s still has fields of %s", o.GetKind(), o.GetName(), fields.Manager)
			}
		}
		if live.GetGeneration() > 1 || live.GetLabels()["waybill.dev/release"] != "" {
			t.Errorf("%s/%s has generation %d and the labels %v", o.GetKind(), o.GetName(), live.GetGeneration(), live.GetLabels())
		}
	}
	if _, changed := s.syncAsFlux(t, r, site); changed > 0 {
		t.Errorf("a second sync changed %d objects", changed)
	}
	return objects
}

func testFluxTakesOver(t *testing.T, s *server) {
	site := cluster.Site{
		Facts: map[string]string{"region": "north"}, ImagePrefix: "site.example:5000/k8s", ImagePullSecrets: []string{"site"},
	}
	r := shop.Build(t, "handed", nil)
	s.apply(t, r, cluster.ApplyOptions{Site: site})
	objects := s.takeOver(t, r, site)

	// A field that we set, and that Flux's next release lacks, goes.
	s.syncAsFlux(t, shop.Build(t, "handed", map[string]string{"web/templates/web.yaml": shop.Deployment("web", "")}), site)
	if left, found, _ := unstructured.NestedSlice(s.deployment(t, "handed", "web").Object, "spec", "template", "spec",
		"initContainers"); found {
		t.Errorf("a field is orphaned: %v", left)
	}

	// A late apply, as from a new control-plane node, changes nothing of Flux's.
	late := s.begin(t.Context(), shop.Build(t, "handed", map[string]string{"web/templates/extra.yaml": ""}),
		cluster.ApplyOptions{Site: site})
	if wantError(t, late.wait(), "Flux (flux-system/handed-web) owns"); s.configMap(t, "handed", "jobs.v1") == nil {
		t.Error("it pruned an object of Flux's")
	}

	// Flux prunes all but the CRD, the Namespace and the facts.
	changes, err := s.fluxManager().DeleteAll(t.Context(), objects, ssa.DeleteOptions{
		PropagationPolicy: metav1.DeletePropagationBackground, Exclusions: map[string]string{fluxGroup + "/prune": "disabled"},
	})
	check(t, err)
	for _, entry := range changes.Entries {
		kind := entry.ObjMetadata.GroupKind.Kind
		kept := kind == "Namespace" || kind == "CustomResourceDefinition" || entry.ObjMetadata.Name == "waybill-facts"
		if (entry.Action == ssa.SkippedAction) != kept {
			t.Errorf("Flux has %s", entry)
		}
	}

	// With no apply before it, Flux gets the facts into a namespace that the release brings, and then rests.
	s.takeOver(t, shop.Build(t, "fresh", nil), site)
}

package cluster

import (
	"context"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/waybill-dev/waybill/cluster/internal/live"
	"github.com/waybill-dev/waybill/cluster/internal/plan"
	"github.com/waybill-dev/waybill/problem"
)

const (
	autoscalerKind = "HorizontalPodAutoscaler"
	// countManager is the field manager of a replica count that was copied from a replaced object.
	countManager = "waybill-replicas"
)

// autoscalers caches, by namespace, the HorizontalPodAutoscalers that will exist after this apply.
type autoscalers struct {
	mu          sync.Mutex
	byNamespace map[string][]*unstructured.Unstructured
}

func replicasOf(o *unstructured.Unstructured) (int64, bool) {
	n, found, _ := unstructured.NestedInt64(o.Object, "spec", "replicas")
	return n, found
}

// keepAutoscaledReplicas edits a manifest so that applying it keeps the replica count that an autoscaler set. If the workload has no
// autoscaler, a different count is drift, and the apply corrects it.
func (a *applier) keepAutoscaledReplicas(ctx context.Context, manifest, stored *unstructured.Unstructured) error {
	if stored == nil {
		return nil
	}
	present, scalable := replicasOf(stored)
	wanted, stated := replicasOf(manifest)
	// A count of zero turns the workload off, which also disables its autoscaler.
	if !scalable || (stated && (wanted == present || wanted == 0)) {
		return nil
	}
	// If the manifest has a count, the apply would overwrite one that someone else has set. If it has none, the apply would reset the
	// count to 1, but only if this release owns the field.
	if ours := a.manager.Owns(stored, "spec", "replicas"); ours == stated {
		return nil
	}
	scaled, err := a.isAutoscaled(ctx, plan.IDOf(manifest))
	if err != nil || !scaled {
		return err
	}
	if stated {
		unstructured.RemoveNestedField(manifest.Object, "spec", "replicas")
		return nil
	}
	return unstructured.SetNestedField(manifest.Object, present, "spec", "replicas")
}

func (a *applier) isAutoscaled(ctx context.Context, id plan.ID) (bool, error) {
	a.autoscalers.mu.Lock()
	defer a.autoscalers.mu.Unlock()
	all, read := a.autoscalers.byNamespace[id.Namespace]
	if !read {
		var err error
		all, err = a.readAutoscalers(ctx, id.Namespace)
		if err != nil {
			return false, err
		}
		a.autoscalers.byNamespace[id.Namespace] = all
	}
	return slices.ContainsFunc(all, func(autoscaler *unstructured.Unstructured) bool {
		target, _, _ := unstructured.NestedStringMap(autoscaler.Object, "spec", "scaleTargetRef")
		return target["kind"] == id.Kind && target["name"] == id.Name
	}), nil
}

func (a *applier) readAutoscalers(ctx context.Context, namespace string) ([]*unstructured.Unstructured, error) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(schema.GroupVersionKind{Group: "autoscaling", Version: "v2", Kind: autoscalerKind + "List"})
	err := a.client.List(ctx, list, client.InNamespace(namespace))
	if apierrors.IsForbidden(err) {
		a.warnf("this user may not list the autoscalers in %s, so only those in the release are considered", namespace)
	} else if err != nil {
		return nil, fmt.Errorf("listing autoscalers: %w", err)
	}
	var all []*unstructured.Unstructured
	for i := range list.Items {
		// The release's own autoscalers are either in its steps or about to be pruned.
		if a.NoPrune || list.Items[i].GetLabels()[releaseLabel] != a.bundle.Name {
			all = append(all, &list.Items[i])
		}
	}
	isAutoscaler := func(id plan.ID) bool { return id.Kind == autoscalerKind && id.Namespace == namespace }
	return append(all, selectObjects(plan.Objects(a.steps), isAutoscaler)...), nil
}

// withCountAfter returns a copy of a manifest with the replica count that the object will have after the apply.
func (a *applier) withCountAfter(manifest, stored *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	after := manifest.DeepCopy()
	if _, stated := replicasOf(after); stated || stored == nil || a.manager.Owns(stored, "spec", "replicas") {
		return after, nil
	}
	present, scalable := replicasOf(stored)
	if !scalable {
		return after, nil
	}
	return after, unstructured.SetNestedField(after.Object, present, "spec", "replicas")
}

// recreateAtCount recreates a replaced object. If its manifest has no replica count, the new object gets the count of the old one.
func (a *applier) recreateAtCount(ctx context.Context, o, old *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if _, stated := replicasOf(o); stated || a.DryRun {
		return a.recreate(ctx, o, old, a.Timeout)
	}
	counted := o.DeepCopy()
	if err := a.keepAutoscaledReplicas(ctx, counted, old); err != nil {
		return nil, err
	}
	counted, err := a.withCountAfter(counted, old)
	if err != nil {
		return nil, err
	}
	created, err := a.recreate(ctx, counted, old, a.Timeout)
	count, kept := replicasOf(counted)
	if err != nil || !kept {
		return created, err
	}
	// If only this release owned the count, the next apply would reset it. So a second field manager applies the count too, and the
	// release then gives up the field.
	share := plan.NewObject(created.GroupVersionKind(), created.GetNamespace(), created.GetName())
	share.Object["spec"] = map[string]any{"replicas": count}
	share.SetUID(created.GetUID())
	err = a.retry(ctx, func(ctx context.Context) error {
		_, err := a.send(ctx, share, client.FieldOwner(countManager), client.ForceOwnership)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("keeping its %d replicas: %w", count, err)
	}
	manifest, err := a.manifestFor(ctx, o, nil)
	if err != nil {
		return nil, err
	}
	return a.write(ctx, manifest, created)
}

// checkScaleDown refuses to scale a StatefulSet whose controller would then delete claims that the user has not named.
func (a *applier) checkScaleDown(ctx context.Context, manifest, stored *unstructured.Unstructured) error {
	if !plan.IDOf(manifest).IsStatefulSet() {
		return nil
	}
	after, err := a.withCountAfter(manifest, stored)
	if err != nil {
		return err
	}
	atRisk, err := live.NewDataFinder(a.client).ScaledAway(ctx, stored, after)
	if err != nil {
		return err
	}
	if err := a.checkDataLoss(atRisk...); err != nil {
		return problem.Refusedf("it has to be scaled down with whenScaled: Delete, but %w", err)
	}
	return nil
}

package claims

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/waybill-dev/waybill/cluster/internal/plan"
)

// controllerPatience limits the wait for the StatefulSet controller to see a change.
const controllerPatience = 30 * time.Second

// statefulSet returns an empty StatefulSet for an object of another kind.
func statefulSet(o *unstructured.Unstructured) (*appsv1.StatefulSet, error) {
	set := &appsv1.StatefulSet{}
	if !plan.IDOf(o).IsStatefulSet() {
		return set, nil
	}
	return set, runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, set)
}

func deletesWhenDeleted(set *appsv1.StatefulSet) bool {
	policy := set.Spec.PersistentVolumeClaimRetentionPolicy
	return policy != nil && policy.WhenDeleted == appsv1.DeletePersistentVolumeClaimRetentionPolicyType
}

// ordinal returns the number of the pod that a claim was made for, if it is one of the set's.
func ordinal(set *appsv1.StatefulSet, claim plan.ID) (int, bool) {
	for _, template := range set.Spec.VolumeClaimTemplates {
		rest, named := strings.CutPrefix(claim.Name, template.Name+"-"+set.Name+"-")
		if n, err := strconv.Atoi(rest); named && err == nil {
			return n, true
		}
	}
	return 0, false
}

func runs(set *appsv1.StatefulSet, ordinal int) bool {
	start, replicas := 0, 1
	if set.Spec.Ordinals != nil {
		start = int(set.Spec.Ordinals.Start)
	}
	if set.Spec.Replicas != nil {
		replicas = int(*set.Spec.Replicas)
	}
	return ordinal >= start && ordinal < start+replicas
}

// ScaledAway returns the claims that a StatefulSet's controller would delete if the set changed from one state to another.
func (f *Finder) ScaledAway(ctx context.Context, from, to *unstructured.Unstructured) ([]plan.ID, error) {
	before, err := statefulSet(from)
	if err != nil {
		return nil, err
	}
	after, err := statefulSet(to)
	policy := after.Spec.PersistentVolumeClaimRetentionPolicy
	if err != nil || policy == nil || policy.WhenScaled != appsv1.DeletePersistentVolumeClaimRetentionPolicyType {
		return nil, err
	}
	return f.find(ctx, before.Namespace, func(h holder) bool {
		n, isOwn := ordinal(before, h.ID)
		return isOwn && runs(before, n) && !runs(after, n)
	})
}

// Detach makes a live StatefulSet let go of claims, so that they outlast it. It updates set.
func Detach(ctx context.Context, c client.Client, set *unstructured.Unstructured, claims []plan.ID) error {
	const retain = `{"spec":{"persistentVolumeClaimRetentionPolicy":{"whenDeleted":"Retain","whenScaled":"Retain"}}}`
	if err := c.Patch(ctx, set, client.RawPatch(types.MergePatchType, []byte(retain))); err != nil {
		return err
	}
	// Until the controller has seen the new policy, it puts its owner references back.
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, controllerPatience, true, func(ctx context.Context) (bool, error) {
		if err := c.Get(ctx, client.ObjectKeyFromObject(set), set); err != nil {
			return false, err
		}
		observed, everSeen, _ := unstructured.NestedInt64(set.Object, "status", "observedGeneration")
		return !everSeen || observed >= set.GetGeneration(), nil
	})
	if err != nil {
		return fmt.Errorf("waiting for the StatefulSet controller to let go of the claims: %w", err)
	}
	for _, id := range claims {
		if err := disown(ctx, c, id, set.GetUID()); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("keeping %s: %w", id, err)
		}
	}
	return nil
}

func disown(ctx context.Context, c client.Client, id plan.ID, set types.UID) error {
	claim := &corev1.PersistentVolumeClaim{}
	if err := c.Get(ctx, client.ObjectKey{Namespace: id.Namespace, Name: id.Name}, claim); err != nil {
		return err
	}
	before := claim.DeepCopy()
	claim.OwnerReferences = slices.DeleteFunc(claim.OwnerReferences, func(r metav1.OwnerReference) bool {
		return r.UID == set || r.Kind == "Pod"
	})
	return c.Patch(ctx, claim, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

package live

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/waybill-dev/waybill/cluster/internal/plan"
)

// controllerTimeout limits the wait for the StatefulSet controller to see a change.
const controllerTimeout = 30 * time.Second

// statefulSet converts an object to a StatefulSet. It returns an empty one for an object of another kind.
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

// ordinal returns the ordinal of the pod that a claim was created for, and whether the claim belongs to the set.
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

func deletesWhenScaled(set *appsv1.StatefulSet) bool {
	policy := set.Spec.PersistentVolumeClaimRetentionPolicy
	return policy != nil && policy.WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType
}

// ScaledAway returns the claims that a StatefulSet's controller could delete if the set changed from one state to another.
// from is nil for a new set, which takes over the pods that an earlier one left.
func (f *DataFinder) ScaledAway(ctx context.Context, from, to *unstructured.Unstructured) ([]plan.ID, error) {
	after, err := statefulSet(to)
	if err != nil || !deletesWhenScaled(after) {
		return nil, err
	}
	before := after.DeepCopy()
	before.Spec.PersistentVolumeClaimRetentionPolicy = nil
	if from != nil {
		before, err = statefulSet(from)
		if err != nil {
			return nil, err
		}
	}
	surplus, err := f.find(ctx, before.Namespace, func(d dataObject) bool {
		n, isOwn := ordinal(before, d.ID)
		return isOwn && !runs(after, n)
	})
	if err != nil {
		return nil, err
	}
	var atRisk []plan.ID
	for _, id := range surplus {
		n, _ := ordinal(before, id)
		deleted := runs(before, n)
		// The new policy also applies to pods of an earlier scale-down that are still terminating.
		if !deleted && !deletesWhenScaled(before) {
			deleted, err = f.mayHavePod(ctx, before, n)
			if err != nil {
				return nil, err
			}
		}
		if deleted {
			atRisk = append(atRisk, id)
		}
	}
	return atRisk, nil
}

func (f *DataFinder) mayHavePod(ctx context.Context, set *appsv1.StatefulSet, ordinal int) (bool, error) {
	// A controller that has not yet seen the latest generation may still create the pod.
	if observed := set.Status.ObservedGeneration; observed > 0 && observed < set.Generation {
		return true, nil
	}
	err := f.client.Get(ctx, client.ObjectKey{Namespace: set.Namespace, Name: set.Name + "-" + strconv.Itoa(ordinal)}, &corev1.Pod{})
	if err == nil || apierrors.IsForbidden(err) {
		return true, nil
	}
	return false, client.IgnoreNotFound(err)
}

// DetachClaims removes a live StatefulSet's ownership of claims, so that they survive its deletion. It updates set.
func DetachClaims(ctx context.Context, c client.Client, set *unstructured.Unstructured, claims []plan.ID) error {
	const retain = `{"spec":{"persistentVolumeClaimRetentionPolicy":{"whenDeleted":"Retain","whenScaled":"Retain"}}}`
	if err := c.Patch(ctx, set, client.RawPatch(types.MergePatchType, []byte(retain))); err != nil {
		return err
	}
	// Until the controller has seen the new policy, it puts its owner references back.
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, controllerTimeout, true, func(ctx context.Context) (bool, error) {
		if err := c.Get(ctx, client.ObjectKeyFromObject(set), set); err != nil {
			return false, err
		}
		observed, everSeen, _ := unstructured.NestedInt64(set.Object, "status", "observedGeneration")
		return !everSeen || observed >= set.GetGeneration(), nil
	})
	if err != nil {
		return fmt.Errorf("waiting for the StatefulSet controller to release the claims: %w", err)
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

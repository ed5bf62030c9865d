package live

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/waybill-dev/waybill/cluster/internal/plan"
)

// A DataFinder finds the objects that hold data and would be deleted along with another. It caches what it reads, so use a new one for
// each batch of deletions.
type DataFinder struct {
	client client.Client

	mu      sync.Mutex
	objects map[string][]dataObject
	// parents holds the owner references of each owner that was read.
	parents map[types.UID][]metav1.OwnerReference
}

// A dataObject is a claim, a volume, a Namespace or a CRD.
type dataObject struct {
	plan.ID
	ancestors map[types.UID]bool
}

// NewDataFinder returns a DataFinder that has read nothing yet.
func NewDataFinder(c client.Client) *DataFinder {
	return &DataFinder{client: c, objects: map[string][]dataObject{}, parents: map[types.UID][]metav1.OwnerReference{}}
}

// Dependents returns the claims, volumes, Namespaces and CRDs that would be garbage-collected if a live object were deleted.
func (f *DataFinder) Dependents(ctx context.Context, o *unstructured.Unstructured) ([]plan.ID, error) {
	set, err := statefulSet(o)
	if err != nil {
		return nil, err
	}
	return f.find(ctx, o.GetNamespace(), func(d dataObject) bool {
		// The controller adds its owner reference only some time after the policy is set.
		_, isOwn := ordinal(set, d.ID)
		return d.ancestors[o.GetUID()] || (isOwn && deletesWhenDeleted(set))
	})
}

func (f *DataFinder) find(ctx context.Context, namespace string, selected func(dataObject) bool) ([]plan.ID, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, read := f.objects[namespace]; !read {
		objects, err := f.readDataObjects(ctx, namespace)
		if err != nil {
			return nil, fmt.Errorf("looking for claims that would be deleted too: %w", err)
		}
		f.objects[namespace] = objects
	}
	var ids []plan.ID
	for _, d := range f.objects[namespace] {
		if selected(d) {
			ids = append(ids, d.ID)
		}
	}
	return ids, nil
}

// readDataObjects reads the objects that an object in the namespace could own. A cluster-scoped object can own any object.
func (f *DataFinder) readDataObjects(ctx context.Context, namespace string) ([]dataObject, error) {
	kinds := []schema.GroupVersionKind{{Version: "v1", Kind: "PersistentVolumeClaim"}}
	if namespace == "" {
		kinds = append(kinds,
			schema.GroupVersionKind{Version: "v1", Kind: "PersistentVolume"},
			schema.GroupVersionKind{Version: "v1", Kind: "Namespace"},
			schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"})
	}
	var objects []dataObject
	for _, kind := range kinds {
		items, err := listMetadata(ctx, f.client, kind, namespace)
		if err != nil {
			return nil, err
		}
		for _, item := range slices.DeleteFunc(items, isEphemeral) {
			id := plan.ID{Group: kind.Group, Kind: kind.Kind, Namespace: item.Namespace, Name: item.Name}
			d := dataObject{id, map[types.UID]bool{}}
			if err := f.addAncestors(ctx, d, item.OwnerReferences); err != nil {
				return nil, err
			}
			objects = append(objects, d)
		}
	}
	return objects, nil
}

// isEphemeral reports whether a claim is a pod's ephemeral volume, which is deleted whenever the pod is.
func isEphemeral(claim metav1.PartialObjectMetadata) bool {
	pod := metav1.GetControllerOf(&claim)
	return pod != nil && pod.Kind == "Pod" && strings.HasPrefix(claim.Name, pod.Name+"-")
}

func (f *DataFinder) addAncestors(ctx context.Context, d dataObject, owners []metav1.OwnerReference) error {
	for _, reference := range owners {
		if d.ancestors[reference.UID] {
			continue
		}
		d.ancestors[reference.UID] = true
		if _, read := f.parents[reference.UID]; !read {
			stub := plan.NewObject(schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind), d.Namespace, reference.Name)
			parent, err := Reader{Client: f.client}.Get(ctx, stub)
			if err != nil {
				return err
			}
			f.parents[reference.UID] = nil
			if parent != nil {
				f.parents[reference.UID] = parent.GetOwnerReferences()
			}
		}
		if err := f.addAncestors(ctx, d, f.parents[reference.UID]); err != nil {
			return err
		}
	}
	return nil
}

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

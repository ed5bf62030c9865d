package live

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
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

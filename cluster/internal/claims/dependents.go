// Package claims finds the data that Kubernetes would delete along with an object, and keeps it from doing so.
package claims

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

	"github.com/waybill-dev/waybill/cluster/internal/live"
	"github.com/waybill-dev/waybill/cluster/internal/plan"
)

// A Finder finds the objects that hold data. It reads each namespace once, so it serves one batch of deletions.
type Finder struct {
	client client.Client

	mu      sync.Mutex
	holders map[string][]holder
	// parents holds the owner references of each owner that was read.
	parents map[types.UID][]metav1.OwnerReference
}

// A holder is a claim, a volume, a Namespace or a CRD.
type holder struct {
	plan.ID
	ancestors map[types.UID]bool
}

// NewFinder returns a Finder that has read nothing yet.
func NewFinder(c client.Client) *Finder {
	return &Finder{client: c, holders: map[string][]holder{}, parents: map[types.UID][]metav1.OwnerReference{}}
}

// Dependents returns the claims, volumes, Namespaces and CRDs that would be garbage-collected if a live object were deleted.
func (f *Finder) Dependents(ctx context.Context, o *unstructured.Unstructured) ([]plan.ID, error) {
	set, err := statefulSet(o)
	if err != nil {
		return nil, err
	}
	return f.find(ctx, o.GetNamespace(), func(h holder) bool {
		// The controller adds its owner reference only some time after the policy is set.
		_, isOwn := ordinal(set, h.ID)
		return h.ancestors[o.GetUID()] || (isOwn && deletesWhenDeleted(set))
	})
}

func (f *Finder) find(ctx context.Context, namespace string, selected func(holder) bool) ([]plan.ID, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, read := f.holders[namespace]; !read {
		holders, err := f.readHolders(ctx, namespace)
		if err != nil {
			return nil, fmt.Errorf("looking for claims that would be deleted too: %w", err)
		}
		f.holders[namespace] = holders
	}
	var ids []plan.ID
	for _, h := range f.holders[namespace] {
		if selected(h) {
			ids = append(ids, h.ID)
		}
	}
	return ids, nil
}

// readHolders reads what an object in a namespace can own. One in no namespace can own anything.
func (f *Finder) readHolders(ctx context.Context, namespace string) ([]holder, error) {
	kinds := []schema.GroupVersionKind{{Version: "v1", Kind: "PersistentVolumeClaim"}}
	if namespace == "" {
		kinds = append(kinds,
			schema.GroupVersionKind{Version: "v1", Kind: "PersistentVolume"},
			schema.GroupVersionKind{Version: "v1", Kind: "Namespace"},
			schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"})
	}
	var holders []holder
	for _, kind := range kinds {
		items, err := live.ListMetadata(ctx, f.client, kind, namespace)
		if err != nil {
			return nil, err
		}
		for _, item := range slices.DeleteFunc(items, isEphemeral) {
			h := holder{plan.ID{Group: kind.Group, Kind: kind.Kind, Namespace: item.Namespace, Name: item.Name}, map[types.UID]bool{}}
			if err := f.addAncestors(ctx, h, item.OwnerReferences); err != nil {
				return nil, err
			}
			holders = append(holders, h)
		}
	}
	return holders, nil
}

// isEphemeral reports whether a claim is a pod's scratch volume, which goes with every restart of its workload.
func isEphemeral(claim metav1.PartialObjectMetadata) bool {
	pod := metav1.GetControllerOf(&claim)
	return pod != nil && pod.Kind == "Pod" && strings.HasPrefix(claim.Name, pod.Name+"-")
}

func (f *Finder) addAncestors(ctx context.Context, h holder, owners []metav1.OwnerReference) error {
	for _, reference := range owners {
		if h.ancestors[reference.UID] {
			continue
		}
		h.ancestors[reference.UID] = true
		if _, read := f.parents[reference.UID]; !read {
			stub := &unstructured.Unstructured{}
			stub.SetGroupVersionKind(schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind))
			stub.SetNamespace(h.Namespace)
			stub.SetName(reference.Name)
			parent, err := live.Reader{Client: f.client}.Get(ctx, stub)
			if err != nil {
				return err
			}
			f.parents[reference.UID] = nil
			if parent != nil {
				f.parents[reference.UID] = parent.GetOwnerReferences()
			}
		}
		if err := f.addAncestors(ctx, h, f.parents[reference.UID]); err != nil {
			return err
		}
	}
	return nil
}

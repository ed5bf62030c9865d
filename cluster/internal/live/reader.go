// Package live works with the live objects on a cluster. It reads them in few requests, tells who owns their fields, and finds the data
// that Kubernetes would delete along with them.
package live

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/waybill-dev/waybill/cluster/internal/plan"
)

const (
	// few is the largest number of objects that are read one by one. For more, a list is cheaper.
	few         = 3
	parallelism = 8
	pageSize    = 2000
)

// Objects holds live objects, keyed by the IDs that were asked for. An object that does not exist has no entry.
type Objects map[plan.ID]*unstructured.Unstructured

// A Reader reads live objects.
type Reader struct {
	Client client.Client
	// Labels are those that most of the objects are expected to have.
	Labels client.MatchingLabels
	// Unavailable, if set, is called for each kind whose conversion webhook or aggregated API server does not answer, and the read then
	// succeeds without that kind. It may be called concurrently.
	Unavailable func(schema.GroupKind, error)
}

// Get returns the live object that o names, or nil if it does not exist.
func (r Reader) Get(ctx context.Context, o *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	found, err := r.GetAll(ctx, []*unstructured.Unstructured{o})
	return found[plan.IDOf(o)], err
}

// GetAll returns the live counterparts of objects. If an object's API version is not served, it is read in the preferred version.
func (r Reader) GetAll(ctx context.Context, objects []*unstructured.Unstructured) (Objects, error) {
	byKind := map[schema.GroupVersionKind][]plan.ID{}
	for _, o := range objects {
		byKind[o.GroupVersionKind()] = append(byKind[o.GroupVersionKind()], plan.IDOf(o))
	}
	var mu sync.Mutex
	found := Objects{}
	add := func(id plan.ID, o *unstructured.Unstructured) {
		mu.Lock()
		defer mu.Unlock()
		found[id] = o
	}
	group, ctx := errgroup.WithContext(ctx)
	for kind, ids := range byKind {
		group.Go(func() error {
			mapping, err := mappingOf(r.Client.RESTMapper(), kind)
			if err == nil && mapping != nil {
				err = kindReader{r, mapping, add}.read(ctx, ids)
			}
			if r.Unavailable != nil && isUnavailable(kind.GroupKind(), err) {
				r.Unavailable(kind.GroupKind(), err)
			} else if err != nil {
				return fmt.Errorf("reading %s objects: %w", kind.Kind, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return found, nil
}

// isUnavailable reports whether an error may come from a conversion webhook or an aggregated API server.
func isUnavailable(kind schema.GroupKind, err error) bool {
	builtin := scheme.Scheme.IsGroupRegistered(kind.Group) || kind.Group == "apiextensions.k8s.io"
	return !builtin && (apierrors.IsInternalError(err) || apierrors.IsServiceUnavailable(err) ||
		apierrors.IsTooManyRequests(err) || apierrors.IsTimeout(err))
}

// mappingOf returns nil for a kind that the server does not have.
func mappingOf(mapper meta.RESTMapper, kind schema.GroupVersionKind) (*meta.RESTMapping, error) {
	if kind.Version != "" {
		if mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version); !meta.IsNoMatchError(err) {
			return mapping, err
		}
	}
	mapping, err := mapper.RESTMapping(kind.GroupKind())
	if meta.IsNoMatchError(err) {
		return nil, nil
	}
	return mapping, err
}

// A kindReader reads the objects of one kind.
type kindReader struct {
	Reader
	mapping *meta.RESTMapping
	add     func(plan.ID, *unstructured.Unstructured)
}

func (r kindReader) key(id plan.ID) client.ObjectKey {
	if r.mapping.Scope.Name() == meta.RESTScopeNameRoot {
		return client.ObjectKey{Name: id.Name}
	}
	return client.ObjectKey{Namespace: id.Namespace, Name: id.Name}
}

// read lists the objects that have the labels, and then gets the others one by one. It never lists unlabelled objects in full, because a
// namespace may hold many large ones.
func (r kindReader) read(ctx context.Context, ids []plan.ID) error {
	rest, err := r.listLabelled(ctx, ids)
	if err != nil {
		return err
	}
	byNamespace := map[string][]plan.ID{}
	for _, id := range rest {
		byNamespace[r.key(id).Namespace] = append(byNamespace[r.key(id).Namespace], id)
	}
	var present []plan.ID
	for namespace, ids := range byNamespace {
		candidates, err := r.withoutAbsent(ctx, namespace, ids)
		if err != nil {
			return err
		}
		present = append(present, candidates...)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelism)
	for _, id := range present {
		group.Go(func() error {
			o := &unstructured.Unstructured{}
			o.SetGroupVersionKind(r.mapping.GroupVersionKind)
			err := r.Client.Get(ctx, r.key(id), o)
			if err == nil {
				r.add(id, o)
			}
			return client.IgnoreNotFound(err)
		})
	}
	return group.Wait()
}

// listLabelled reads the objects that have the labels, and returns the IDs that it did not find.
func (r kindReader) listLabelled(ctx context.Context, ids []plan.ID) ([]plan.ID, error) {
	if len(ids) <= few {
		return ids, nil
	}
	namespace := r.key(ids[0]).Namespace
	if slices.ContainsFunc(ids, func(id plan.ID) bool { return r.key(id).Namespace != namespace }) {
		namespace = metav1.NamespaceAll
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(listKind(r.mapping.GroupVersionKind))
	if err := r.Client.List(ctx, list, client.InNamespace(namespace), r.Labels); err != nil {
		return ids, ignoreUnlistable(err)
	}
	listed := map[client.ObjectKey]*unstructured.Unstructured{}
	for i := range list.Items {
		listed[client.ObjectKeyFromObject(&list.Items[i])] = &list.Items[i]
	}
	var rest []plan.ID
	for _, id := range ids {
		if o := listed[r.key(id)]; o != nil {
			r.add(id, o)
		} else {
			rest = append(rest, id)
		}
	}
	return rest, nil
}

func (r kindReader) withoutAbsent(ctx context.Context, namespace string, ids []plan.ID) ([]plan.ID, error) {
	if len(ids) <= few {
		return ids, nil
	}
	items, err := listMetadata(ctx, r.Client, r.mapping.GroupVersionKind, namespace)
	if err != nil {
		return ids, ignoreUnlistable(err)
	}
	exists := map[string]bool{}
	for _, item := range items {
		exists[item.Name] = true
	}
	return slices.DeleteFunc(ids, func(id plan.ID) bool { return !exists[id.Name] }), nil
}

// ignoreUnlistable drops the error of a list whose objects may still be read one by one.
func ignoreUnlistable(err error) error {
	if apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func listKind(kind schema.GroupVersionKind) schema.GroupVersionKind {
	return kind.GroupVersion().WithKind(kind.Kind + "List")
}

// listMetadata returns the metadata of every object of a kind in a namespace, or in all if namespace is empty.
func listMetadata(
	ctx context.Context, c client.Reader, kind schema.GroupVersionKind, namespace string,
) ([]metav1.PartialObjectMetadata, error) {
	var items []metav1.PartialObjectMetadata
	for next := ""; ; {
		page := &metav1.PartialObjectMetadataList{}
		page.SetGroupVersionKind(listKind(kind))
		if err := c.List(ctx, page, client.InNamespace(namespace), client.Limit(pageSize), client.Continue(next)); err != nil {
			return nil, err
		}
		items, next = append(items, page.Items...), page.Continue
		if next == "" {
			return items, nil
		}
	}
}

// A Scope says whether the objects of a kind are in namespaces.
type Scope string

// The scopes, spelled as in a CRD. A kind's scope is Unknown if neither the server nor the release defines the kind.
const (
	Namespaced Scope = "Namespaced"
	Cluster    Scope = "Cluster"
	Unknown    Scope = ""
)

// Kinds looks up kinds on the server and in the release's own CRDs. It is not safe for concurrent use.
type Kinds struct {
	mapper meta.RESTMapper
	crds   map[schema.GroupKind]*unstructured.Unstructured
	scopes map[schema.GroupKind]Scope
}

// NewKinds returns the kinds that a server has, or will have once the steps are applied.
func NewKinds(mapper meta.RESTMapper, steps []*plan.Step) *Kinds {
	k := &Kinds{mapper: mapper, crds: map[schema.GroupKind]*unstructured.Unstructured{}, scopes: map[schema.GroupKind]Scope{}}
	for _, o := range plan.All(steps) {
		if plan.IDOf(o).IsCRD() {
			group, _, _ := unstructured.NestedString(o.Object, "spec", "group")
			kind, _, _ := unstructured.NestedString(o.Object, "spec", "names", "kind")
			k.crds[schema.GroupKind{Group: group, Kind: kind}] = o
		}
	}
	return k
}

// Scope returns a kind's scope.
func (k *Kinds) Scope(kind schema.GroupKind) (Scope, error) {
	if scope, ok := k.scopes[kind]; ok {
		return scope, nil
	}
	mapping, err := mappingOf(k.mapper, kind.WithVersion(""))
	scope := Unknown
	switch {
	case isUnavailable(kind, err):
	case err != nil:
		return Unknown, fmt.Errorf("looking up the kind %s: %w", kind, err)
	case mapping != nil && mapping.Scope.Name() == meta.RESTScopeNameRoot:
		scope = Cluster
	case mapping != nil:
		scope = Namespaced
	case k.crds[kind] != nil:
		text, _, _ := unstructured.NestedString(k.crds[kind].Object, "spec", "scope")
		scope = Scope(text)
	}
	k.scopes[kind] = scope
	return scope, nil
}

// Stub returns an object that has only an ID, to pass to a Reader. If the release has the kind's CRD, the object has an API version that
// is still served after that CRD is applied.
func (k *Kinds) Stub(id plan.ID) *unstructured.Unstructured {
	kind := id.GroupKind().WithVersion("")
	if crd := k.crds[id.GroupKind()]; crd != nil {
		field, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
		versions, _ := field.([]any)
		for _, item := range versions {
			if version, _ := item.(map[string]any); version["served"] == true {
				kind.Version, _ = version["name"].(string)
			}
		}
	}
	return plan.NewObject(kind, id.Namespace, id.Name)
}

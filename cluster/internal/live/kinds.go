package live

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/waybill-dev/waybill/cluster/internal/plan"
)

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

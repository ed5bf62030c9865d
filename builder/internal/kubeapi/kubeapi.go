// Package kubeapi knows what each Kubernetes minor has: the APIs that it serves, and the flags and feature gates of its programs.
package kubeapi

import (
	_ "embed"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// New returns an empty object of a built-in kind, or nil.
func New(gvk schema.GroupVersionKind) runtime.Object {
	if gvk == apiextensions.SchemeGroupVersion.WithKind("CustomResourceDefinition") {
		return &apiextensions.CustomResourceDefinition{}
	}
	object, _ := scheme.Scheme.New(gvk) // nil for any other kind
	return object
}

// IsBuiltinGroup reports whether a group's kinds are all Kubernetes' own.
func IsBuiltinGroup(group string) bool { return scheme.Scheme.IsGroupRegistered(group) }

// A Lifetime is the span of minors that serve a kind in one version.
type Lifetime struct {
	// Introduced and Removed are 0 where they are not known.
	Introduced, Removed int
	// Instead is what to use after Removed.
	Instead string
}

// Serves reports whether the minor is within the lifetime.
func (l Lifetime) Serves(minor int) bool {
	return l.Introduced <= minor && (l.Removed == 0 || minor < l.Removed)
}

// LifetimeOf returns a kind's lifetime.
func LifetimeOf(gvk schema.GroupVersionKind) Lifetime {
	var l Lifetime
	object := New(gvk)
	if object == nil {
		return lifetimeWithoutType(gvk)
	}
	if o, ok := object.(interface{ APILifecycleIntroduced() (int, int) }); ok {
		_, l.Introduced = o.APILifecycleIntroduced()
	}
	if o, ok := object.(interface{ APILifecycleRemoved() (int, int) }); ok {
		_, l.Removed = o.APILifecycleRemoved()
	}
	if o, ok := object.(interface {
		APILifecycleReplacement() schema.GroupVersionKind
	}); ok {
		l.Instead = o.APILifecycleReplacement().GroupVersion().String()
	}
	return l
}

// lifetimeWithoutType covers removed APIs whose Go types are gone too.
func lifetimeWithoutType(gvk schema.GroupVersionKind) Lifetime {
	if gvk.Kind == "PodSecurityPolicy" && IsBuiltinGroup(gvk.Group) {
		return Lifetime{Removed: 25, Instead: "the namespace label pod-security.kubernetes.io/enforce"}
	}
	return map[string]Lifetime{
		"apiextensions.k8s.io/v1beta1":   {Removed: 22, Instead: "apiextensions.k8s.io/v1"},
		"apiregistration.k8s.io/v1beta1": {Removed: 22, Instead: "apiregistration.k8s.io/v1"},
		"autoscaling/v2beta1":            {Removed: 25, Instead: "autoscaling/v2"},
		"autoscaling/v2beta2":            {Removed: 26, Instead: "autoscaling/v2"},
	}[gvk.GroupVersion().String()]
}

// Served returns what a cluster of that minor serves by default, as Helm's .Capabilities.APIVersions lists it.
func Served(minor int) []string {
	served := []string{
		"apiextensions.k8s.io/v1", "apiextensions.k8s.io/v1/CustomResourceDefinition",
		"apiregistration.k8s.io/v1", "apiregistration.k8s.io/v1/APIService",
	}
	for gvk, goType := range scheme.Scheme.AllKnownTypes() {
		_, isObject := goType.FieldByName("ObjectMeta")
		isStable := !strings.Contains(gvk.Version, "alpha") && !strings.Contains(gvk.Version, "beta")
		if isObject && isStable && LifetimeOf(gvk).Serves(minor) {
			served = append(served, gvk.GroupVersion().String(), gvk.GroupVersion().String()+"/"+gvk.Kind)
		}
	}
	slices.Sort(served)
	return slices.Compact(served)
}

//go:embed cluster_kinds.yaml
var clusterKindsFile []byte

var clusterKinds = sync.OnceValue(func() (byGroup map[string][]string) {
	if err := yaml.Unmarshal(clusterKindsFile, &byGroup); err != nil {
		panic(err) // the file is embedded, and every build reads it
	}
	return byGroup
})

// IsClusterScoped reports whether objects of a kind are known to have no namespace.
//
// A name that starts with Cluster proves nothing: CloudNativePG's Cluster and Cluster API's ClusterClass are namespaced.
// For an unknown kind, a namespace is the safe guess. The API server drops one from a cluster-scoped
// object, whereas Flux refuses a namespaced object without one, and Helm and Argo CD put it into theirs.
func IsClusterScoped(group, kind string) bool {
	if IsBuiltinGroup(group) || strings.HasSuffix(group, ".k8s.io") {
		group = ""
	}
	return slices.Contains(clusterKinds()[group], kind)
}

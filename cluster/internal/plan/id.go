package plan

import (
	"path"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// An ID identifies an object regardless of its API version. It is part of the inventory's stored format.
type ID struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// IDOf returns an object's ID.
func IDOf(o *unstructured.Unstructured) ID {
	return ID{Group: o.GroupVersionKind().Group, Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()}
}

// String returns KIND/NAMESPACE/NAME, or KIND/NAME.
func (id ID) String() string { return path.Join(id.Kind, id.Namespace, id.Name) }

// IsNamespace reports whether the object is a Namespace.
func (id ID) IsNamespace() bool { return id.Group == "" && id.Kind == "Namespace" }

// IsCRD reports whether the object is a CustomResourceDefinition.
func (id ID) IsCRD() bool {
	return id.Group == "apiextensions.k8s.io" && id.Kind == "CustomResourceDefinition"
}

// IsNamespaceOrCRD reports whether the object is one of the two kinds whose deletion also deletes other owners' objects.
func (id ID) IsNamespaceOrCRD() bool { return id.IsNamespace() || id.IsCRD() }

// IsClaim reports whether the object is a PersistentVolumeClaim.
func (id ID) IsClaim() bool { return id.Group == "" && id.Kind == "PersistentVolumeClaim" }

// IsStorage reports whether the object is a claim or a PersistentVolume.
func (id ID) IsStorage() bool {
	return id.IsClaim() || (id.Group == "" && id.Kind == "PersistentVolume")
}

// IsStatefulSet reports whether the object is a StatefulSet.
func (id ID) IsStatefulSet() bool { return id.Group == "apps" && id.Kind == "StatefulSet" }

// IsJob reports whether the object is a Job.
func (id ID) IsJob() bool { return id.Group == "batch" && id.Kind == "Job" }

// IsPod reports whether the object is a Pod.
func (id ID) IsPod() bool { return id.Group == "" && id.Kind == "Pod" }

// IsSecret reports whether the object is a Secret.
func (id ID) IsSecret() bool { return id.Group == "" && id.Kind == "Secret" }

// IsConfigMap reports whether the object is a ConfigMap.
func (id ID) IsConfigMap() bool { return id.Group == "" && id.Kind == "ConfigMap" }

// GroupKind returns the object's API group and kind.
func (id ID) GroupKind() schema.GroupKind { return schema.GroupKind{Group: id.Group, Kind: id.Kind} }

// IsBuiltinNamespace reports whether every cluster has the namespace.
func IsBuiltinNamespace(name string) bool {
	return name == "default" || name == "kube-system" || name == "kube-public" || name == "kube-node-lease"
}

// NewObject returns an object that has only its kind, namespace and name.
func NewObject(kind schema.GroupVersionKind, namespace, name string) *unstructured.Unstructured {
	o := &unstructured.Unstructured{}
	o.SetGroupVersionKind(kind)
	o.SetNamespace(namespace)
	o.SetName(name)
	return o
}

// NewNamespace returns a Namespace that has only its name.
func NewNamespace(name string) *unstructured.Unstructured {
	return NewObject(schema.GroupVersionKind{Version: "v1", Kind: "Namespace"}, "", name)
}

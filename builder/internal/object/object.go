// Package object holds Kubernetes objects as YAML trees in one canonical form.
package object

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/internal/yamlfile"
)

// An Object is a Kubernetes object, and where it came from.
type Object struct {
	Node      *yaml.Node
	Component string
	// Origin is its template, or its file and line.
	Origin string
}

// An ID identifies an object as an API server does.
type ID struct{ Group, Kind, Namespace, Name string }

// New returns an object of the core API, such as a Secret, that has only a name.
func New(kind, name string) *Object {
	n := yamlfile.NewMap()
	yamlfile.Set(n, yamlfile.NewText("v1"), "apiVersion")
	yamlfile.Set(n, yamlfile.NewText(kind), "kind")
	yamlfile.Set(n, yamlfile.NewText(name), "metadata", "name")
	return &Object{Node: n}
}

// APIVersion returns the object's apiVersion.
func (o *Object) APIVersion() string { return yamlfile.GetText(o.Node, "apiVersion") }

// Kind returns the object's kind.
func (o *Object) Kind() string { return yamlfile.GetText(o.Node, "kind") }

// Name returns the object's name.
func (o *Object) Name() string { return yamlfile.GetText(o.Node, "metadata", "name") }

// Namespace returns the object's namespace.
func (o *Object) Namespace() string { return yamlfile.GetText(o.Node, "metadata", "namespace") }

// ID returns the object's identity.
func (o *Object) ID() ID {
	group, _, versioned := strings.Cut(o.APIVersion(), "/")
	if !versioned {
		group = ""
	}
	return ID{group, o.Kind(), o.Namespace(), o.Name()}
}

// IsCRD reports whether the object is a CustomResourceDefinition.
func (o *Object) IsCRD() bool { return o.Kind() == "CustomResourceDefinition" }

// IsSecret reports whether the object is a Secret.
func (o *Object) IsSecret() bool { return o.Kind() == "Secret" && o.APIVersion() == "v1" }

// String returns Kind/name or Kind/namespace/name.
func (o *Object) String() string {
	if namespace := o.Namespace(); namespace != "" {
		return o.Kind() + "/" + namespace + "/" + o.Name()
	}
	return o.Kind() + "/" + o.Name()
}

// Annotation returns an annotation's value.
func (o *Object) Annotation(key string) string {
	return yamlfile.GetText(o.Node, "metadata", "annotations", key)
}

// Annotate sets an annotation, or removes it if value is empty.
func (o *Object) Annotate(key, value string) {
	if value != "" {
		yamlfile.Set(o.Node, yamlfile.NewText(value), "metadata", "annotations", key)
		return
	}
	yamlfile.Delete(yamlfile.Get(o.Node, "metadata", "annotations"), key)
	dropEmptyMetadata(o.Node)
}

// Sort puts the objects that others depend on first, and orders the rest by kind and name.
func Sort(objects []*Object) {
	first := []string{
		"Namespace", "CustomResourceDefinition", "PriorityClass", "ServiceAccount", "ClusterRole", "ClusterRoleBinding",
		"Role", "RoleBinding", "ConfigMap", "Secret", "Service",
	}
	type key struct {
		ID
		rank int
	}
	keys := make(map[*Object]key, len(objects))
	for _, o := range objects {
		k := key{o.ID(), slices.Index(first, o.Kind())}
		if strings.HasSuffix(k.Kind, "WebhookConfiguration") {
			k.rank = len(first) + 1 // a webhook that is not up yet would block the rest
		} else if k.rank < 0 {
			k.rank = len(first)
		}
		keys[o] = k
	}
	slices.SortStableFunc(objects, func(x, y *Object) int {
		a, b := keys[x], keys[y]
		return cmp.Or(a.rank-b.rank, cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Group, b.Group),
			cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

// PodSpecs returns every pod spec in a tree, at any depth, so that custom resources' pod templates count too.
func PodSpecs(root *yaml.Node) []*yaml.Node {
	var specs []*yaml.Node
	yamlfile.Walk(root, func(n *yaml.Node) {
		if len(Containers(n)) > 0 {
			specs = append(specs, n)
		}
	})
	return specs
}

// Containers returns a pod spec's containers of every kind.
func Containers(spec *yaml.Node) []*yaml.Node {
	var containers []*yaml.Node
	for key, list := range yamlfile.Entries(spec) {
		if key.Value == "containers" || key.Value == "initContainers" || key.Value == "ephemeralContainers" {
			containers = append(containers, yamlfile.Items(list)...)
		}
	}
	return containers
}

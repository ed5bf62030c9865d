package kube

import (
	"context"
	"path"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// RBAC is the API version of roles and their bindings.
const RBAC = "rbac.authorization.k8s.io/v1"

// Meta is an object's metadata.
type Meta struct {
	Name              string                  `json:"name,omitempty"`
	GenerateName      string                  `json:"generateName,omitempty"`
	Namespace         string                  `json:"namespace,omitempty"`
	UID               string                  `json:"uid,omitempty"`
	ResourceVersion   string                  `json:"resourceVersion,omitempty"`
	Labels            map[string]string       `json:"labels,omitempty"`
	Annotations       map[string]string       `json:"annotations,omitempty"`
	DeletionTimestamp string                  `json:"deletionTimestamp,omitempty"`
	OwnerReferences   []metav1.OwnerReference `json:"ownerReferences,omitempty"`
}

// An Item is an object that an Informer can cache.
type Item interface{ Metadata() *Meta }

// Metadata implements Item for every type that embeds Meta.
func (m *Meta) Metadata() *Meta { return m }

// A ConfigMap is a Kubernetes ConfigMap.
type ConfigMap struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Meta       `json:"metadata"`
	Data       map[string]string `json:"data,omitempty"`
}

// NewConfigMap returns an empty ConfigMap.
func NewConfigMap(namespace, name string) *ConfigMap {
	return &ConfigMap{APIVersion: "v1", Kind: "ConfigMap", Meta: Meta{Namespace: namespace, Name: name}}
}

// ConfigMap reads a ConfigMap. It returns nil if the ConfigMap does not exist.
func (c *Client) ConfigMap(ctx context.Context, path string) (stored *ConfigMap, err error) {
	if err := c.Get(ctx, path, &stored); err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	return stored, nil
}

// An Object is a ConfigMap, a Secret, a role, a binding, or the metadata of a Node.
type Object struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Metadata   metav1.ObjectMeta `json:"metadata"`
	Type       string            `json:"type,omitempty"`
	// Data holds base64 in a Secret.
	Data     map[string]string `json:"data,omitempty"`
	Rules    []Rule            `json:"rules,omitempty"`
	RoleRef  Reference         `json:"roleRef,omitzero"`
	Subjects []Reference       `json:"subjects,omitempty"`
}

// A Rule is one permission of a role.
type Rule struct {
	APIGroups     []string `json:"apiGroups"`
	Resources     []string `json:"resources"`
	ResourceNames []string `json:"resourceNames,omitempty"`
	Verbs         []string `json:"verbs"`
}

// A Reference names a role, a user or a group.
type Reference struct {
	APIGroup string `json:"apiGroup"`
	Kind     string `json:"kind"`
	Name     string `json:"name"`
}

// Refer returns a reference to a role, a user or a group.
func Refer(kind, name string) Reference {
	return Reference{APIGroup: path.Dir(RBAC), Kind: kind, Name: name}
}

// Resource returns the name of the object's collection.
func (o Object) Resource() string { return strings.ToLower(o.Kind) + "s" }

// Path returns the object's address on the API server.
func (o Object) Path() string {
	folder := "/apis/" + o.APIVersion
	if o.APIVersion == "v1" {
		folder = "/api/v1"
	}
	if o.Metadata.Namespace != "" {
		folder += "/namespaces/" + o.Metadata.Namespace
	}
	return folder + "/" + o.Resource() + "/" + o.Metadata.Name
}

// ApplyObject makes a server-side apply as waybill-node, and reads the result into out.
func (c *Client) ApplyObject(ctx context.Context, object Object, out any) error {
	return c.Apply(ctx, object.Path(), "waybill-node", object, out)
}

// ClusterRoleBinding returns the object that gives a cluster role to a group.
func ClusterRoleBinding(name, role, group string) Object {
	return Object{
		APIVersion: RBAC, Kind: "ClusterRoleBinding", Metadata: metav1.ObjectMeta{Name: name},
		RoleRef: Refer("ClusterRole", role), Subjects: []Reference{Refer("Group", group)},
	}
}

// ReadableBy returns a ConfigMap or a Secret, with a role and a binding that let one subject read it. They have the same owners.
func ReadableBy(object Object, role string, reader Reference) []Object {
	metadata := object.Metadata
	metadata.Name = role
	rule := Rule{
		APIGroups: []string{""}, Resources: []string{object.Resource()},
		ResourceNames: []string{object.Metadata.Name}, Verbs: []string{"get"},
	}
	return []Object{
		object,
		{APIVersion: RBAC, Kind: "Role", Metadata: metadata, Rules: []Rule{rule}},
		{APIVersion: RBAC, Kind: "RoleBinding", Metadata: metadata, RoleRef: Refer("Role", role), Subjects: []Reference{reader}},
	}
}

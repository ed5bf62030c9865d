package kube

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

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

// An Object has metadata.
type Object interface{ Metadata() *Meta }

// Metadata implements Object for every type that embeds Meta.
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

// A Node holds the fields of a Kubernetes Node that a rollout reads.
type Node struct {
	Meta `json:"metadata"`
	Spec struct {
		Unschedulable bool `json:"unschedulable"`
	} `json:"spec"`
	Status struct {
		Conditions []Condition `json:"conditions"`
	} `json:"status"`
}

// A Condition is one aspect of a Node's health.
type Condition struct {
	Type   string `json:"type"`
	Status string `json:"status"`
}

// Down reports whether the node has a Ready condition that is not true.
func (n *Node) Down() bool {
	return slices.ContainsFunc(n.Status.Conditions, func(c Condition) bool { return c.Type == "Ready" && c.Status != "True" })
}

// A NodePatch is a merge patch that applies only to one resource version of a Node. A nil label or annotation is removed.
type NodePatch struct {
	Metadata struct {
		ResourceVersion string             `json:"resourceVersion"`
		Labels          map[string]*string `json:"labels,omitempty"`
		Annotations     map[string]*string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec struct {
		Unschedulable *bool `json:"unschedulable,omitempty"`
	} `json:"spec"`
}

// NewNodePatch returns a patch that changes nothing yet.
func NewNodePatch(node *Node) *NodePatch {
	patch := &NodePatch{}
	patch.Metadata.ResourceVersion = node.ResourceVersion
	patch.Metadata.Labels, patch.Metadata.Annotations = map[string]*string{}, map[string]*string{}
	return patch
}

// Empty reports whether the patch changes nothing.
func (p *NodePatch) Empty() bool {
	return len(p.Metadata.Labels)+len(p.Metadata.Annotations) == 0 && p.Spec.Unschedulable == nil
}

// Record creates an Event for a node. eventType is "Normal" or "Warning".
func (c *Client) Record(ctx context.Context, node *Node, eventType, reason, message string) error {
	now := time.Now().UTC().Truncate(time.Second)
	return c.Create(ctx, "namespaces/default/events", map[string]any{
		"metadata":       Meta{GenerateName: "waybill-"},
		"involvedObject": map[string]string{"apiVersion": "v1", "kind": "Node", "name": node.Name, "uid": node.UID},
		"source":         map[string]string{"component": "waybill-node", "host": node.Name},
		"type":           eventType, "reason": reason, "message": message,
		"firstTimestamp": now, "lastTimestamp": now, "count": 1,
	})
}

// Heartbeat returns the time at which a node's kubelet last renewed its Lease, by the kubelet's clock, or "" if it never has.
func (c *Client) Heartbeat(ctx context.Context, node string) (string, error) {
	var lease struct {
		Spec struct {
			RenewTime string `json:"renewTime"`
		} `json:"spec"`
	}
	err := do(ctx, c.rest.Get().AbsPath("/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases", node), nil, &lease)
	if apierrors.IsNotFound(err) {
		return "", nil
	}
	return lease.Spec.RenewTime, err
}

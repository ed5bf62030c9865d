package kube

import (
	"context"
	"slices"
	"time"
)

// Meta is an object's metadata.
type Meta struct {
	Name              string            `json:"name,omitempty"`
	GenerateName      string            `json:"generateName,omitempty"`
	Namespace         string            `json:"namespace,omitempty"`
	UID               string            `json:"uid,omitempty"`
	ResourceVersion   string            `json:"resourceVersion,omitempty"`
	Labels            map[string]string `json:"labels,omitempty"`
	Annotations       map[string]string `json:"annotations,omitempty"`
	DeletionTimestamp string            `json:"deletionTimestamp,omitempty"`
	OwnerReferences   []reference       `json:"ownerReferences,omitempty"`
}

type reference struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	UID        string `json:"uid"`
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

// An Event is a Kubernetes Event about a node.
type Event struct {
	// Type is "Normal" or "Warning".
	Type    string `json:"type"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// Record creates an Event for a node.
func (c *Client) Record(ctx context.Context, node *Node, event Event) error {
	now := time.Now().UTC().Truncate(time.Second)
	return c.Create(ctx, "namespaces/default/events", struct {
		Event
		Meta           Meta              `json:"metadata"`
		InvolvedObject reference         `json:"involvedObject"`
		Source         map[string]string `json:"source"`
		FirstTimestamp time.Time         `json:"firstTimestamp"`
		LastTimestamp  time.Time         `json:"lastTimestamp"`
		Count          int               `json:"count"`
	}{
		Event: event, Meta: Meta{GenerateName: "waybill-"},
		InvolvedObject: reference{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID},
		Source:         map[string]string{"component": "waybill-node", "host": node.Name},
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	})
}

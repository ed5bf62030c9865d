package kube

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// controlPlaneLabel marks a Node of the control plane. A kubelet is not allowed to set it.
const controlPlaneLabel = "node-role.kubernetes.io/control-plane"

// A Node holds the fields of a Kubernetes Node that Waybill reads.
type Node struct {
	Meta `json:"metadata"`
	Spec struct {
		Unschedulable bool `json:"unschedulable"`
	} `json:"spec"`
	Status struct {
		Addresses  []Address   `json:"addresses"`
		Conditions []Condition `json:"conditions"`
		NodeInfo   struct {
			BootID string `json:"bootID"`
		} `json:"nodeInfo"`
	} `json:"status"`
}

// An Address is one of a Node's addresses or host names.
type Address struct {
	Type    string `json:"type"`
	Address string `json:"address"`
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

// Reporting reports whether the node's kubelet is in touch with the cluster, whether it is ready or not.
func (n *Node) Reporting() bool {
	return slices.ContainsFunc(n.Status.Conditions, func(c Condition) bool { return c.Type == "Ready" && c.Status != "Unknown" })
}

// Address returns the node's first internal address, or "".
func (n *Node) Address() string {
	for _, a := range n.Status.Addresses {
		if a.Type == "InternalIP" {
			return a.Address
		}
	}
	return ""
}

// NodePath returns the address of a Node on the API server.
func NodePath(name string) string { return "nodes/" + name }

// ControlPlaneNodes lists the nodes that MarkControlPlane or kubeadm has marked.
func (c *Client) ControlPlaneNodes(ctx context.Context) ([]Node, error) {
	nodes, _, err := List[Node](ctx, c, Query{Path: "nodes", Labels: controlPlaneLabel})
	return nodes, err
}

// MarkControlPlane gives a Node the labels that kubeadm gives a control-plane node. It fails if the kubelet has not registered the Node.
func (c *Client) MarkControlPlane(ctx context.Context, name string) error {
	var node Node
	if err := c.Get(ctx, NodePath(name), &node); err != nil {
		return err
	}
	labels := map[string]string{controlPlaneLabel: "", "node.kubernetes.io/exclude-from-external-load-balancers": ""}
	metadata := metav1.ObjectMeta{Name: name, UID: types.UID(node.UID), Labels: labels}
	return c.ApplyObject(ctx, Object{APIVersion: "v1", Kind: "Node", Metadata: metadata}, nil)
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
	return c.createOnce(ctx, "namespaces/default/events", map[string]any{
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
	err := c.Get(ctx, "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/"+node, &lease)
	if apierrors.IsNotFound(err) {
		return "", nil
	}
	return lease.Spec.RenewTime, err
}

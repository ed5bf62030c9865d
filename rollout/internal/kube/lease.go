package kube

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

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

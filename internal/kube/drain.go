package kube

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ErrDrainTimeout means that pods were still on the node when the time was up.
var ErrDrainTimeout = errors.New("the drain did not finish")

type pod struct {
	Meta   `json:"metadata"`
	Status struct {
		Phase string `json:"phase"`
	} `json:"status"`
}

// stays reports whether a drain skips the pod, as it does a static pod, a DaemonSet's pod and a pod that has ended.
func (p pod) stays() bool {
	_, static := p.Annotations["kubernetes.io/config.mirror"]
	return static || p.Status.Phase == "Succeeded" || p.Status.Phase == "Failed" ||
		slices.ContainsFunc(p.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Kind == "DaemonSet" })
}

func (c *Client) podsToEvict(ctx context.Context, node string) ([]pod, error) {
	pods, _, err := List[pod](ctx, c, Query{Path: "pods", Fields: "spec.nodeName=" + node})
	return slices.DeleteFunc(pods, pod.stays), err
}

// Workloads lists the pods of a node that a drain would evict, as NAMESPACE/NAME.
func (c *Client) Workloads(ctx context.Context, node string) (names []string, err error) {
	pods, err := c.podsToEvict(ctx, node)
	for _, p := range pods {
		names = append(names, p.Namespace+"/"+p.Name)
	}
	return names, err
}

// Drain evicts the pods of a cordoned node, and waits until they are gone.
func (c *Client) Drain(ctx context.Context, node string, limit time.Duration) error {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	d := drain{client: c, node: node}
	if Retry(limited, Backoff(500*time.Millisecond, 5*time.Second), func() (bool, error) { return d.round(limited), nil }) == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fmt.Errorf("%w in %s: %s", ErrDrainTimeout, limit, d.describeRemaining())
}

type drain struct {
	client *Client
	node   string
	// left maps the UID of each remaining pod to the reason why it remains. Pods that appear after the first round are ignored: they
	// tolerate the cordon, and would come back after every eviction.
	left    map[string]string
	listErr error
}

// round evicts the remaining pods, and reports whether there were none.
func (d *drain) round(ctx context.Context) bool {
	pods, err := d.client.podsToEvict(ctx, d.node)
	d.listErr = err
	if err != nil {
		return false
	}
	left := map[string]string{}
	for _, p := range pods {
		earlier, known := d.left[p.UID]
		if d.left != nil && !known {
			continue
		}
		name := p.Namespace + "/" + p.Name
		left[p.UID] = name + " is still stopping"
		if p.DeletionTimestamp != "" {
			continue
		}
		err := d.evict(ctx, p)
		if ctx.Err() != nil && known {
			left[p.UID] = earlier
		} else if err != nil && !apierrors.IsNotFound(err) {
			left[p.UID] = fmt.Sprintf("%s: %v", name, err)
		}
	}
	d.left = left
	return len(left) == 0
}

func (d *drain) evict(ctx context.Context, p pod) error {
	// A refused eviction has a Retry-After header, but the caller needs the reason at once.
	return d.client.createOnce(ctx, "namespaces/"+p.Namespace+"/pods/"+p.Name+"/eviction", map[string]any{
		"apiVersion": "policy/v1", "kind": "Eviction", "metadata": Meta{Namespace: p.Namespace, Name: p.Name},
		// A StatefulSet may have created a pod of the same name on another node by now.
		"deleteOptions": metav1.NewPreconditionDeleteOptions(p.UID),
	})
}

func (d *drain) describeRemaining() string {
	const shown = 3
	reasons := slices.Sorted(maps.Values(d.left))
	switch {
	case len(reasons) == 0:
		return fmt.Sprintf("listing the pods: %v", d.listErr)
	case len(reasons) > shown:
		reasons = append(reasons[:shown], fmt.Sprintf("and %d more", len(reasons)-shown))
	}
	return strings.Join(reasons, "; ")
}

// Package health waits until objects on a cluster are ready.
package health

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/waybill-dev/waybill/cluster/internal/live"
	"github.com/waybill-dev/waybill/cluster/internal/plan"
)

const (
	firstDelay = 100 * time.Millisecond
	maxDelay   = 2 * time.Second
	// quietTime is how long a wait lasts before it is reported.
	quietTime = 2 * time.Second
)

// A Waiter waits for objects.
type Waiter struct {
	Reader live.Reader
	// Tasks holds the objects that are watched. The others are polled.
	Tasks map[plan.ID]*Task
	// Waiting is called for each new reason why an object is not ready.
	Waiting func(id plan.ID, reason string)
}

// Wait returns when every object has been seen ready.
func (w Waiter) Wait(ctx context.Context, objects []*unstructured.Unstructured) error {
	reasons, reported := map[plan.ID]string{}, map[plan.ID]string{}
	start := time.Now()
	backoff := wait.Backoff{Duration: firstDelay, Factor: 2, Cap: maxDelay, Steps: math.MaxInt}
	for {
		var err error
		objects, err = w.poll(ctx, objects, reasons)
		if err != nil || len(objects) == 0 {
			return err
		}
		for _, o := range objects {
			if id := plan.IDOf(o); time.Since(start) >= quietTime && reported[id] != reasons[id] {
				reported[id] = reasons[id]
				w.Waiting(id, reasons[id])
			}
		}
		// The wait package's own loops cannot be woken early, and the next hook should start as soon as one ends.
		select {
		case <-ctx.Done():
			return notReady(ctx, objects, reasons)
		case <-w.Tasks[plan.IDOf(objects[0])].done():
		case <-time.After(backoff.Step()):
		}
	}
}

// poll returns the objects that are not ready, and writes the reasons into reasons.
func (w Waiter) poll(
	ctx context.Context, objects []*unstructured.Unstructured, reasons map[plan.ID]string,
) ([]*unstructured.Unstructured, error) {
	polled := slices.DeleteFunc(slices.Clone(objects), func(o *unstructured.Unstructured) bool { return w.Tasks[plan.IDOf(o)] != nil })
	found, unread := w.Reader.GetAll(ctx, polled)
	var left []*unstructured.Unstructured
	for _, o := range objects {
		var (
			id     = plan.IDOf(o)
			reason string
			err    error
		)
		switch {
		case w.Tasks[id] != nil:
			reason, err = w.Tasks[id].state()
		case unread != nil:
			reason = unread.Error() // the error may be transient
		default:
			reason, err = check(found[id])
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", id, err)
		}
		if reason != "" {
			left = append(left, o)
		}
		if ctx.Err() == nil {
			reasons[id] = reason
		}
	}
	return left, nil
}

func notReady(ctx context.Context, objects []*unstructured.Unstructured, reasons map[plan.ID]string) error {
	var list strings.Builder
	for _, o := range objects {
		if id := plan.IDOf(o); reasons[id] != "" {
			fmt.Fprintf(&list, "\n  %s is not ready: %s", id, reasons[id])
		}
	}
	return fmt.Errorf("%w%s", context.Cause(ctx), &list)
}

// check returns why a live object is not ready, or "" if it is. o may be nil. An error means that it will never be ready.
func check(o *unstructured.Unstructured) (string, error) {
	if o == nil {
		return "it does not exist", nil
	}
	id := plan.IDOf(o)
	phase, _, _ := unstructured.NestedString(o.Object, "status", "phase")
	switch {
	case o.GetDeletionTimestamp() != nil:
		return "", errors.New("it is being deleted")
	case id.IsClaim():
		return "", nil // a claim may be bound only when a pod uses it, and the wait covers that pod
	case id.IsPod() && phase == "Failed":
		return "", errors.New("it has failed; read its logs, and delete it to run it again")
	}
	result, err := status.Compute(o)
	if err != nil || result.Status == status.CurrentStatus {
		return "", err
	}
	// Keep waiting even for a Deployment that is past its progress deadline. It may recover, for example when the network comes up.
	return result.Status.String() + ", " + result.Message, nil
}

// HasNode reports whether any of the nodes could run a pod, once the node is ready.
func HasNode(pod *corev1.PodSpec, nodes []corev1.Node) bool {
	affinity := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: *pod})
	return slices.ContainsFunc(nodes, func(node corev1.Node) bool {
		matches, err := affinity.Match(&node)
		return (matches || err != nil) &&
			!slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return excludes(taint, pod) })
	})
}

func excludes(taint corev1.Taint, pod *corev1.PodSpec) bool {
	// These taints go away by themselves, once the network and the cloud controller are running.
	temporary := strings.HasPrefix(taint.Key, "node.kubernetes.io/") || taint.Key == "node.cloudprovider.kubernetes.io/uninitialized"
	return !temporary && taint.Effect != corev1.TaintEffectPreferNoSchedule &&
		!slices.ContainsFunc(pod.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Logger{}, &taint, true) })
}

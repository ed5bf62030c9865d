// Package health waits until objects on a cluster are ready.
package health

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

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

// ErrFailed is wrapped by the error for a Job or a Pod that has failed.
var ErrFailed = errors.New("it has failed")

// A Task is a Job or a Pod that is watched until it ends. Polling would miss the result of one that is deleted when it finishes.
type Task struct {
	client client.WithWatch
	object *unstructured.Unstructured
	// version is the resource version up to which every change has been seen.
	version string
	ended   chan struct{}

	mu     sync.Mutex
	reason string
	err    error
}

// Follow watches a live Job or Pod, starting from the state o, until it ends or ctx is done.
func Follow(ctx context.Context, c client.WithWatch, o *unstructured.Unstructured) *Task {
	t := &Task{client: c, object: o, version: o.GetResourceVersion(), ended: make(chan struct{})}
	if !t.update(o, false) {
		go t.run(ctx)
	}
	return t
}

// done returns a channel that is closed when the task ends. It returns nil if t is nil.
func (t *Task) done() <-chan struct{} {
	if t == nil {
		return nil
	}
	return t.ended
}

// state returns why the task has not succeeded yet, or "" if it has. An error means that it never will.
func (t *Task) state() (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.reason, t.err
}

// set records a state, and reports whether it is final.
func (t *Task) set(reason string, err error) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reason, t.err = reason, err
	if reason != "" {
		return false
	}
	close(t.ended)
	return true
}

func (t *Task) update(o *unstructured.Unstructured, deleted bool) bool {
	reason, err := Outcome(o)
	if o.GetUID() != t.object.GetUID() || (deleted && reason != "") {
		return t.set("", errors.New("it was deleted before it was seen to succeed; apply again to run it again"))
	}
	return t.set(reason, err)
}

func (t *Task) run(ctx context.Context) {
	// The only error is that ctx is done, which the Waiter reports.
	_ = wait.PollUntilContextCancel(ctx, firstDelay, true, func(ctx context.Context) (bool, error) {
		ended, err := t.watch(ctx)
		if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
			ended, err = t.list(ctx)
		}
		if apierrors.IsForbidden(err) {
			ended = t.set("", err)
		}
		return ended, nil
	})
}

func (t *Task) selection() (*unstructured.UnstructuredList, []client.ListOption) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(t.object.GroupVersionKind().GroupVersion().WithKind(t.object.GetKind() + "List"))
	byName := client.MatchingFields{"metadata.name": t.object.GetName()}
	return list, []client.ListOption{client.InNamespace(t.object.GetNamespace()), byName}
}

func (t *Task) watch(ctx context.Context) (bool, error) {
	list, options := t.selection()
	from := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: t.version, AllowWatchBookmarks: true}}
	watcher, err := t.client.Watch(ctx, list, append(options, from)...)
	if err != nil {
		return false, err
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		o, ok := event.Object.(*unstructured.Unstructured)
		if event.Type == watch.Error || !ok {
			return false, apierrors.FromObject(event.Object)
		}
		t.version = o.GetResourceVersion()
		if event.Type != watch.Bookmark && t.update(o, event.Type == watch.Deleted) {
			return true, nil
		}
	}
	return false, nil
}

// list catches up when the server no longer has the changes since t.version.
func (t *Task) list(ctx context.Context) (bool, error) {
	list, options := t.selection()
	if err := t.client.List(ctx, list, options...); err != nil {
		return false, err
	}
	t.version = list.GetResourceVersion()
	if len(list.Items) == 0 {
		return t.update(t.object, true), nil
	}
	return t.update(&list.Items[0], false), nil
}

// Outcome returns why a live Job or Pod has not succeeded yet, or "" if it has. An error means that it never will.
func Outcome(o *unstructured.Unstructured) (string, error) {
	if plan.IDOf(o).IsPod() {
		return podOutcome(o)
	}
	var job batchv1.Job
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &job); err != nil {
		return "", err
	}
	complete := job.Status.CompletionTime != nil
	for _, condition := range job.Status.Conditions {
		if condition.Type == batchv1.JobFailed && condition.Status == corev1.ConditionTrue {
			return "", failure(condition.Reason, condition.Message)
		}
		complete = complete || (condition.Type == batchv1.JobComplete && condition.Status == corev1.ConditionTrue)
	}
	if complete {
		return "", nil
	}
	return fmt.Sprintf("it has not finished (pods: %d active, %d failed)", job.Status.Active, job.Status.Failed), nil
}

func podOutcome(o *unstructured.Unstructured) (string, error) {
	var pod corev1.Pod
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &pod); err != nil {
		return "", err
	}
	switch pod.Status.Phase {
	case corev1.PodSucceeded:
		return "", nil
	case corev1.PodFailed:
		return "", failure(pod.Status.Reason, pod.Status.Message)
	default:
		return fmt.Sprintf("it has not finished (phase: %s)", pod.Status.Phase), nil
	}
}

func failure(reason, message string) error {
	if cause := strings.Trim(reason+": "+message, ": "); cause != "" {
		return fmt.Errorf("%w (%s)", ErrFailed, cause)
	}
	return ErrFailed
}

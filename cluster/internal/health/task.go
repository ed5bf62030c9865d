package health

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/waybill-dev/waybill/cluster/internal/plan"
)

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

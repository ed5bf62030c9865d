package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/waybill-dev/waybill/cluster/internal/health"
	"github.com/waybill-dev/waybill/cluster/internal/plan"
)

// noWaitDeletionTimeout is how long an apply with NoWait still waits for an object that someone else is deleting.
const noWaitDeletionTimeout = 10 * time.Second

func (a *applier) awaitHealth(ctx context.Context, objects []*unstructured.Unstructured) error {
	if a.NoWait {
		return nil
	}
	return a.await(ctx, objects)
}

func (a *applier) doNotAwait(id plan.ID) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.skipWait[id] = true
}

// await waits until the objects are ready. It skips any that an earlier call saw ready.
func (a *applier) await(ctx context.Context, objects []*unstructured.Unstructured) error {
	if a.DryRun {
		return nil
	}
	a.mu.Lock()
	awaited, tasks := selectObjects(objects, func(id plan.ID) bool { return !a.skipWait[id] }), maps.Clone(a.tasks)
	a.mu.Unlock()
	if err := a.waiter(tasks).Wait(ctx, awaited); err != nil {
		return err
	}
	for _, o := range awaited {
		a.doNotAwait(plan.IDOf(o))
	}
	return nil
}

func (a *applier) waiter(tasks map[plan.ID]*health.Task) health.Waiter {
	waiting := func(id plan.ID, reason string) { a.waitingf("%s: %s", id, reason) }
	return health.Waiter{Reader: a.reader, Tasks: tasks, Waiting: waiting}
}

// prepareWait starts to watch a Job that was just applied, and excludes from the wait any object that has no status.
func (a *applier) prepareWait(ctx context.Context, id plan.ID, stored *unstructured.Unstructured) {
	if a.DryRun {
		return
	}
	suspended, _, _ := unstructured.NestedBool(stored.Object, "spec", "suspend")
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case isTask(id) && !a.NoWait && hasFailed(stored):
		// A failed Job or Pod must be reported, even if it could not start now.
		delete(a.skipWait, id)
		if id.IsJob() {
			a.tasks[id] = health.Follow(ctx, a.watcher, stored)
		}
	case id.IsJob() && suspended, stored.Object["status"] == nil && stored.GetGeneration() == 0:
		a.skipWait[id] = true
	case id.IsJob() && !a.NoWait && !a.skipWait[id]:
		a.tasks[id] = health.Follow(ctx, a.watcher, stored)
	}
}

func hasFailed(task *unstructured.Unstructured) bool {
	_, err := health.Outcome(task)
	return errors.Is(err, health.ErrFailed)
}

// awaitDeletion waits until an object that is being deleted is gone.
func (a *applier) awaitDeletion(ctx context.Context, o *unstructured.Unstructured, limit time.Duration) error {
	began, id := time.Now(), plan.IDOf(o)
	return wait.PollUntilContextCancel(ctx, 2*firstDelay, true, func(ctx context.Context) (bool, error) {
		present, err := a.reader.Get(ctx, o)
		waited := time.Since(began)
		switch {
		case err != nil:
			return false, err
		case present == nil || present.GetUID() != o.GetUID():
			return true, nil
		case waited > limit:
			return false, fmt.Errorf("%s is still being deleted (finalizers: %q); apply again when it is gone", id, present.GetFinalizers())
		case waited > time.Second:
			a.waitingf("%s: it is being deleted, and will then be created again", id)
		}
		return false, nil
	})
}

const (
	// firstContactTimeout is short, because a server that has never answered is usually the wrong one.
	firstContactTimeout = 20 * time.Second
	// retryTimeout is long enough for an API server to restart, or a webhook to start.
	retryTimeout = 2 * time.Minute

	firstDelay = 100 * time.Millisecond
	maxDelay   = 3 * time.Second
	// quietFailures is how many failures in a row are not worth a note.
	quietFailures = 4
)

func (a *applier) retry(ctx context.Context, try func(context.Context) error) error {
	return a.retryFor(ctx, retryTimeout, try)
}

// retryValue is like retry, for a function that also returns a value.
func retryValue[T any](ctx context.Context, a *applier, try func(context.Context) (T, error)) (value T, err error) {
	err = a.retry(ctx, func(ctx context.Context) (err error) {
		value, err = try(ctx)
		return err
	})
	return value, err
}

// retryFor calls try until it succeeds, returns an error that is not transient, or the limit has passed.
func (a *applier) retryFor(ctx context.Context, limit time.Duration, try func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	backoff := wait.Backoff{Duration: firstDelay, Factor: 2, Cap: maxDelay, Steps: math.MaxInt}
	for failures := 1; ; failures++ {
		err := try(ctx)
		if err == nil || (ctx.Err() == nil && !isTransient(err)) {
			return err
		}
		if ctx.Err() == nil && failures > quietFailures {
			a.notef("trying again: %v", err)
		}
		select {
		case <-limited.Done():
		case <-time.After(backoff.Step()):
		}
		if ctx.Err() != nil {
			return fmt.Errorf("%w: %w", context.Cause(ctx), err)
		}
		if limited.Err() != nil {
			return err
		}
	}
}

// isTransient reports whether a request that failed with err may succeed if it is sent again.
func isTransient(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		code := status.Status().Code
		// The server also answers 500 for an object that does not fit its schema, but then gives no reason.
		return code == 409 || code == 429 || code > 500 || (code == 500 && status.Status().Reason != "")
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op != "remote error" { // a remote error is a TLS alert
		return true
	}
	// An operator may install its own CRDs some time after it starts.
	return meta.IsNoMatchError(err) || utilnet.IsProbableEOF(err) || utilnet.IsTimeout(err) || utilnet.IsHTTP2ConnectionLost(err)
}

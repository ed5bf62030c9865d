package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/waybill-dev/waybill/cluster/internal/health"
	"github.com/waybill-dev/waybill/cluster/internal/live"
	"github.com/waybill-dev/waybill/cluster/internal/plan"
	"github.com/waybill-dev/waybill/problem"
)

// A hookRun runs one component's hooks for one event, as Helm does.
type hookRun struct {
	*applier
	step  *plan.Step
	event string
}

func isTask(id plan.ID) bool { return id.IsJob() || id.IsPod() }

// run runs the hooks one after the other. It follows their delete policies only at the end, because a later hook may use an earlier one.
func (r hookRun) run(ctx context.Context, hooks []*unstructured.Unstructured) error {
	first, started, err := r.findInterrupted(ctx, hooks)
	if err != nil {
		return err
	}
	for i := first; i < len(hooks); i++ {
		err := r.runHook(ctx, hooks[i], started)
		if errors.Is(err, health.ErrFailed) {
			err = errors.Join(err, r.cleanUp(ctx, hooks[i:i+1], plan.OnFailure), r.cleanUp(ctx, hooks[:i], plan.OnSuccess))
		}
		if err != nil {
			return fmt.Errorf("the %s hook %w", r.event, err)
		}
		started = nil
		r.emit(Change{Component: r.step.Name, Object: plan.IDOf(hooks[i]).String(), Action: actionRan, Reason: r.event + " hook"})
	}
	backward := slices.Clone(hooks)
	slices.Reverse(backward)
	return r.cleanUp(ctx, backward, plan.OnSuccess)
}

// findInterrupted returns the index and the live object of the hook that an interrupted apply was waiting for, so that a migration is
// neither killed nor repeated. If there is none, or it has failed, the index is 0 and all hooks run again.
func (r hookRun) findInterrupted(ctx context.Context, hooks []*unstructured.Unstructured) (int, *unstructured.Unstructured, error) {
	running := r.progress.component(r.step.Name).Running
	if running == "" {
		return 0, nil, nil
	}
	tasks := selectObjects(hooks, isTask)
	found, err := retryValue(ctx, r.applier, func(ctx context.Context) (live.Objects, error) { return r.reader.GetAll(ctx, tasks) })
	for i, hook := range hooks {
		stored := found[plan.IDOf(hook)]
		if stored == nil || stored.GetDeletionTimestamp() != nil || live.Identity(hook, stored) != running {
			continue
		}
		if _, failure := health.Outcome(stored); failure == nil {
			return i, stored, nil
		}
	}
	return 0, nil, err
}

// runHook creates a hook's object, unless it has started already, and waits for it.
func (r hookRun) runHook(ctx context.Context, hook, started *unstructured.Unstructured) error {
	id := plan.IDOf(hook)
	if started == nil {
		err := r.retry(ctx, func(ctx context.Context) (err error) {
			started, err = r.create(ctx, hook)
			return err
		})
		if err != nil {
			return fmt.Errorf("%s: %w", id, err)
		}
	}
	tasks := map[plan.ID]*health.Task{}
	switch {
	case r.DryRun || (!isTask(id) && !id.IsCRD()):
		return nil
	case isTask(id):
		tasks[id] = health.Follow(ctx, r.watcher, started)
		state := r.progress.component(r.step.Name)
		state.Running = live.Identity(hook, started)
		if err := r.advance(ctx, r.step, state); err != nil {
			return fmt.Errorf("%s: %w", id, err)
		}
	}
	err := r.waiter(tasks).Wait(ctx, []*unstructured.Unstructured{hook})
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%s is unfinished, and the next apply waits for it again: %w", id, err)
	}
	return err
}

// create puts a hook's object on the cluster. A Job or a Pod is always recreated, or it would not run. Any other object is updated in
// place if its delete policy says so, or if deleting it would lose data.
func (r hookRun) create(ctx context.Context, hook *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	id := plan.IDOf(hook)
	stored, err := r.reader.Get(ctx, hook)
	if err != nil {
		return nil, err
	}
	if stored == nil || (!isTask(id) && !plan.HasPolicy(hook, plan.BeforeCreation)) {
		return r.converge(ctx, hook, stored)
	}
	if err := r.checkStillOurs(id, stored); err != nil {
		return nil, err
	}
	err = r.remove(ctx, stored, live.NewDataFinder(r.client))
	switch {
	case err == nil:
		return r.recreate(ctx, hook, stored, r.Timeout)
	case !isDataLoss(err):
		return nil, err
	case isTask(id):
		return nil, problem.Refusedf("it has to be replaced, but %w", err)
	}
	return r.converge(ctx, hook, stored)
}

// cleanUp deletes the hooks that have the given delete policy, and waits until they are gone.
func (r hookRun) cleanUp(ctx context.Context, hooks []*unstructured.Unstructured, policy plan.DeletePolicy) error {
	for _, hook := range hooks {
		id := plan.IDOf(hook)
		if r.DryRun || id.IsCRD() || !plan.HasPolicy(hook, policy) {
			continue
		}
		err := r.retry(ctx, func(ctx context.Context) error {
			stored, err := r.reader.Get(ctx, hook)
			if err != nil || stored == nil {
				return err
			}
			err = r.remove(ctx, stored, live.NewDataFinder(r.client))
			if isDataLoss(err) {
				r.emit(Change{
					Component: r.step.Name, Object: id.String(), Action: actionKept,
					Reason: "its hook's delete policy is not followed, because " + err.Error(), Hints: problem.Hints(err),
				})
				return nil
			}
			if err != nil {
				return err
			}
			return r.awaitDeletion(ctx, stored, r.Timeout)
		})
		if err != nil {
			return fmt.Errorf("deleting the hook %s: %w", id, err)
		}
	}
	return nil
}

package cluster

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/pkg/ssa/utils"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/waybill-dev/waybill/cluster/internal/live"
	"github.com/waybill-dev/waybill/cluster/internal/plan"
	"github.com/waybill-dev/waybill/problem"
)

const (
	// parallelism is how many objects of one kind a component writes at once.
	parallelism = 16
	// snapshotLifetime is how long the snapshot is trusted, as long as the apply has written nothing.
	snapshotLifetime = 5 * time.Second
)

// inParallel calls do for each item, and starts no further call after one has failed.
func inParallel[T any](items []T, do func(int, T) error) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(parallelism)
	for i, item := range items {
		group.Go(func() error {
			if failed.Err() != nil {
				return nil //nolint:nilerr // the group has the first error
			}
			return do(i, item)
		})
	}
	return group.Wait()
}

// changeByKind calls change for each item, in parallel for consecutive items of one kind. It emits the changes in the items' order.
func changeByKind[T any](a *applier, items []T, id func(T) plan.ID, change func(T) (Change, error)) error {
	for start, end := 0, 0; start < len(items); start = end {
		for end < len(items) && id(items[end]).GroupKind() == id(items[start]).GroupKind() {
			end++
		}
		changes := make([]Change, end-start)
		err := inParallel(items[start:end], func(i int, item T) (err error) {
			changes[i], err = change(item)
			return err
		})
		for _, change := range slices.DeleteFunc(changes, func(c Change) bool { return c.Action == "" }) {
			a.emit(change)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// applyObjects applies a step's selected objects, one kind at a time.
func (a *applier) applyObjects(ctx context.Context, step *plan.Step, selected func(plan.ID) bool) error {
	objects := selectObjects(step.Objects, selected)
	stored, err := a.currentState(ctx, objects)
	if err != nil {
		return err
	}
	return changeByKind(a, objects, plan.IDOf, func(o *unstructured.Unstructured) (Change, error) {
		return a.applyObject(ctx, step, o, stored[plan.IDOf(o)])
	})
}

// currentState returns the live objects. If the snapshot may be out of date, it reads those that existed again.
func (a *applier) currentState(ctx context.Context, objects []*unstructured.Unstructured) (live.Objects, error) {
	unread := slices.ContainsFunc(objects, func(o *unstructured.Unstructured) bool {
		_, unread := a.unreadKinds.Load(plan.IDOf(o).GroupKind())
		return unread
	})
	if !unread && !a.written.Load() && time.Since(a.snapshotTime) < snapshotLifetime {
		return a.snapshot, nil
	}
	existed := selectObjects(objects, func(id plan.ID) bool { return a.mayExist(id) || a.isHook(id) })
	return retryValue(ctx, a, func(ctx context.Context) (live.Objects, error) { return a.reader.GetAll(ctx, existed) })
}

// applyObject applies one manifest. stored is its live object, or nil.
func (a *applier) applyObject(ctx context.Context, step *plan.Step, o, stored *unstructured.Unstructured) (Change, error) {
	id := plan.IDOf(o)
	change := Change{Component: step.Name, Object: id.String(), Action: actionSkipped}
	if a.owners.isShared(id) {
		change.Reason = a.owners.shared[id].String() + " owns it"
	}
	if a.owners.isShared(id) || isSkipped(o, stored) {
		a.doNotAwait(id)
		return change, nil
	}
	retried := false
	result, err := retryValue(ctx, a, func(ctx context.Context) (*unstructured.Unstructured, error) {
		if !retried {
			retried = true
			return a.converge(ctx, o, stored)
		}
		current, err := a.reader.Get(ctx, o)
		if err != nil {
			return nil, err
		}
		return a.converge(ctx, o, current)
	})
	if err != nil {
		return Change{}, fmt.Errorf("%s: %w", id, err)
	}
	from, adopted := a.owners.adopted[id]
	switch {
	case stored == nil || result.GetUID() != stored.GetUID():
		change.Action = actionCreated
	case adopted:
		change.Action, change.Reason = actionConfigured, "adopted from "+from.String()
	case result == stored || live.Equal(result, stored):
		change.Action = actionUnchanged
	default:
		change.Action = actionConfigured
	}
	a.prepareWait(ctx, id, result)
	return change, nil
}

// converge makes the live object match its manifest, and returns it. A dry run returns what the object would be.
func (a *applier) converge(ctx context.Context, o, stored *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	id := plan.IDOf(o)
	if err := errors.Join(a.checkStillOurs(id, stored), a.checkNotTerminating(id, stored)); err != nil {
		return nil, err
	}
	if stored != nil && stored.GetDeletionTimestamp() != nil {
		limit := retryTimeout
		if a.NoWait {
			limit = noWaitDeletionTimeout
		}
		return a.recreate(ctx, o, stored, limit)
	}
	manifest, err := a.manifestFor(ctx, o, stored)
	if err != nil {
		return nil, err
	}
	if stored != nil && a.progress.fingerprint(id) == live.Fingerprint(manifest, stored) {
		return stored, nil
	}
	if err := a.checkScaleDown(ctx, manifest, stored); err != nil {
		return nil, err
	}
	result, err := a.write(ctx, manifest, stored)
	if stored != nil && isImmutable(err) {
		return a.replace(ctx, o, stored, err)
	}
	return result, err
}

// manifestFor returns a copy of a manifest without the fields that a controller manages, such as an autoscaled replica count.
func (a *applier) manifestFor(ctx context.Context, o, stored *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	manifest := o.DeepCopy()
	a.manager.DropPlaceholders(manifest, stored)
	return manifest, a.keepAutoscaledReplicas(ctx, manifest, stored)
}

// write applies a manifest and records its fingerprint. It forces conflicts only if it has seen the live object, so that two releases
// that create the same object cannot both succeed.
func (a *applier) write(ctx context.Context, manifest, stored *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	var options []client.ApplyOption
	if stored != nil {
		options = append(options, client.ForceOwnership)
	}
	if a.DryRun {
		result, err := a.send(ctx, manifest, append(options, client.DryRunAll)...)
		if !apierrors.IsNotFound(err) && !meta.IsNoMatchError(err) {
			return result, err
		}
		// The object's namespace, kind or API version does not exist yet.
		if stored != nil {
			manifest.SetUID(stored.GetUID())
		}
		return manifest, nil
	}
	a.written.Store(true)
	result, err := a.send(ctx, manifest, options...)
	if err != nil {
		return nil, err
	}
	if result.GetDeletionTimestamp() != nil {
		return nil, apierrors.NewConflict(schema.GroupResource{}, result.GetName(), errors.New("it is being deleted"))
	}
	a.progress.setFingerprint(plan.IDOf(manifest), live.Fingerprint(manifest, result))
	return result, nil
}

func (a *applier) send(
	ctx context.Context, manifest *unstructured.Unstructured, options ...client.ApplyOption,
) (*unstructured.Unstructured, error) {
	result := manifest.DeepCopy()
	for {
		err := a.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(result), options...)
		if err == nil {
			return result, nil
		}
		if !live.DropRefusedNulls(result, err) {
			return nil, err
		}
	}
}

var immutablePattern = regexp.MustCompile(`is immutable|cannot change roleRef|may not change|updates to .* are forbidden`)

func isImmutable(err error) bool {
	return apierrors.IsInvalid(err) && immutablePattern.MatchString(err.Error())
}

// replace deletes and recreates an object whose update the server refused.
func (a *applier) replace(ctx context.Context, o, stored *unstructured.Unstructured, refusal error) (*unstructured.Unstructured, error) {
	id := plan.IDOf(o)
	force := problem.Hint{To: "delete it and create it again", Use: "Force"}
	switch {
	case id.IsNamespaceOrCRD():
		return nil, fmt.Errorf("%w; replacing it would lose data, so you can only do that by hand", refusal)
	case id.IsStorage() && !a.allows(id):
		return nil, problem.WithHints(allowDeleting(fmt.Errorf("%w; replacing it would lose data", refusal), id), force)
	case !a.Force && !utils.AnyInMetadata(o, map[string]string{fluxGroup + "force": "enabled"}):
		return nil, problem.WithHints(refusal, force)
	}
	// Check that the new object is valid before deleting the old one. The server validates it before it notices that the name is taken. A
	// Service conflicts with its own ports and addresses, which does not count.
	err := a.client.Create(ctx, o.DeepCopy(), client.DryRunAll)
	if apierrors.IsInvalid(err) && !strings.Contains(err.Error(), "already allocated") {
		return nil, fmt.Errorf("it was not deleted, because it could not be created again: %w", err)
	}
	err = a.remove(ctx, stored, live.NewDataFinder(a.client))
	if isDataLoss(err) {
		return nil, problem.Refusedf("it has to be replaced, but %w", err)
	}
	if err != nil {
		return nil, err
	}
	return a.recreateAtCount(ctx, o, stored)
}

// recreate waits until an object that is being deleted is gone, and then creates it.
func (a *applier) recreate(
	ctx context.Context, o, old *unstructured.Unstructured, limit time.Duration,
) (*unstructured.Unstructured, error) {
	manifest, err := a.manifestFor(ctx, o, nil)
	if err != nil || a.DryRun {
		return manifest, err
	}
	if err := a.awaitDeletion(ctx, old, limit); err != nil {
		return nil, err
	}
	return a.write(ctx, manifest, nil)
}

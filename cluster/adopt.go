package cluster

import (
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/waybill-dev/waybill/cluster/internal/inventory"
	"github.com/waybill-dev/waybill/cluster/internal/live"
	"github.com/waybill-dev/waybill/cluster/internal/plan"
	"github.com/waybill-dev/waybill/internal/owner"
	"github.com/waybill-dev/waybill/problem"
)

// adopt takes objects over from their owners, so that those owners cannot delete them later. It changes Helm's record before it removes
// an object's owner labels, so that the next apply can finish an interrupted adoption.
func (a *applier) adopt(ctx context.Context) error {
	byOwner := map[owner.Owner][]plan.ID{}
	for id, from := range a.owners.adopted {
		byOwner[from] = append(byOwner[from], id)
	}
	if former := a.progress.record.RenamedFrom; former != "" && byOwner[releaseOwner(former)] == nil {
		byOwner[releaseOwner(former)] = []plan.ID{}
	}
	for from, ids := range byOwner {
		if from.Syncs() {
			a.warnf("%s takes its objects back at its next sync, unless it is suspended or deleted", from)
		}
		if a.DryRun {
			continue
		}
		a.written.Store(true)
		var err error
		if from.Tool == owner.Waybill {
			err = a.leaseOf(from.Name).Hold(ctx, func(ctx context.Context) error { return a.adoptFromRelease(ctx, from.Name, ids) })
		} else {
			err = a.adoptFromTool(ctx, from, ids)
		}
		if err != nil {
			return fmt.Errorf("adopting from %s: %w", from, err)
		}
	}
	if a.progress.record.RenamedFrom == "" {
		return nil
	}
	a.progress.record.RenamedFrom = ""
	return a.save(ctx)
}

func (a *applier) adoptFromTool(ctx context.Context, from owner.Owner, ids []plan.ID) error {
	releases := map[owner.Owner]bool{}
	for _, id := range ids {
		if release := owner.HelmRelease(a.manager.OthersMetadata(a.snapshot[id])); release.Tool != "" {
			releases[release] = true
		}
	}
	for release := range releases {
		if err := a.retry(ctx, func(ctx context.Context) error { return a.detachFromHelm(ctx, release, from) }); err != nil {
			return err
		}
	}
	return a.takeObjects(ctx, ids)
}

// detachFromHelm edits a Helm release's record, so that uninstalling it deletes nothing that this release has or needs.
func (a *applier) detachFromHelm(ctx context.Context, release, from owner.Owner) error {
	needed := a.requiredObjects()
	for _, entry := range a.entries() {
		needed[entry.ID] = true
	}
	found := false
	// Flux stores the record in the namespace of its HelmRelease.
	for namespace := range map[string]bool{release.Namespace: true, from.Namespace: true} {
		if namespace == "" {
			continue
		}
		there, err := removeFromHelmRecords(ctx, a.client, namespace, release.Name, func(id plan.ID) bool {
			return needed[id] || id.IsNamespaceOrCRD()
		})
		if err != nil {
			return fmt.Errorf("changing Helm's record: %w", err)
		}
		found = found || there
	}
	if found {
		a.notef("%s no longer lists what %s has or needs, nor its delete hooks; `helm uninstall` now removes only the rest",
			release, a.bundle.Name)
	} else {
		a.warnf("found no record of %s; if Helm keeps one elsewhere, uninstalling it deletes the adopted objects", release)
	}
	return nil
}

func (a *applier) adoptFromRelease(ctx context.Context, name string, ids []plan.ID) error {
	if err := a.takeObjects(ctx, ids); err != nil {
		return err
	}
	return a.retry(ctx, func(ctx context.Context) error {
		if name == a.progress.record.RenamedFrom {
			return a.inventories.Delete(ctx, name)
		}
		other, err := a.inventories.Read(ctx, name)
		if err != nil || other.Format == 0 {
			return err
		}
		if err := canonicalize(other, live.NewKinds(a.client.RESTMapper(), a.steps)); err != nil {
			return err
		}
		other.Objects = slices.DeleteFunc(other.Objects, func(entry inventory.Entry) bool { return slices.Contains(ids, entry.ID) })
		if !slices.ContainsFunc(other.Objects, func(entry inventory.Entry) bool { return !entry.IsNamespace() }) {
			return a.inventories.Delete(ctx, name)
		}
		a.emit(problem.Notef("", "the release %s keeps its %d other objects", name, len(other.Objects)).
			WithHint(problem.Hint{To: "take them over too, if " + a.bundle.Name + " is its new name", Use: "RenamedFrom", Value: name}))
		return a.inventories.Write(ctx, other)
	})
}

func (a *applier) takeObjects(ctx context.Context, ids []plan.ID) error {
	return inParallel(ids, func(_ int, id plan.ID) error {
		if err := a.retry(ctx, func(ctx context.Context) error { return a.takeObject(ctx, id) }); err != nil {
			return fmt.Errorf("%s: %w", id, err)
		}
		return nil
	})
}

func (a *applier) takeObject(ctx context.Context, id plan.ID) error {
	before, err := a.reader.Get(ctx, a.snapshot[id])
	if err != nil || before == nil {
		return err
	}
	after := before.DeepCopy()
	if err := a.manager.Adopt(after, fieldManagerPrefix); err != nil {
		return err
	}
	// A password that was given to Helm is an empty key in the release. The next write must not empty the live value.
	if manifest := a.manifestOf(id); manifest != nil && a.owners.adopted[id].Tool != owner.Waybill {
		if err := a.manager.Disown(after, a.manager.DropPlaceholders(manifest.DeepCopy(), before)); err != nil {
			return err
		}
	}
	if !id.IsNamespaceOrCRD() {
		a.label(after)
	}
	return client.IgnoreNotFound(a.client.Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})))
}

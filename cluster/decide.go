package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/normalize"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/waybill-dev/waybill/cluster/internal/inventory"
	"github.com/waybill-dev/waybill/cluster/internal/live"
	"github.com/waybill-dev/waybill/cluster/internal/plan"
	"github.com/waybill-dev/waybill/problem"
)

// decide reads the cluster and works out what the apply has to do. It returns an error if the apply must not go on, and changes nothing.
func (a *applier) decide(ctx context.Context) error {
	record, err := retryValue(ctx, a, a.readCluster)
	if err != nil {
		return err
	}
	if err := a.chooseSite(record); err != nil {
		return err
	}
	record.Facts = a.given.remember(record.Facts)
	if err := a.adaptObjects(record); err != nil {
		return err
	}
	a.keepRunning(record)
	a.startProgress(record)
	if err := a.checkOwners(); err != nil {
		return err
	}
	return a.checkTerminatingStorage()
}

// readCluster fills a.snapshot and a.owners. It returns the release's inventory, merged with that of its former name.
func (a *applier) readCluster(ctx context.Context) (*inventory.Inventory, error) {
	kinds := live.NewKinds(a.client.RESTMapper(), a.steps)
	if err := a.fixNamespaces(kinds); err != nil {
		return nil, err
	}
	record, err := a.inventories.Read(ctx, a.bundle.Name)
	if err != nil {
		return nil, err
	}
	if err := canonicalize(record, kinds); err != nil {
		return nil, err
	}
	a.snapshotTime = time.Now()
	// This apply may be the one that restores the webhook or server behind such a kind. Its objects are read again when they are applied.
	reader := a.reader
	reader.Unavailable = func(kind schema.GroupKind, err error) {
		a.warnf("%s objects cannot be read yet: %v", kind, err)
		a.unreadKinds.Store(kind, true)
	}
	a.snapshot, err = reader.GetAll(ctx, plan.All(a.steps))
	if err != nil {
		return nil, err
	}
	if err := a.readOtherReleases(ctx, record, kinds); err != nil {
		return nil, err
	}
	if err := a.inheritFormerName(record); err != nil {
		return nil, err
	}
	var stubs []*unstructured.Unstructured
	for _, entry := range without(record.Objects, a.entries()) {
		stubs = append(stubs, kinds.Stub(entry.ID))
	}
	dropped, err := reader.GetAll(ctx, stubs)
	if err != nil {
		return nil, err
	}
	a.addDropped(dropped)
	return record, a.findOwners(ctx, record)
}

// mayExist reports whether an object is in the snapshot, or could not be read for it.
func (a *applier) mayExist(id plan.ID) bool {
	_, unread := a.unreadKinds.Load(id.GroupKind())
	return unread || a.snapshot[id] != nil
}

// addDropped adds the dropped objects to the snapshot, except any that the release still has under another API group.
func (a *applier) addDropped(dropped live.Objects) {
	wanted := map[types.UID]bool{}
	for _, o := range a.snapshot {
		wanted[o.GetUID()] = true
	}
	for id, o := range dropped {
		if !wanted[o.GetUID()] {
			a.snapshot[id] = o
		}
	}
}

// canonicalize removes the namespace from the inventory's cluster-scoped objects. The build gives one to any kind that it does not know.
func canonicalize(record *inventory.Inventory, kinds *live.Kinds) error {
	for i, entry := range record.Objects {
		scope, err := kinds.Scope(entry.GroupKind())
		if err != nil {
			return err
		}
		if scope == live.Cluster {
			record.Objects[i].Namespace = ""
		}
	}
	record.Objects = withoutRepeats(record.Objects)
	return nil
}

// entries lists the release's objects, followed by its hooks. A hook that has the same ID as an object gets no entry of its own.
func (a *applier) entries() []inventory.Entry {
	var entries, hooks []inventory.Entry
	for _, step := range a.steps {
		for _, o := range step.Objects {
			entries = append(entries, inventory.Entry{ID: plan.IDOf(o), Component: step.Name, Kept: a.kept[plan.IDOf(o)].While})
		}
		for _, o := range step.Hooks {
			hooks = append(hooks, inventory.Entry{ID: plan.IDOf(o), Component: step.Name, Hook: true})
		}
	}
	return withoutRepeats(append(entries, hooks...))
}

func withoutRepeats(entries []inventory.Entry) []inventory.Entry {
	listed := map[plan.ID]bool{}
	return slices.DeleteFunc(entries, func(entry inventory.Entry) bool {
		repeated := listed[entry.ID]
		listed[entry.ID] = true
		return repeated
	})
}

// without returns the entries whose objects are not among others.
func without(entries, others []inventory.Entry) []inventory.Entry {
	has := make(map[plan.ID]bool, len(others))
	for _, entry := range others {
		has[entry.ID] = true
	}
	return slices.DeleteFunc(slices.Clone(entries), func(entry inventory.Entry) bool { return has[entry.ID] })
}

func (a *applier) startProgress(record *inventory.Inventory) {
	for _, step := range a.steps {
		sort.Stable(ssa.SortableUnstructureds(step.Objects))
	}
	p, wanted := &a.progress, a.entries()
	p.record, p.fingerprints = *record, map[plan.ID]string{}
	p.record.Components = a.componentStates(record)
	p.dropped = slices.DeleteFunc(without(record.Objects, wanted), func(entry inventory.Entry) bool { return !a.mayExist(entry.ID) })
	p.wanted = slices.DeleteFunc(wanted, func(entry inventory.Entry) bool { return a.owners.isShared(entry.ID) })
	for _, entry := range record.Objects {
		// An adopted object must be written, to remove the fields that only its former owner set.
		if _, adopted := a.owners.adopted[entry.ID]; !adopted {
			p.fingerprints[entry.ID] = entry.Fingerprint
		}
	}
}

// checkTerminatingStorage returns an error if one of the release's claims or volumes is being deleted, because its data is lost when its
// last pod ends.
func (a *applier) checkTerminatingStorage() error {
	var errs []error
	for _, entry := range a.progress.wanted {
		errs = append(errs, a.checkNotTerminating(entry.ID, a.snapshot[entry.ID]))
	}
	return errors.Join(errs...)
}

func (a *applier) checkNotTerminating(id plan.ID, stored *unstructured.Unstructured) error {
	if stored == nil || stored.GetDeletionTimestamp() == nil || !id.IsStorage() || a.allows(id) {
		return nil
	}
	return fmt.Errorf("%s is being deleted, and its data may go as soon as no pod uses it; "+
		"copy the data or set its volume's reclaim policy to Retain, and apply again when it is gone", id)
}

// requiredObjects returns the objects that the release's pods need, whether or not they are in the release.
func (a *applier) requiredObjects() map[plan.ID]bool {
	ids := map[plan.ID]bool{}
	for _, secret := range a.bundle.Secrets {
		ids[plan.ID{Kind: "Secret", Namespace: secret.Namespace, Name: secret.Name}] = true
	}
	for _, secret := range a.bundle.Encrypted {
		ids[secretID(secret.SecretName)] = true
	}
	for _, g := range a.bundle.Generated {
		ids[secretID(g.Record)] = true
		for _, secret := range g.Secrets {
			ids[secretID(secret.SecretName)] = true
		}
	}
	for _, id := range plan.References(a.steps) {
		ids[id] = true
	}
	return ids
}

// fixNamespaces gives each object a namespace if its kind is namespaced, and removes it otherwise. The build can only guess the scope of a
// kind whose CRD is not in the release.
func (a *applier) fixNamespaces(kinds *live.Kinds) error {
	for _, step := range a.steps {
		var lacking []*unstructured.Unstructured
		namespaces := map[string]bool{}
		for _, o := range step.All() {
			scope, err := kinds.Scope(plan.IDOf(o).GroupKind())
			switch {
			case err != nil:
				return err
			case o.GetNamespace() != "":
				namespaces[o.GetNamespace()] = true
			case scope == live.Namespaced:
				lacking = append(lacking, o)
			}
			if scope == live.Cluster {
				o.SetNamespace("")
			}
		}
		for _, o := range lacking {
			if len(namespaces) != 1 {
				return problem.BadInputf("%s: %s needs a namespace on this cluster; give it one, and build the release again",
					step.Name, plan.IDOf(o))
			}
			o.SetNamespace(slices.Collect(maps.Keys(namespaces))[0])
		}
	}
	return a.checkDuplicates()
}

// checkDuplicates returns an error if two different manifests name the same object on this cluster.
func (a *applier) checkDuplicates() error {
	first := map[plan.ID]*unstructured.Unstructured{}
	for _, step := range a.steps {
		for _, o := range step.Objects {
			id := plan.IDOf(o)
			if first[id] != nil && !equality.Semantic.DeepEqual(first[id], o) {
				return problem.BadInputf("%s: the release has %s twice, since this cluster ignores the namespace of its kind; "+
					"rename or remove one", step.Name, id)
			}
			first[id] = o
		}
	}
	return nil
}

// adaptObjects applies the site's image prefix, pull secrets and facts to the manifests, and labels them with the release's name.
func (a *applier) adaptObjects(record *inventory.Inventory) error {
	site, err := plan.NewSite(a.bundle, record.ImagePrefix, record.ImagePullSecrets)
	if err != nil {
		return err
	}
	for i := range a.generated {
		site.AdaptSecret(&a.generated[i].Secret)
	}
	// A handover must see the objects as GitOps would write them, which is without revisions.
	if !a.isHandover {
		a.slots.SetRevisions(a.reviseSecrets(record.Format == 0))
	}
	for _, step := range a.steps {
		for _, o := range step.All() {
			site.Adapt(o)
			if _, err := a.slots.Fill(o); err != nil {
				return err
			}
			if err := a.normalizeAndLabel(o); err != nil {
				return problem.BadInputf("%s: %s: %w", step.Name, plan.IDOf(o), err)
			}
		}
	}
	return nil
}

func (a *applier) normalizeAndLabel(o *unstructured.Unstructured) error {
	if err := normalize.Unstructured(o); err != nil || plan.IDOf(o).IsNamespaceOrCRD() {
		return err
	}
	a.label(o)
	return nil
}

func (a *applier) label(o *unstructured.Unstructured) {
	o.SetLabels(labels.Merge(o.GetLabels(), labels.Set{releaseLabel: a.bundle.Name}))
}

// manifestOf returns an object's manifest, or nil if the object is a hook or is not in the release.
func (a *applier) manifestOf(id plan.ID) *unstructured.Unstructured {
	for _, o := range plan.Objects(a.steps) {
		if o.GetName() == id.Name && plan.IDOf(o) == id {
			return o
		}
	}
	return nil
}

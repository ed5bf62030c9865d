package cluster

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/cluster/internal/inventory"
	"github.com/waybill-dev/waybill/cluster/internal/plan"
)

// lastSaveTimeout limits the last write of the inventory by an apply that has failed or was interrupted.
const lastSaveTimeout = 5 * time.Second

// progress holds the inventory while an apply changes it.
type progress struct {
	// saving serializes the writes, so that an older state never overwrites a newer one.
	saving sync.Mutex

	mu     sync.Mutex
	record inventory.Inventory
	// wanted holds the release's objects. dropped holds the objects of earlier applies that are no longer in the release, until pruning
	// has dealt with them.
	wanted, dropped []inventory.Entry
	// retained holds the dropped objects that were kept for now. They stay in the inventory, so that a later apply can prune them.
	retained     []inventory.Entry
	fingerprints map[plan.ID]string
}

func (p *progress) inventory() *inventory.Inventory {
	p.mu.Lock()
	defer p.mu.Unlock()
	record := p.record
	record.Format, record.Objects = inventory.Format, slices.Concat(p.wanted, p.dropped, p.retained)
	for i, entry := range record.Objects {
		record.Objects[i].Fingerprint = p.fingerprints[entry.ID]
	}
	record.Components = maps.Clone(record.Components)
	return &record
}

func (p *progress) fingerprint(id plan.ID) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.fingerprints[id]
}

func (p *progress) setFingerprint(id plan.ID, fingerprint string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fingerprints[id] = fingerprint
}

func (p *progress) component(name string) inventory.Component {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.record.Components[name]
}

func (p *progress) setComponent(name string, state inventory.Component) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.record.Components[name] = state
}

func (p *progress) selectDropped(selected func(inventory.Entry) bool) []inventory.Entry {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.dropped), func(entry inventory.Entry) bool { return !selected(entry) })
}

// resolveDropped removes an object from dropped. It stays in the inventory only if retained is true.
func (p *progress) resolveDropped(entry inventory.Entry, retained bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dropped = slices.DeleteFunc(p.dropped, func(other inventory.Entry) bool { return other.ID == entry.ID })
	if retained {
		p.retained = append(p.retained, entry)
	}
}

// finish records the release's version and digest. It forgets the components that were pruned, so that adding one back is an install.
func (p *progress) finish(b *bundle.Bundle) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.record.Version, p.record.Digest = b.Version, b.Digest.String()
	present := map[string]bool{}
	for _, entry := range slices.Concat(p.wanted, p.dropped) {
		present[entry.Component] = true
	}
	maps.DeleteFunc(p.record.Components, func(name string, _ inventory.Component) bool { return !present[name] })
}

// save writes the inventory.
func (a *applier) save(ctx context.Context) error {
	if a.DryRun {
		return nil
	}
	return a.retry(ctx, a.saveOnce)
}

func (a *applier) saveOnce(ctx context.Context) error {
	a.progress.saving.Lock()
	defer a.progress.saving.Unlock()
	return a.inventories.Write(ctx, a.progress.inventory())
}

// saveAfterFailure records which components were applied. Its error is ignored, because the stored inventory is safe without that.
func (a *applier) saveAfterFailure(ctx context.Context) {
	// If the Lease was lost, another apply may be writing the inventory.
	if a.DryRun || inventory.IsLeaseLost(ctx) {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastSaveTimeout)
	defer cancel()
	_ = a.saveOnce(ctx)
}

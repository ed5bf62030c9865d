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

// lastSavePatience limits the write of the inventory by an apply that has failed or was interrupted.
const lastSavePatience = 5 * time.Second

// progress is the inventory while an apply changes it.
type progress struct {
	// saving keeps an older state from being written over a newer one.
	saving sync.Mutex

	mu     sync.Mutex
	record inventory.Inventory
	// wanted holds the release's objects, and dropped those of earlier applies that are still to be dealt with.
	wanted, dropped []inventory.Entry
	// held holds the dropped objects that stay listed, so that a later apply can prune them.
	held         []inventory.Entry
	fingerprints map[plan.ID]string
}

func (p *progress) inventory() *inventory.Inventory {
	p.mu.Lock()
	defer p.mu.Unlock()
	record := p.record
	record.Format, record.Objects = inventory.Format, slices.Concat(p.wanted, p.dropped, p.held)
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

// settle takes a dropped object off the list of those to prune, and out of the inventory unless it is held.
func (p *progress) settle(entry inventory.Entry, held bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dropped = slices.DeleteFunc(p.dropped, func(other inventory.Entry) bool { return other.ID == entry.ID })
	if held {
		p.held = append(p.held, entry)
	}
}

// finish records the release, and forgets each component that was pruned, so that its return is an install.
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

// saveAfterFailure records which components got through. The inventory is safe without it, so it may fail.
func (a *applier) saveAfterFailure(ctx context.Context) {
	// Once the lease may be lost, the inventory may be another apply's.
	if a.DryRun || inventory.IsLeaseLost(ctx) {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastSavePatience)
	defer cancel()
	_ = a.saveOnce(ctx)
}

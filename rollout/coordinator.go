package rollout

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/waybill-dev/waybill/rollout/internal/kube"
)

const (
	// batchDelay is how long a coordinator collects changes, so that several make one write.
	batchDelay = 100 * time.Millisecond
	// standbyDelay is how long a coordinator on standby waits for the one ranked before it to make a write.
	standbyDelay = 5 * time.Second
)

// ensureCoordinator makes this node a coordinator, unless another coordinator is running.
func (a *agent) ensureCoordinator(ctx context.Context, digest string) error {
	// Give a running coordinator time to see a new digest. The jitter keeps the nodes from all writing at once.
	if err := kube.Sleep(ctx, wait.Jitter(time.Second, 1)); err != nil {
		return err
	}
	return a.retryRequests(ctx, func() error {
		return editSlotTable(ctx, a.client, func(table *slotTable) (bool, error) {
			if table.Term == digest {
				if found, err := a.anyAlive(ctx, table.Coordinators); found || err != nil {
					return false, err
				}
			}
			table.lead(a.Node)
			table.Term = digest
			return true, nil
		})
	})
}

// anyAlive reports whether any of the named nodes exists and is ready. If this node is not ready either, existing is enough.
func (a *agent) anyAlive(ctx context.Context, names []string) (bool, error) {
	for _, name := range names {
		var node kube.Node
		err := a.client.Get(ctx, "nodes/"+name, &node)
		switch {
		case apierrors.IsNotFound(err):
		case err != nil:
			return false, err
		case !node.Down() || a.isDown():
			return true, nil
		}
	}
	return false, nil
}

// rank returns the node's index among the coordinators, or -1 if it is not one.
func (a *agent) rank() int {
	table, _ := readSlotTable(a.slots.Get(slotsName))
	return slices.Index(table.Coordinators, a.Node)
}

// coordinate grants slots whenever the slot table lists this node as a coordinator. Only then does the agent watch the other nodes.
func (a *agent) coordinate(ctx context.Context) {
	for a.changed.Until(ctx, func() bool { return a.rank() >= 0 }) == nil && ctx.Err() == nil {
		a.Logger.Info("coordinating the rollout")
		nodes := kube.NewInformer[*nodeInfo](a.client, kube.Query{Path: "nodes"}, a.warn, &a.fleetChanged)
		endTerm := kube.InBackground(ctx, nodes.Run)
		for a.rank() >= 0 && ctx.Err() == nil {
			// Retry fails only when ctx is done, which ends the loop.
			_ = kube.Retry(ctx, kube.Backoff(batchDelay, 2*standbyDelay), func() (bool, error) {
				err := a.writeWhenDue(ctx, nodes)
				if err != nil && ctx.Err() == nil && !apierrors.IsConflict(err) {
					a.warn(err)
				}
				return err == nil || a.rank() < 0, nil
			})
		}
		endTerm()
	}
}

// writeWhenDue waits until the slot table needs an update, and writes it unless another coordinator does so first.
func (a *agent) writeWhenDue(ctx context.Context, nodes *kube.Informer[*nodeInfo]) error {
	changed := a.fleetChanged.Next()
	var poll <-chan time.Time
	if a.refreshAddons(ctx) {
		poll = time.After(addonsInterval)
	}
	due := a.nextSlotTable(nodes)
	if due == nil {
		select {
		case <-poll:
		case <-changed:
		case <-ctx.Done():
		}
		return kube.Sleep(ctx, batchDelay)
	}
	if rank := a.rank(); rank > 0 {
		if err := kube.Sleep(ctx, time.Duration(rank)*standbyDelay); err != nil {
			return err
		}
		version := due.ResourceVersion
		due = a.nextSlotTable(nodes)
		if due == nil || due.ResourceVersion != version {
			return nil
		}
	}
	written := &kube.ConfigMap{}
	err := a.client.Replace(ctx, slotsPath, due, written)
	if err == nil {
		a.slots.Put(written)
	}
	return err
}

// nextSlotTable returns the slot table's ConfigMap as it should be, or nil if it is up to date.
func (a *agent) nextSlotTable(nodes *kube.Informer[*nodeInfo]) *kube.ConfigMap {
	stored := a.slots.Get(slotsName)
	table, err := readSlotTable(stored)
	if err != nil || !slices.Contains(table.Coordinators, a.Node) || !nodes.Synced() || !a.desired.Synced() {
		return nil
	}
	// Slots are freed even if there is no valid desired state.
	desired, _ := a.desiredState()
	f := newFleet(desired, nodes.All())
	f.addons = a.addons
	table.Term, table.Slots, table.Coordinators = desired.Digest, f.schedule(table), f.electCoordinators(table.Coordinators, a.Node)
	table.History = f.extendHistory(table.History)
	if table.store(stored, f.begun) == nil {
		return nil
	}
	table.lead(a.Node)
	return table.store(stored, f.begun)
}

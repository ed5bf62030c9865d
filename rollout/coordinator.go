package rollout

import (
	"context"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/waybill-dev/waybill/rollout/internal/kube"
)

const (
	// batchDelay lets changes that come together make one write.
	batchDelay = 100 * time.Millisecond
	// standbyDelay is how long a coordinator leaves a due write to the one before it.
	standbyDelay = 5 * time.Second
)

// volunteer makes sure that someone will hand out a slot. Only if nobody will does it write.
func (a *agent) volunteer(ctx context.Context, digest string) error {
	// A coordinator needs a moment to see a new digest, and volunteers should not all come at once.
	if err := kube.Sleep(ctx, kube.Backoff(0, 2*time.Second, 2*time.Second)); err != nil {
		return err
	}
	return a.persist(ctx, func() error {
		return editLedger(ctx, a.client, func(l *ledger) (bool, error) {
			if l.Term == digest {
				if found, err := a.findsAlive(ctx, l.Coordinators); found || err != nil {
					return false, err
				}
			}
			l.lead(a.Node)
			l.Term = digest
			return true, nil
		})
	})
}

// findsAlive reports whether one of the nodes exists and is no worse off than this one.
func (a *agent) findsAlive(ctx context.Context, names []string) (bool, error) {
	for _, name := range names {
		var node kube.Node
		switch err := a.client.Get(ctx, "nodes/"+name, &node); {
		case apierrors.IsNotFound(err):
		case err != nil:
			return false, err
		case !node.Down() || a.isDown():
			return true, nil
		}
	}
	return false, nil
}

// rank returns the node's place among the coordinators, or -1.
func (a *agent) rank() int {
	l, _ := readLedger(a.ledger.Get(ledgerName))
	return slices.Index(l.Coordinators, a.Node)
}

// coordinate hands out slots whenever the ledger names this node. Only then does the agent watch other nodes.
func (a *agent) coordinate(ctx context.Context) {
	for a.changed.Until(ctx, func() bool { return a.rank() >= 0 }) == nil && ctx.Err() == nil {
		a.logf("Coordinating the rollout")
		seated, leave := context.WithCancel(ctx)
		nodes := kube.NewMirror[*member](a.client, kube.Query{Path: "nodes"}, &a.fleetChanged)
		var wg sync.WaitGroup
		wg.Go(func() { nodes.Run(seated, a.warn) })
		for failures := 0; a.rank() >= 0 && ctx.Err() == nil; {
			if err := a.writeWhenDue(seated, nodes); err == nil {
				failures = 0
			} else if ctx.Err() == nil {
				if !apierrors.IsConflict(err) {
					a.warn(err)
				}
				_ = kube.Sleep(ctx, kube.Backoff(failures, batchDelay, 2*standbyDelay)) // The loop ends with ctx.
				failures++
			}
		}
		leave()
		wg.Wait()
	}
}

// writeWhenDue waits until the ledger should change, and changes it unless another coordinator does.
func (a *agent) writeWhenDue(ctx context.Context, nodes *kube.Mirror[*member]) error {
	changed := a.fleetChanged.Next()
	due := a.nextLedger(nodes)
	if due == nil {
		select {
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
		if due = a.nextLedger(nodes); due == nil || due.ResourceVersion != version {
			return nil
		}
	}
	written := &kube.ConfigMap{}
	err := a.client.Replace(ctx, ledgerPath, due, written)
	if err == nil {
		a.ledger.Put(written)
	}
	return err
}

// nextLedger returns the ledger as it should be, or nil if it is so.
func (a *agent) nextLedger(nodes *kube.Mirror[*member]) *kube.ConfigMap {
	stored := a.ledger.Get(ledgerName)
	l, err := readLedger(stored)
	if err != nil || !slices.Contains(l.Coordinators, a.Node) || !nodes.Synced() || !a.desired.Synced() {
		return nil
	}
	// With no valid desired state, slots are still freed.
	desired, _ := a.wanted()
	f := newFleet(desired, nodes.All())
	l.Term, l.Slots, l.Coordinators = desired.Digest, f.schedule(l), f.appoint(l.Coordinators, a.Node)
	l.History = f.extendHistory(l.History)
	if l.store(stored, f.begun) == nil {
		return nil
	}
	l.lead(a.Node)
	return l.store(stored, f.begun)
}

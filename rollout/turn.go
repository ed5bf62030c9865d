package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/waybill-dev/waybill/internal/kube"
)

const (
	quorumInterval = 10 * time.Second
	// heartbeatInterval is the longest pause between two reads of the Lease. A node may read its Lease but not watch it.
	heartbeatInterval = 2 * time.Second
)

// errSuperseded ends a turn that is no longer wanted, before its next change to the host.
var errSuperseded = errors.New("the desired state has changed, or the node was released")

// A turn takes a node out of service, for a release or for a [Task]. A coordinator cannot tell the two apart, and need not.
type turn struct {
	*agent
	target Desired
	// task is the name of the task, or empty in a turn for a release.
	task string
	// report is the node's report as the turn last wrote it.
	report report
	// number is set once the node has asked for a slot.
	number atomic.Int64
	// undoable is true if the turn applies a release that the host did not run before.
	undoable bool
}

// untilSuperseded returns a context that ends with errSuperseded as soon as superseded is true.
func (t *turn) untilSuperseded(ctx context.Context, superseded func() bool) (wanted context.Context, stop func()) {
	wanted, supersede := context.WithCancelCause(ctx)
	stopWatching := kube.InBackground(wanted, func(ctx context.Context) {
		if t.changed.Until(ctx, superseded) == nil {
			supersede(errSuperseded)
		}
	})
	return wanted, func() {
		supersede(nil)
		stopWatching()
	}
}

// ended reports whether an operator has ended the turn, or deleted the Node.
func (t *turn) ended() bool {
	// Read the number before the Node, because the number is set only after the Node shows it.
	number := int(t.number.Load())
	node := t.self.Get(t.Node)
	return node == nil || (number != 0 && !node.report.isInTurn(number))
}

// acquireSlot asks for a slot, and waits until the node has one.
func (t *turn) acquireSlot(ctx context.Context) error {
	err := t.edit(ctx, func(_ *nodeInfo, r *report, _ *kube.NodePatch) error {
		r.set(t.target.Digest, stateWaiting, nil)
		if !r.InTurn {
			r.Turn++
		}
		r.InTurn, r.Released, r.Task = true, false, t.task
		t.report = *r
		return nil
	})
	if err != nil {
		return err
	}
	t.number.Store(int64(t.report.Turn))
	defer kube.InBackground(ctx, t.keepCoordinator)()
	return t.changed.Until(ctx, func() bool {
		desired, _ := t.desiredState()
		table, _ := readSlotTable(t.slots.Get(slotsName))
		held, _ := table.slotOf(t.Node)
		return held == slot{Node: t.Node, Turn: t.report.Turn, Digest: t.target.Digest} && !table.Paused && !desired.Paused
	})
}

// keepCoordinator sees to it that a coordinator is running. If no digest is desired it checks again every few minutes, because agents that
// know of no tasks may have replaced the last coordinator that does.
func (t *turn) keepCoordinator(ctx context.Context) {
	for {
		if err := t.ensureCoordinator(ctx, t.target.Digest); err != nil && ctx.Err() == nil {
			t.warn(err)
		}
		if t.target.Digest != "" || kube.Sleep(ctx, wait.Jitter(2*time.Minute, 1)) != nil {
			return
		}
	}
}

// prepare waits, in the given state, until etcd can spare the node. Then it drains the node if drain is set.
func (t *turn) prepare(ctx context.Context, state string, drain bool) error {
	if err := t.awaitQuorum(ctx, state); err != nil || !drain {
		return err
	}
	if err := t.enter(ctx, stateDraining, nil); err != nil {
		return err
	}
	// The timeout may have been changed while the node waited.
	desired, _ := t.desiredState()
	if err := t.client.Drain(ctx, t.Node, cmp.Or(desired.DrainTimeout, t.target.DrainTimeout, defaultDrainTimeout)); err != nil {
		return err
	}
	return t.awaitQuorum(ctx, stateDraining)
}

// nextDrain returns when to try again after a drain has timed out.
func (t *turn) nextDrain() time.Time {
	return time.Now().Add(max(cmp.Or(t.target.DrainTimeout, defaultDrainTimeout), 10*time.Second)).UTC().Truncate(time.Second)
}

// awaitQuorum keeps a node in the given state for as long as etcd's quorum depends on it. A task asks on every node, because there may be
// no desired state to say which groups are the control plane.
func (t *turn) awaitQuorum(ctx context.Context, state string) error {
	for t.task != "" || t.target.isControlPlane(t.installed.Group) {
		err := t.Host.CheckQuorum(ctx)
		if err == nil {
			break
		}
		if err := t.enter(ctx, state, err); err != nil {
			return err
		}
		if err := kube.Sleep(ctx, quorumInterval); err != nil {
			return err
		}
	}
	return nil
}

// enter reports a state within the turn. Maintenance starts in the same write, so the report always records it.
func (t *turn) enter(ctx context.Context, state string, blockedBy error) error {
	return t.edit(ctx, func(node *nodeInfo, r *report, patch *kube.NodePatch) error {
		if !r.isInTurn(int(t.number.Load())) {
			return errSuperseded
		}
		r.set(t.target.Digest, state, blockedBy)
		if state != stateWaiting {
			r.Maintenance.begin(node, patch, state == stateDraining)
		}
		if state == stateApplying && t.undoable {
			r.Unverified = true
		}
		t.report = *r
		return nil
	})
}

// awaitHeartbeat waits until the kubelet has renewed its Lease and, if mustBeReady is set, the node is ready. The Ready condition is not
// enough, because it stays true for most of a minute after the kubelet stops. Any change of the Lease's time counts as a renewal, so the
// clocks of the machines need not agree.
func (t *turn) awaitHeartbeat(ctx context.Context, mustBeReady bool) error {
	var before string
	err := t.poll(ctx, func(ctx context.Context) (err error) {
		before, err = t.client.Heartbeat(ctx, t.Node)
		return err
	})
	if err != nil {
		return err
	}
	return t.poll(ctx, func(ctx context.Context) error {
		now, err := t.client.Heartbeat(ctx, t.Node)
		switch {
		case err != nil:
			return err
		case now == "" || now == before:
			return errors.New("the node was not ready, as its kubelet had sent no heartbeat")
		case !mustBeReady:
			return nil
		}
		// The agent's copy of the Node may be older than the heartbeat.
		var node kube.Node
		if err := t.client.Get(ctx, "nodes/"+t.Node, &node); err != nil {
			return err
		}
		if boot := t.bootBefore(); boot != "" && node.Status.NodeInfo.BootID == boot {
			return errors.New("the node was not ready, as its status was from before the reboot")
		}
		if node.Down() {
			return errors.New("the node was not ready")
		}
		return nil
	})
}

// poll calls check until it returns nil. If ReadyTimeout passes first, poll returns the last error from check. An unreachable API counts
// as a failure, because the release may have cut the node off.
func (t *turn) poll(ctx context.Context, check func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, t.ReadyTimeout)
	defer cancel()
	var last error
	timedOut := kube.Retry(limited, kube.Backoff(heartbeatInterval/4, heartbeatInterval), func() (bool, error) {
		err := check(limited)
		if kube.IsRequestError(err) {
			err = fmt.Errorf("the node's readiness could not be read (%w)", err)
		}
		// An error that only the timeout caused says less than the one before it.
		if last == nil || limited.Err() == nil {
			last = err
		}
		return err == nil, nil
	})
	if timedOut != nil {
		return last
	}
	return nil
}

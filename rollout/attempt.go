package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/rollout/internal/kube"
)

const quorumInterval = 10 * time.Second

// errSuperseded ends an attempt that is no longer wanted. The host has not been changed at that point.
var errSuperseded = errors.New("the desired state has changed, or the node was released")

// An attempt upgrades a node to one digest. It fetches the release, waits for a slot, drains, applies and verifies.
type attempt struct {
	*agent
	target Desired
	// report is the node's report as the attempt last wrote it.
	report report
	// turn is set once the node has asked for a slot.
	turn atomic.Int64
	// began is true once the host has been allowed to change.
	began bool
	// repair is true if the host already ran the digest, in which case a failure leaves nothing to undo.
	repair bool
}

func (a *agent) attempt(ctx context.Context, desired Desired) error {
	var before report
	err := a.edit(ctx, func(_ *nodeInfo, r *report, _ *kube.NodePatch) error {
		if !r.is(desired.Digest, stateFetching) && !r.is(desired.Digest, stateApplying) {
			r.set(desired.Digest, stateFetching, nil)
		}
		before = *r
		return nil
	})
	if err != nil {
		return err
	}
	t := &attempt{agent: a, target: desired, report: before}
	err = t.apply(ctx)
	switch {
	case t.began:
		// Even if the agent is told to stop, wait a limited time for the outcome.
		extended, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		defer context.AfterFunc(ctx, func() { time.AfterFunc(a.ReadyTimeout+time.Minute, cancel) })()
		ctx = extended
		if err == nil {
			err = t.verify(ctx)
		}
	case errors.Is(err, errSuperseded):
	case a.runsUnverified(before), err == nil && before.Maintenance.Active:
		// The host had nothing left to change, but an earlier attempt took the node out of service.
		err = cmp.Or(t.verifyAgain(ctx), err)
	}
	return t.conclude(ctx, err)
}

// runsUnverified reports whether the host runs a release that an earlier attempt applied but did not verify.
func (a *agent) runsUnverified(r report) bool { return r.Unverified && a.installed.Digest == r.Target }

// verifyAbandoned completes a turn that was interrupted after its apply, and whose digest is no longer desired.
func (a *agent) verifyAbandoned(ctx context.Context, r report) error {
	t := &attempt{agent: a, target: Desired{Digest: r.Target}, report: r}
	return t.conclude(ctx, t.verifyAgain(ctx))
}

// verifyAgain verifies the node when this attempt has not changed it. It first writes in the report what it is waiting for.
func (t *attempt) verifyAgain(ctx context.Context) error {
	err := t.edit(ctx, func(_ *nodeInfo, r *report, _ *kube.NodePatch) error {
		if r.State != stateApplying {
			r.set(t.target.Digest, r.State, errAwaitingHeartbeat)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return t.verify(ctx)
}

// apply calls Host.Apply. Until the host begins to change, the call is cancelled if ctx is done or the attempt is superseded.
func (t *attempt) apply(ctx context.Context) error {
	applying, stopApplying := context.WithCancel(context.WithoutCancel(ctx))
	defer stopApplying()
	wanted, supersede := context.WithCancelCause(ctx)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer supersede(nil)
	wg.Go(func() {
		if t.changed.Until(wanted, t.superseded) == nil {
			supersede(errSuperseded)
		}
	})
	commit := context.AfterFunc(wanted, stopApplying)
	begin := func(drain bool) error {
		if err := t.takeTurn(wanted, drain); err != nil {
			return err
		}
		t.began = commit()
		if !t.began {
			return errSuperseded
		}
		return nil
	}
	allow, err := t.effectiveAllow(applying, t.target)
	if err == nil {
		err = t.Host.Apply(applying, t.target.bundle(), allow, begin)
	}
	if err != nil && !t.began && wanted.Err() != nil {
		return errSuperseded
	}
	return err
}

func (t *attempt) superseded() bool {
	// Read the turn before the Node, because the turn is set only after the Node shows it.
	turn := int(t.turn.Load())
	desired, _ := t.desiredState()
	node := t.self.Get(t.Node)
	return desired.bundle() != t.target.bundle() || desired.Allow != t.target.Allow ||
		node == nil || (turn != 0 && !node.report.isInTurn(turn))
}

func (r *report) isInTurn(turn int) bool { return r.InTurn && r.Turn == turn }

// takeTurn waits for a slot, and then prepares the node for the change.
func (t *attempt) takeTurn(ctx context.Context, drain bool) error {
	var turn int
	err := t.edit(ctx, func(_ *nodeInfo, r *report, _ *kube.NodePatch) error {
		r.set(t.target.Digest, stateWaiting, nil)
		if !r.InTurn {
			r.Turn++
		}
		r.InTurn, r.Released, turn = true, false, r.Turn
		return nil
	})
	if err != nil {
		return err
	}
	t.turn.Store(int64(turn))
	if err := t.awaitSlot(ctx); err != nil {
		return err
	}
	if err := t.awaitQuorum(ctx, stateWaiting); err != nil {
		return err
	}
	if drain {
		if err := t.enter(ctx, stateDraining, nil); err != nil {
			return err
		}
		// The timeout may have been changed while the node waited.
		desired, _ := t.desiredState()
		if err := t.client.Drain(ctx, t.Node, cmp.Or(desired.DrainTimeout, t.target.DrainTimeout)); err != nil {
			return err
		}
		if err := t.awaitQuorum(ctx, stateDraining); err != nil {
			return err
		}
	}
	// The last inspection may be old, and shows the digest of only one release.
	t.repair, err = t.Host.Runs(t.target.Digest)
	if err != nil {
		return err
	}
	return t.enter(ctx, stateApplying, nil)
}

func (t *attempt) awaitSlot(ctx context.Context) error {
	defer kube.InBackground(ctx, func(ctx context.Context) {
		if err := t.ensureCoordinator(ctx, t.target.Digest); err != nil && ctx.Err() == nil {
			t.warn(err)
		}
	})()
	return t.changed.Until(ctx, func() bool {
		desired, _ := t.desiredState()
		table, _ := readSlotTable(t.slots.Get(slotsName))
		held, _ := table.slotOf(t.Node)
		return held == slot{Node: t.Node, Turn: int(t.turn.Load()), Digest: t.target.Digest} && !table.Paused && !desired.Paused
	})
}

// awaitQuorum keeps a control-plane node in the given state for as long as etcd's quorum depends on it.
func (t *attempt) awaitQuorum(ctx context.Context, state string) error {
	for t.target.isControlPlane(t.installed.Group) {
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
func (t *attempt) enter(ctx context.Context, state string, blockedBy error) error {
	return t.edit(ctx, func(node *nodeInfo, r *report, patch *kube.NodePatch) error {
		if !r.isInTurn(int(t.turn.Load())) {
			return errSuperseded
		}
		r.set(t.target.Digest, state, blockedBy)
		if state != stateWaiting {
			r.Maintenance.begin(node, patch, state == stateDraining)
		}
		if state == stateApplying && !t.repair {
			r.Unverified = true
		}
		t.report = *r
		return nil
	})
}

// conclude writes the attempt's outcome in the report.
func (t *attempt) conclude(ctx context.Context, cause error) error {
	if ctx.Err() != nil || errors.Is(cause, errSuperseded) {
		return errSuperseded
	}
	t.inspect(ctx)
	if cause == nil {
		t.installed.Digest, t.fetchOf = t.target.Digest, ""
		return t.finish(ctx, t.target.Digest)
	}
	var refusedWith *Allow
	_, unhealthy := errors.AsType[unhealthyError](cause)
	state, retryAt := stateFailed, time.Time{}
	switch {
	case errors.Is(cause, kube.ErrDrainTimeout):
		retryAt = time.Now().Add(max(t.target.DrainTimeout, 10*time.Second)).UTC().Truncate(time.Second)
	case t.began || unhealthy:
	case errors.Is(cause, problem.ErrRefused):
		refusedWith = &t.target.Allow
	case !errors.Is(cause, problem.ErrBadInput):
		// The cause may be temporary, such as a registry that is down or a host that is busy.
		if t.fetchOf != t.target.bundle() {
			t.fetchOf, t.fetchBackoff = t.target.bundle(), kube.Backoff(5*time.Second, 5*time.Minute)
		}
		state, t.nextFetch = stateFetching, time.Now().Add(t.fetchBackoff())
	}
	return t.edit(ctx, func(_ *nodeInfo, r *report, _ *kube.NodePatch) error {
		r.set(t.target.Digest, state, cause)
		// A node that was never taken out of service needs no slot.
		r.RetryAt, r.RefusedWith, r.InTurn = retryAt, refusedWith, r.InTurn && r.Maintenance.Active
		if state == stateFailed && t.installed.Digest != t.target.Digest {
			r.Unverified = false
		}
		return nil
	})
}

// finish puts the node back in service and ends its turn.
func (a *agent) finish(ctx context.Context, digest string) error {
	return a.edit(ctx, func(node *nodeInfo, r *report, patch *kube.NodePatch) error {
		r.set(digest, stateDone, nil)
		r.InTurn, r.Released, r.Unverified = false, false, false
		r.Maintenance.end(node, patch)
		return nil
	})
}

// heartbeatInterval is the longest pause between two reads of the Lease. A node may read its Lease but not watch it.
const heartbeatInterval = 2 * time.Second

var errAwaitingHeartbeat = errors.New("waiting for a heartbeat from the kubelet")

// An unhealthyError means that a node did not become healthy after a change.
type unhealthyError struct{ error }

// verify waits until the node is healthy. If that times out, it undoes the apply, unless the host ran the release before.
func (t *attempt) verify(ctx context.Context) error {
	cause := t.awaitHeartbeat(ctx, !t.report.Maintenance.WasDown)
	switch {
	case cause == nil || ctx.Err() != nil:
		return cause
	case !t.report.Unverified:
		return unhealthyError{fmt.Errorf("%w after %s; it ran this release before, so nothing was undone", cause, t.ReadyTimeout)}
	}
	if err := t.Host.Undo(ctx); err != nil {
		return unhealthyError{fmt.Errorf("%w %s after the apply, which could not be undone: %w", cause, t.ReadyTimeout, err)}
	}
	return unhealthyError{fmt.Errorf("%w %s after the apply, which was undone", cause, t.ReadyTimeout)}
}

// awaitHeartbeat waits until the kubelet has renewed its Lease and, if mustBeReady is set, the node is ready. The Ready condition is not
// enough, because it stays true for most of a minute after the kubelet stops. Any change of the Lease's time counts as a renewal, so the
// clocks of the machines need not agree.
func (t *attempt) awaitHeartbeat(ctx context.Context, mustBeReady bool) error {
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
		if node.Down() {
			return errors.New("the node was not ready")
		}
		return nil
	})
}

// poll calls check until it returns nil. If ReadyTimeout passes first, poll returns the last error from check. An unreachable API counts
// as a failure, because the release may have cut the node off.
func (t *attempt) poll(ctx context.Context, check func(context.Context) error) error {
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

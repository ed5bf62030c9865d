package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/waybill-dev/waybill/internal/kube"
	"github.com/waybill-dev/waybill/problem"
)

// An attempt upgrades a node to one digest. It fetches the release, waits for a slot, drains, applies and verifies.
type attempt struct {
	turn
	// began is true once the host has been allowed to change.
	began bool
}

func (a *agent) attempt(ctx context.Context, desired Desired) error {
	var before report
	err := a.edit(ctx, func(_ *nodeInfo, r *report, _ *kube.NodePatch) error {
		if !r.is(desired.Digest, stateFetching) && !r.is(desired.Digest, stateApplying) {
			r.set(desired.Digest, stateFetching, nil)
		}
		r.Task = ""
		before = *r
		return nil
	})
	if err != nil {
		return err
	}
	t := &attempt{turn: turn{agent: a, target: desired, report: before}}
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
	t := &attempt{turn: turn{agent: a, target: Desired{Digest: r.Target}, report: r}}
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
	wanted, stopWatching := t.untilSuperseded(ctx, t.superseded)
	defer stopWatching()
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
	desired, _ := t.desiredState()
	return desired.bundle() != t.target.bundle() || desired.Allow != t.target.Allow || t.ended()
}

// takeTurn waits for a slot, and then prepares the node for the change.
func (t *attempt) takeTurn(ctx context.Context, drain bool) error {
	if err := t.acquireSlot(ctx); err != nil {
		return err
	}
	if err := t.prepare(ctx, stateWaiting, drain); err != nil {
		return err
	}
	// The last inspection may be old, and shows the digest of only one release.
	repair, err := t.Host.Runs(t.target.Digest)
	if err != nil {
		return err
	}
	t.undoable = !repair
	return t.enter(ctx, stateApplying, nil)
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
		retryAt = t.nextDrain()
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
		r.set(digest, stateDone, a.taskErr)
		r.endTurn(node, patch)
		return nil
	})
}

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

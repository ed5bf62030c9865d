package rollout

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/rollout/internal/kube"
)

const quorumInterval = 10 * time.Second

// errOvertaken ends an attempt that is no longer wanted, while the host is untouched.
var errOvertaken = errors.New("the desired state has changed, or the node was released")

// An attempt takes a node to one digest: fetch, wait, drain, apply, verify.
type attempt struct {
	*agent
	target Desired
	// report is the node's, as the attempt last wrote it.
	report report
	// turn is set once the node has asked for a slot.
	turn atomic.Int64
	// began says that the host was allowed to change.
	began bool
	// repair says that the host ran the digest already, so that a failure leaves nothing to undo.
	repair bool
}

func (a *agent) attempt(ctx context.Context, desired Desired) error {
	var before report
	err := a.edit(ctx, func(_ *member, r *report, _ *kube.NodePatch) error {
		if !r.is(desired.Digest, Fetching) && !r.is(desired.Digest, Applying) {
			r.set(desired.Digest, Fetching, nil)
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
		// The outcome is worth waiting for even if the agent has been told to stop, but not for ever.
		outlasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		defer context.AfterFunc(ctx, func() { time.AfterFunc(a.ReadyTimeout+time.Minute, cancel) })()
		ctx = outlasting
		if err == nil {
			err = t.verify(ctx)
		}
	case errors.Is(err, errOvertaken):
	case a.runsUnverified(before), err == nil && before.Fence.Up:
		// The host had nothing left to change, but an earlier attempt took the node out of service.
		err = cmp.Or(t.verifyAgain(ctx), err)
	}
	return t.conclude(ctx, err)
}

// runsUnverified reports whether the host is on a release that an earlier attempt applied and did not verify.
func (a *agent) runsUnverified(r report) bool { return r.Unverified && a.installed.Digest == r.Target }

// verifyAbandoned ends a turn that was cut short after its apply, and whose digest is no longer the desired one.
func (a *agent) verifyAbandoned(ctx context.Context, r report) error {
	t := &attempt{agent: a, target: Desired{Digest: r.Target}, report: r}
	return t.conclude(ctx, t.verifyAgain(ctx))
}

// verifyAgain is verify for an attempt that has changed nothing, and so says what it waits for.
func (t *attempt) verifyAgain(ctx context.Context) error {
	err := t.edit(ctx, func(_ *member, r *report, _ *kube.NodePatch) error {
		if r.State != Applying {
			r.set(t.target.Digest, r.State, errAwaitingHeartbeat)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return t.verify(ctx)
}

// apply calls the host. Until that begins to change, it is stopped when ctx ends or the attempt is overtaken.
func (t *attempt) apply(ctx context.Context) error {
	applying, stopApplying := context.WithCancel(context.WithoutCancel(ctx))
	defer stopApplying()
	wanted, overtake := context.WithCancelCause(ctx)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer overtake(nil)
	wg.Go(func() {
		if t.changed.Until(wanted, t.overtaken) == nil {
			overtake(errOvertaken)
		}
	})
	commit := context.AfterFunc(wanted, stopApplying)
	err := t.callHost(applying, func(drain bool) error {
		if err := t.takeTurn(wanted, drain); err != nil {
			return err
		}
		t.began = commit()
		if !t.began {
			return errOvertaken
		}
		return nil
	})
	if err != nil && !t.began && wanted.Err() != nil {
		return errOvertaken
	}
	return err
}

func (t *attempt) callHost(ctx context.Context, begin func(drain bool) error) error {
	guarded, ok := t.Host.(GuardedHost)
	if !ok {
		return t.Host.Apply(ctx, t.target.bundle(), begin)
	}
	allow, err := t.allowance(ctx, t.target)
	if err != nil {
		return err
	}
	return guarded.ApplyAllowing(ctx, t.target.bundle(), allow, begin)
}

func (t *attempt) overtaken() bool {
	// The turn is read first, since it is set after the Node shows it.
	turn := int(t.turn.Load())
	desired, _ := t.wanted()
	node := t.self.Get(t.Node)
	return desired.bundle() != t.target.bundle() || desired.Allow != t.target.Allow ||
		node == nil || (turn != 0 && !node.report.inTurn(turn))
}

func (r *report) inTurn(turn int) bool { return r.Open && r.Turn == turn }

// takeTurn returns when the node has a slot and is ready for the change.
func (t *attempt) takeTurn(ctx context.Context, drain bool) error {
	var turn int
	err := t.edit(ctx, func(_ *member, r *report, _ *kube.NodePatch) error {
		r.set(t.target.Digest, Waiting, nil)
		if !r.Open {
			r.Turn++
		}
		r.Open, r.Released, turn = true, false, r.Turn
		return nil
	})
	if err != nil {
		return err
	}
	t.turn.Store(int64(turn))
	if err := t.awaitSlot(ctx); err != nil {
		return err
	}
	if err := t.awaitQuorum(ctx, Waiting); err != nil {
		return err
	}
	if drain {
		if err := t.enter(ctx, Draining, nil); err != nil {
			return err
		}
		// The limit may have been changed while the node waited.
		desired, _ := t.wanted()
		if err := t.client.Drain(ctx, t.Node, cmp.Or(desired.DrainTimeout, t.target.DrainTimeout)); err != nil {
			return err
		}
		if err := t.awaitQuorum(ctx, Draining); err != nil {
			return err
		}
	}
	if t.repair, err = t.runsTarget(); err != nil {
		return err
	}
	return t.enter(ctx, Applying, nil)
}

// runsTarget asks the host if it can, since an inspection may be old, and tells the digest of only one release.
func (t *attempt) runsTarget() (bool, error) {
	if guarded, ok := t.Host.(GuardedHost); ok {
		return guarded.Runs(t.target.Digest)
	}
	return t.installed.Digest == t.target.Digest, nil
}

func (t *attempt) awaitSlot(ctx context.Context) error {
	waiting, stop := context.WithCancel(ctx)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer stop()
	wg.Go(func() {
		if err := t.volunteer(waiting, t.target.Digest); err != nil && waiting.Err() == nil {
			t.warn(err)
		}
	})
	return t.changed.Until(ctx, func() bool {
		desired, _ := t.wanted()
		l, _ := readLedger(t.ledger.Get(ledgerName))
		held, _ := l.slotOf(t.Node)
		return held == slot{Node: t.Node, Turn: int(t.turn.Load()), Digest: t.target.Digest} && !l.Paused && !desired.Paused
	})
}

// awaitQuorum holds a control-plane node in a state for as long as etcd needs it.
func (t *attempt) awaitQuorum(ctx context.Context, state State) error {
	for t.target.isControlPlane(t.installed.Group) {
		needed := t.Host.CanLeave(ctx)
		if needed == nil {
			break
		}
		if err := t.enter(ctx, state, needed); err != nil {
			return err
		}
		if err := kube.Sleep(ctx, quorumInterval); err != nil {
			return err
		}
	}
	return nil
}

// enter reports a state within the turn. The fence goes up in the same write, so it is never up unrecorded.
func (t *attempt) enter(ctx context.Context, state State, obstacle error) error {
	return t.edit(ctx, func(node *member, r *report, patch *kube.NodePatch) error {
		if !r.inTurn(int(t.turn.Load())) {
			return errOvertaken
		}
		r.set(t.target.Digest, state, obstacle)
		if state != Waiting {
			r.Fence.raise(node, patch, state == Draining)
		}
		if state == Applying && !t.repair {
			r.Unverified = true
		}
		t.report = *r
		return nil
	})
}

// conclude reports how the attempt ended.
func (t *attempt) conclude(ctx context.Context, cause error) error {
	if ctx.Err() != nil || errors.Is(cause, errOvertaken) {
		return errOvertaken
	}
	t.inspect(ctx)
	if cause == nil {
		t.installed.Digest, t.fetchOf = t.target.Digest, ""
		return t.finish(ctx, t.target.Digest)
	}
	var refusedWith *Allow
	_, unhealthy := errors.AsType[unhealthyError](cause)
	state, retryAt := Failed, time.Time{}
	switch {
	case errors.Is(cause, kube.ErrDrainTimeout):
		retryAt = time.Now().Add(max(t.target.DrainTimeout, 10*time.Second)).UTC().Truncate(time.Second)
	case t.began || unhealthy:
	case errors.Is(cause, problem.ErrRefused):
		refusedWith = &t.target.Allow
	case !errors.Is(cause, problem.ErrBadInput):
		// Neither the release nor a check is at fault, so this may pass: a registry that is down, a host that is busy.
		if t.fetchOf != t.target.bundle() {
			t.fetchOf, t.fetchFailures = t.target.bundle(), 0
		}
		state, t.nextFetch = Fetching, time.Now().Add(kube.Backoff(t.fetchFailures, 5*time.Second, 5*time.Minute))
		t.fetchFailures++
	}
	return t.edit(ctx, func(_ *member, r *report, _ *kube.NodePatch) error {
		r.set(t.target.Digest, state, cause)
		// A node that was never taken out of service needs no slot.
		r.RetryAt, r.RefusedWith, r.Open = retryAt, refusedWith, r.Open && r.Fence.Up
		if state == Failed && t.installed.Digest != t.target.Digest {
			r.Unverified = false
		}
		return nil
	})
}

// finish puts the node back in service, and ends its turn.
func (a *agent) finish(ctx context.Context, digest string) error {
	return a.edit(ctx, func(node *member, r *report, patch *kube.NodePatch) error {
		r.set(digest, Done, nil)
		r.Open, r.Released, r.Unverified = false, false, false
		r.Fence.lower(node, patch)
		return nil
	})
}

package rollout

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/waybill-dev/waybill/rollout/internal/kube"
)

// heartbeatInterval is the longest pause between two looks at the Lease, which a node may read but not watch.
const heartbeatInterval = 2 * time.Second

var errAwaitingHeartbeat = errors.New("waiting for a heartbeat from the kubelet")

// An unhealthyError says that a node did not come back after a change.
type unhealthyError struct{ error }

// verify returns nil once the node is back in working order. If it does not come back, verify undoes an unverified apply.
func (t *attempt) verify(ctx context.Context) error {
	fault := t.awaitHeartbeat(ctx, !t.report.Fence.WasDown)
	switch {
	case fault == nil || ctx.Err() != nil:
		return fault
	case !t.report.Unverified:
		return unhealthyError{fmt.Errorf("%w after %s; it ran this release before, so nothing was undone", fault, t.ReadyTimeout)}
	}
	if err := t.Host.Undo(ctx); err != nil {
		return unhealthyError{fmt.Errorf("%w %s after the apply, which could not be undone: %w", fault, t.ReadyTimeout, err)}
	}
	return unhealthyError{fmt.Errorf("%w %s after the apply, which was undone", fault, t.ReadyTimeout)}
}

// awaitHeartbeat waits until the kubelet has renewed its Lease, and the node is ready if it must be. The Ready condition alone
// proves nothing, since it outlives a silent kubelet by most of a minute. A renewal is any change from the time that the Lease
// holds now, so no two clocks need to agree.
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

// poll calls check until it returns nil or ReadyTimeout is up, and then returns its last error.
// An API that stays out of reach is such an error too, since the release may be what cut the node off.
func (t *attempt) poll(ctx context.Context, check func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, t.ReadyTimeout)
	defer cancel()
	var last error
	for round := 0; ; round++ {
		err := check(limited)
		if err == nil {
			return nil
		}
		if kube.IsRequestError(err) {
			err = fmt.Errorf("the node could not be seen to be ready (%w)", err)
		}
		if last == nil || limited.Err() == nil {
			last = err
		}
		if kube.Sleep(limited, kube.Backoff(round, heartbeatInterval/4, heartbeatInterval)) != nil {
			return last
		}
	}
}

package rollout

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/waybill-dev/waybill/rollout/internal/kube"
)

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

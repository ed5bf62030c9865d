package cluster

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// firstContactPatience is short, as a server that never answered is most often the wrong one.
	firstContactPatience = 20 * time.Second
	// patience outlasts the restart of an API server, or the start of a webhook.
	patience = 2 * time.Minute

	firstDelay = 100 * time.Millisecond
	maxDelay   = 3 * time.Second
	// quietFailures is how many failures in a row are not worth a note.
	quietFailures = 4
)

func (a *applier) retry(ctx context.Context, try func(context.Context) error) error {
	return a.retryFor(ctx, patience, try)
}

// retryFor calls try until it succeeds, fails for good, or has failed for too long.
func (a *applier) retryFor(ctx context.Context, limit time.Duration, try func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var (
		err      error
		failures int
	)
	backoff := wait.Backoff{Duration: firstDelay, Factor: 2, Cap: maxDelay, Steps: math.MaxInt}
	stopped := backoff.DelayFunc().Until(limited, true, true, func(context.Context) (bool, error) {
		err = try(ctx)
		if err == nil || ctx.Err() != nil {
			return err == nil, nil
		}
		if !mayPass(err) {
			return true, nil
		}
		failures++
		if failures > quietFailures {
			a.notef("trying again: %v", err)
		}
		return false, nil
	})
	if stopped != nil && ctx.Err() != nil {
		return fmt.Errorf("%w: %w", context.Cause(ctx), err)
	}
	return err
}

// mayPass reports whether a request that failed with err may succeed if it is sent again.
func mayPass(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		code := status.Status().Code
		// The server says 500 for an object that does not fit its schema, too, but then gives no reason.
		return code == 409 || code == 429 || code > 500 || (code == 500 && status.Status().Reason != "")
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op != "remote error" { // that one is a TLS alert
		return true
	}
	// An operator may install its own CRDs some time after it starts.
	return meta.IsNoMatchError(err) || utilnet.IsProbableEOF(err) || utilnet.IsTimeout(err) || utilnet.IsHTTP2ConnectionLost(err)
}

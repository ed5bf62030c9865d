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
	// firstContactTimeout is short, because a server that has never answered is usually the wrong one.
	firstContactTimeout = 20 * time.Second
	// retryTimeout is long enough for an API server to restart, or a webhook to start.
	retryTimeout = 2 * time.Minute

	firstDelay = 100 * time.Millisecond
	maxDelay   = 3 * time.Second
	// quietFailures is how many failures in a row are not worth a note.
	quietFailures = 4
)

func (a *applier) retry(ctx context.Context, try func(context.Context) error) error {
	return a.retryFor(ctx, retryTimeout, try)
}

// retryValue is like retry, for a function that also returns a value.
func retryValue[T any](ctx context.Context, a *applier, try func(context.Context) (T, error)) (value T, err error) {
	err = a.retry(ctx, func(ctx context.Context) (err error) {
		value, err = try(ctx)
		return err
	})
	return value, err
}

// retryFor calls try until it succeeds, returns an error that is not transient, or the limit has passed.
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
		if !isTransient(err) {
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

// isTransient reports whether a request that failed with err may succeed if it is sent again.
func isTransient(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		code := status.Status().Code
		// The server also answers 500 for an object that does not fit its schema, but then gives no reason.
		return code == 409 || code == 429 || code > 500 || (code == 500 && status.Status().Reason != "")
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op != "remote error" { // a remote error is a TLS alert
		return true
	}
	// An operator may install its own CRDs some time after it starts.
	return meta.IsNoMatchError(err) || utilnet.IsProbableEOF(err) || utilnet.IsTimeout(err) || utilnet.IsHTTP2ConnectionLost(err)
}

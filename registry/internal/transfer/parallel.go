package transfer

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"
)

// A once does the work for each key a single time, and gives all callers the same result.
type once[K comparable, V any] struct{ calls sync.Map }

type call[V any] struct {
	// Waiting on a channel, rather than in a sync.Once, lets the fake clock of testing/synctest advance.
	done  chan struct{}
	value V
	err   error
}

func (o *once[K, V]) do(key K, work func() (V, error)) (V, error) {
	stored, started := o.calls.LoadOrStore(key, &call[V]{done: make(chan struct{})})
	c := stored.(*call[V])
	if !started {
		c.value, c.err = work()
		close(c.done)
	}
	<-c.done
	return c.value, c.err
}

// collectErrors calls work for all elements at once, and returns every distinct error, in order.
// The limit on the requests to each host bounds how much runs in parallel.
func collectErrors[T any](elements []T, work func(int, T) error) error {
	errs := make([]error, len(elements))
	var group sync.WaitGroup
	for i, element := range elements {
		group.Go(func() { errs[i] = work(i, element) })
	}
	group.Wait()
	seen := map[string]bool{}
	for i, err := range errs {
		if err == nil {
			continue
		}
		if seen[err.Error()] {
			errs[i] = nil
		}
		seen[err.Error()] = true
	}
	return errors.Join(errs...)
}

// untilError calls work for all elements at once, and cancels them all at the first error.
func untilError[T any](ctx context.Context, elements []T, work func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, element := range elements {
		group.Go(func() error { return work(ctx, element) })
	}
	return group.Wait()
}

// await waits until done is closed.
func await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

package kube

import (
	"context"
	"math"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Backoff returns a function whose successive results double from first up to limit. Each is reduced by up to half at random,
// so that many nodes do not retry at the same moment.
func Backoff(first, limit time.Duration) wait.DelayFunc {
	return wait.Backoff{Duration: first / 2, Cap: limit / 2, Factor: 2, Jitter: 1, Steps: math.MaxInt}.DelayFunc()
}

// Retry calls try, and again after each delay, until it reports that it is done. It returns the error of that last call,
// or the cause of ctx if that is done first.
func Retry(ctx context.Context, delay wait.DelayFunc, try func() (done bool, err error)) error {
	for {
		if done, err := try(); done {
			return err
		}
		if Sleep(ctx, delay()) != nil || ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

// InBackground runs each task in a goroutine. stop ends the tasks' context, and waits until they have returned.
func InBackground(ctx context.Context, tasks ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	for _, task := range tasks {
		wg.Go(func() { task(ctx) })
	}
	return func() {
		cancel()
		wg.Wait()
	}
}

// Sleep waits for d. If ctx is done first, it returns the cause.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

// A Signal notifies any number of goroutines of a change. The zero value is ready to use.
type Signal struct {
	mu   sync.Mutex
	next chan struct{}
}

// Next returns a channel that the next change closes. Call it before reading the state that may change.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

// Until calls done now and after each change, until it returns true.
func (s *Signal) Until(ctx context.Context, done func() bool) error {
	for {
		next := s.Next()
		if done() {
			return nil
		}
		select {
		case <-next:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (s *Signal) fire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}

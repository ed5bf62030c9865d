package oci

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// The least time between writing a tag and reading it again. Another writer must finish its own read and write within it.
const (
	// TagGrace is for the tag of a release or an image, which two runs rarely want for different digests.
	TagGrace = 100 * time.Millisecond
	// SignatureGrace is for the tags that all signers of a digest share.
	SignatureGrace = 500 * time.Millisecond
)

// maxUpdates bounds how often one tag is written while other runs keep overwriting it.
const maxUpdates = 10

// An Update reads a tag, and writes it if it is not as it should be. It reports whether it wrote.
type Update func(ctx context.Context) (changed bool, err error)

// A Confirmation takes the place of the lock that a registry lacks. Two runs may both read a tag
// and then both write it, so that the second write undoes the first. Therefore each update
// that wrote is repeated after a pause, until it finds nothing to do. It is safe for concurrent use.
type Confirmation struct {
	needed bool

	mu      sync.Mutex
	pending []pendingUpdate
	due     time.Time
}

type pendingUpdate struct {
	update Update
	grace  time.Duration
}

// NewConfirmation returns a Confirmation for writes to a store. It repeats nothing in a store that has a lock.
func NewConfirmation(store Store) *Confirmation {
	return &Confirmation{needed: store != nil && !store.Traits().Locks}
}

// Do runs an update. If the update wrote, Wait repeats it after a pause: grace, or the time that the update took if that is longer.
func (c *Confirmation) Do(ctx context.Context, grace time.Duration, update Update) (changed bool, err error) {
	const maxPause = 5 * time.Second
	started := time.Now()
	for range maxUpdates {
		changed, err = update(ctx)
		if !errors.Is(err, ErrTagMoved) {
			break
		}
	}
	if err != nil || !changed || !c.needed {
		return changed, err
	}
	due := time.Now().Add(max(grace, min(time.Since(started), maxPause)))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending = append(c.pending, pendingUpdate{update, grace})
	if due.After(c.due) {
		c.due = due
	}
	return true, nil
}

// Wait returns once every update that wrote has found its result still in place.
func (c *Confirmation) Wait(ctx context.Context) error {
	for range maxUpdates {
		c.mu.Lock()
		pending, due := c.pending, c.due
		c.pending = nil
		c.mu.Unlock()
		if len(pending) == 0 {
			return nil
		}
		select {
		case <-time.After(time.Until(due)):
		case <-ctx.Done():
			return ctx.Err()
		}
		var group errgroup.Group
		for _, p := range pending {
			group.Go(func() error {
				_, err := c.Do(ctx, p.grace, p.update)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return fmt.Errorf("a tag was written %d times and did not stay: another run keeps overwriting it, or the registry drops it",
		maxUpdates)
}

package node

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/waybill-dev/waybill/node/internal/state"
)

// Recover finishes or undoes an interrupted change without using the network, and returns the names of the releases concerned.
// Unlike Repair, it leaves drift alone, and it waits if another process is changing the host.
//
// With filesOnly, it writes the files and starts no service, which suits an early stage of booting.
// The restarts and the health check then stay pending until the next call.
func (n *Node) Recover(ctx context.Context, filesOnly bool) ([]string, error) {
	names := []string{}
	// Most boots have nothing to recover, and taking the lock would make an apply that starts at the same time fail.
	releases, err := n.store.Load()
	if err != nil || !slices.ContainsFunc(releases, func(release *state.Release) bool { return release.Journal != nil }) {
		return names, err
	}
	r, err := n.beginWaiting(ctx, filesOnly)
	if err != nil {
		return nil, err
	}
	defer r.end()
	for name := range r.interrupted {
		names = append(names, name)
	}
	for _, release := range r.releases {
		if release.Journal != nil {
			names = append(names, release.Name)
			r.log.Info("Writing the files of the interrupted " + release.Journal.Operation + " of " + release.Name)
			err = errors.Join(err, r.runner().WriteFiles(ctx, release))
		}
	}
	slices.Sort(names)
	return names, err
}

// beginWaiting is like begin, but waits for the lock. At boot a check may hold it, and nothing would start the recovery again.
func (n *Node) beginWaiting(ctx context.Context, readOnly bool) (*run, error) {
	r, err := n.begin(ctx, readOnly)
	if !errors.Is(err, state.ErrBusy) {
		return r, err
	}
	n.log.Info("Waiting for another waybill-node to end")
	// After a timeout, err is still ErrBusy.
	_ = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, n.timeout, false, func(context.Context) (bool, error) {
		r, err = n.begin(ctx, readOnly)
		return !errors.Is(err, state.ErrBusy), nil
	})
	if errors.Is(err, state.ErrBusy) && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return r, err
}

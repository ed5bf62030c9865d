package node

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/waybill-dev/waybill/node/internal/state"
)

// Recover finishes or undoes an interrupted change without using the network, and returns the names of the releases concerned.
// Unlike Repair, it leaves drift alone, and it waits if another process is changing the host.
//
// With filesOnly, it writes the files and starts no service, which suits an early stage of booting.
// The restarts and the health check then stay pending until the next call.
func (n *Node) Recover(ctx context.Context, filesOnly bool) ([]string, error) {
	names := []string{}
	// On most boots there is nothing to do, and the lock would turn away an apply that starts then.
	releases, err := n.store.Load()
	if err != nil || !slices.ContainsFunc(releases, func(release *state.Release) bool { return release.Journal != nil }) {
		return names, err
	}
	r, err := n.beginInTurn(ctx, filesOnly)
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

// beginInTurn waits for the host. At a boot a check may hold it, and nothing would start the recovery again.
func (n *Node) beginInTurn(ctx context.Context, readOnly bool) (*run, error) {
	deadline := time.After(n.timeout)
	for first := true; ; first = false {
		r, err := n.begin(ctx, readOnly)
		if !errors.Is(err, state.ErrBusy) {
			return r, err
		}
		if first {
			n.log.Info("Waiting for another waybill-node to end")
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-deadline:
			return nil, err
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

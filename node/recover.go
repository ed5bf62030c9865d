package node

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/waybill-dev/waybill/node/internal/state"
)

// RecoverOptions says how far to go with an interrupted change.
type RecoverOptions struct {
	// FilesOnly puts all files on one side of the change and starts nothing, as
	// early in a boot. The restarts and the wait for health stay pending.
	FilesOnly bool
}

// Recover finishes or undoes what an interrupted run left, with no network, and returns
// the names of the releases concerned. Unlike a repair, it leaves drift alone, and waits for a run that holds the host.
func (n *Node) Recover(ctx context.Context, options RecoverOptions) ([]string, error) {
	names := []string{}
	// On most boots there is nothing to do, and the lock would turn away an apply that starts then.
	releases, err := n.store.Load()
	if err != nil || !slices.ContainsFunc(releases, func(release *state.Release) bool { return release.Journal != nil }) {
		return names, err
	}
	r, err := n.beginInTurn(ctx, options.FilesOnly)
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
			r.logf("Writing the files of the interrupted %s of %s", release.Journal.Operation, release.Name)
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
			n.logf("Waiting for another waybill-node to end")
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

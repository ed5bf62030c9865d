package node

import (
	"context"

	"github.com/waybill-dev/waybill/node/internal/state"
)

// Uninstall removes a release's files and state, and restores the files that it adopted. The data that its services wrote is kept. The
// result has no name if the release is already gone. The name may be empty if the host has only one release.
func (n *Node) Uninstall(ctx context.Context, name string, options ChangeOptions) (*Result, error) {
	r, err := n.begin(ctx, options.DryRun)
	if err != nil {
		return nil, err
	}
	defer r.end()
	for finished, journal := range r.interrupted {
		// This run has just finished that uninstall. It must not go on to remove the only remaining release.
		if journal.Operation == uninstallOperation && r.find(finished) == nil && (name == "" || name == finished) {
			return r.emptyResult(uninstallOperation), nil
		}
	}
	if len(r.releases) == 0 {
		if r.lock != nil && !r.readOnly {
			// The last uninstall may have been interrupted after closing its journal and before removing the recovery units.
			r.cleanUp(ctx, &state.Release{}, nil)
		}
		return r.emptyResult(uninstallOperation), nil
	}
	release, err := r.pick(name)
	if err != nil {
		return nil, err
	}
	return (&change{run: r, operation: uninstallOperation, release: release, force: options.Force}).checkAndExecute(ctx)
}

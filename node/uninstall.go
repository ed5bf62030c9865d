package node

import (
	"context"

	"github.com/waybill-dev/waybill/node/internal/state"
)

// Uninstall removes a release's files and state, and puts back what it adopted.
// What its services wrote stays. The result has no name if the release is gone already.
func (n *Node) Uninstall(ctx context.Context, options ChangeOptions) (*Result, error) {
	r, err := n.begin(ctx, options.DryRun)
	if err != nil {
		return nil, err
	}
	defer r.end()
	for name, journal := range r.interrupted {
		// Having finished one uninstall, it must not take the only release that is left for the one meant.
		if journal.Operation == uninstallOperation && r.find(name) == nil && (options.Name == "" || options.Name == name) {
			return r.emptyResult(uninstallOperation), nil
		}
	}
	if len(r.releases) == 0 {
		if r.lock != nil && !r.readOnly {
			// The last uninstall may have been cut off between its journal and the agent's own files.
			r.tidy(ctx, &state.Release{}, nil)
		}
		return r.emptyResult(uninstallOperation), nil
	}
	release, err := r.pick(options.Name)
	if err != nil {
		return nil, err
	}
	return (&change{run: r, operation: uninstallOperation, release: release, force: options.Force}).checkAndCarryOut(ctx)
}

package node

import (
	"context"

	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/problem"
)

// Rollback returns a release to its previous generation, and discards the current one. It does not use the network.
// The name may be empty if the host has only one release.
func (n *Node) Rollback(ctx context.Context, name string, options ChangeOptions) (*Result, error) {
	r, err := n.begin(ctx, options.DryRun)
	if err != nil {
		return nil, err
	}
	defer r.end()
	release, err := r.pick(name)
	if err == nil {
		err = r.unfinished()
	}
	if err != nil {
		return nil, err
	}
	generations := release.Generations
	if !wentBack(r.interrupted[release.Name]) {
		generations = generations[1:]
	}
	if len(generations) == 0 {
		return nil, problem.BadInputf("%s has no earlier generation on this host; apply an earlier digest, or uninstall it", release.Name)
	}
	c := &change{
		run: r, operation: rollbackOperation, release: release, target: generations[0], earlier: generations[1:],
		adopt: options.Adopt, force: options.Force,
	}
	return c.checkAndExecute(ctx)
}

// wentBack reports whether finishing an interrupted journal has already made the rollback that the caller asks for.
func wentBack(journal *state.Journal) bool {
	if journal == nil {
		return false
	}
	undone := journal.Failure != ""
	return (journal.Operation == rollbackOperation && !undone) || (journal.Operation == applyOperation && undone)
}

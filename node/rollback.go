package node

import (
	"context"

	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/problem"
)

// ChangeOptions configures [Node.Rollback], [Node.Repair] and [Node.Uninstall].
type ChangeOptions struct {
	// Name is the name of the release. It may be empty if the host has only one. Repair takes an empty name to mean every release.
	Name string
	// Adopt, Force and DryRun are as in [ApplyOptions].
	Adopt, Force, DryRun bool
}

// Rollback returns a release to its previous generation, and discards the current one. It does not use the network.
func (n *Node) Rollback(ctx context.Context, options ChangeOptions) (*Result, error) {
	r, err := n.begin(ctx, options.DryRun)
	if err != nil {
		return nil, err
	}
	defer r.end()
	release, err := r.pick(options.Name)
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

package node

import (
	"cmp"
	"context"
	"slices"

	"github.com/waybill-dev/waybill/bundle"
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
	if err := cmp.Or(err, r.unfinished()); err != nil {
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
	return c.revert(ctx, options)
}

// revert is checkAndExecute with the caller's own checks.
func (c *change) revert(ctx context.Context, options ChangeOptions) (*Result, error) {
	var problems problem.List
	if options.Check != nil {
		problems = options.Check(ctx, c.describeTarget(bundle.NodeGroup{}))
	}
	if err := c.check(ctx, problems); err != nil {
		return nil, err
	}
	return c.execute(ctx, nil)
}

// wentBack reports whether finishing an interrupted journal has already made the rollback that the caller asks for.
func wentBack(journal *state.Journal) bool {
	if journal == nil {
		return false
	}
	undone := journal.Failure != ""
	return (journal.Operation == rollbackOperation && !undone) || (journal.Operation == applyOperation && undone)
}

// Undo takes the host off the bundle with that digest, after the bundle has turned out to be faulty. It is meant to run unattended, and
// does not use the network. It returns to the latest generation of another bundle, or uninstalls the release if this bundle was its first.
// It adopts files as needed, waits if another process is changing the host, and keeps the earlier files even if their services do not come
// up.
//
// If no release is on that digest, Undo does nothing and the result has no name, so it is safe to repeat. Like Rollback, it refuses to
// start a service on data that a later version has written.
func (n *Node) Undo(ctx context.Context, digest string) (*Result, error) {
	if digest == "" {
		return nil, problem.BadInputf("the digest to undo is empty")
	}
	r, err := n.beginWaiting(ctx, false)
	if err != nil {
		return nil, err
	}
	defer r.end()
	i := slices.IndexFunc(r.releases, func(release *state.Release) bool { return release.Current().Digest == digest })
	if i < 0 {
		return r.emptyResult(rollbackOperation), nil
	}
	release := r.releases[i]
	generations := release.Generations
	c := &change{run: r, operation: rollbackOperation, release: release, adopt: true, final: true}
	switch back := slices.IndexFunc(generations, func(g state.Generation) bool { return g.Digest != digest }); {
	case back >= 0:
		c.target, c.earlier = generations[back], generations[back+1:]
	case generations[len(generations)-1].Number == 1:
		c.operation = uninstallOperation
	default:
		return nil, problem.BadInputf("%s has no generation of another bundle left on this host; apply an earlier digest", release.Name)
	}
	return c.checkAndExecute(ctx)
}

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
	return (&change{run: r, operation: uninstallOperation, release: release, force: options.Force}).revert(ctx, options)
}

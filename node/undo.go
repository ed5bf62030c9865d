package node

import (
	"context"
	"slices"

	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/problem"
)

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

package node

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/waybill-dev/waybill/node/internal/desired"
	"github.com/waybill-dev/waybill/node/internal/planner"
	"github.com/waybill-dev/waybill/node/internal/state"
)

// AmendOptions configures [Node.Amend].
type AmendOptions struct {
	// Release names the release, Fact one of its facts that is not secret, and Value the fact's new value.
	Release, Fact, Value string
	// Unattended makes Amend fail, and change nothing, if the host is busy, or if anything else would change or the node needs a drain.
	Unattended bool
}

// Amend gives a fact another value, and restarts the services whose files that changes. It suits a fact that describes the cluster, and
// not the release: it makes no new generation, and changes the earlier ones too, so that a rollback keeps the value. It does not use the
// network. If a service does not stay up, it restores the files.
func (n *Node) Amend(ctx context.Context, options AmendOptions) (*Result, error) {
	begin := n.beginWaiting
	if options.Unattended {
		begin = n.begin
	}
	r, err := begin(ctx, false)
	if err != nil {
		return nil, err
	}
	defer r.end()
	release, err := r.pick(options.Release)
	if err := cmp.Or(err, r.unfinished()); err != nil {
		return nil, err
	}
	c := &change{run: r, operation: repairOperation, release: release, earlier: slices.Clone(release.Generations[1:])}
	if c.target, err = c.refill(release.Current(), options); err != nil {
		return nil, err
	}
	for i, generation := range c.earlier {
		// A damaged generation is no reason to leave the current one as it is.
		if amended, err := c.refill(generation, options); err == nil {
			c.earlier[i] = amended
		}
	}
	if err := c.check(ctx, nil); err != nil {
		return nil, err
	}
	if err := c.checkUnattended(); options.Unattended && err != nil {
		return nil, fmt.Errorf("not changing the fact %s yet: %w", options.Fact, err)
	}
	// An execution stores only what the target needs.
	for _, content := range c.contents {
		if _, _, err := c.blobs().Put(bytes.NewReader(content)); err != nil {
			return nil, err
		}
	}
	return c.execute(ctx, nil)
}

func (c *change) refill(generation state.Generation, options AmendOptions) (state.Generation, error) {
	stored, err := readStored(c.blobs(), generation)
	if err != nil {
		return generation, fmt.Errorf("%s: %w", c.release.Name, err)
	}
	return desired.Refill(stored.bundle, generation, options.Fact, options.Value, c.contents)
}

// checkUnattended says what the plan would do that someone has to decide, or that has to wait for the node's turn.
func (c *change) checkUnattended() error {
	drifted := slices.IndexFunc(c.plan.Changes, func(f planner.Change) bool { return f.Drifted })
	switch {
	case drifted >= 0:
		return fmt.Errorf("%s differs from what was applied", c.plan.Changes[drifted].Path)
	case len(c.release.Pending)+len(c.reload.services) > 0:
		return errors.New("other services have yet to restart")
	case c.plan.Drain:
		return errors.New("the node would have to be drained")
	}
	return nil
}

package system

import (
	"context"
	"fmt"

	"github.com/waybill-dev/waybill/internal/hostpath"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/problem"
)

// TryAgent implements Host. A trial after the files are written is not enough: an irreversible change would keep a broken agent.
func (l *Live) TryAgent(ctx context.Context, from state.Generation, staged Staged) error {
	before, _ := programOf(from, hostpath.AgentName)
	next, _ := programOf(staged.Generation, hostpath.AgentName)
	// One that is not a carried file may be too old to have a self-test.
	if next.FromFile == nil || next.Digest == before.Digest {
		return nil
	}
	defer l.stopLoader()
	program, err := l.unpack(ctx, staged, next)
	if err != nil {
		return fmt.Errorf("unpacking the release's %s: %w; nothing was changed", hostpath.AgentName, err)
	}
	l.log.Info("Trying the release's " + hostpath.AgentName)
	_, err = l.run(ctx, program, "self-test")
	if err != nil && ctx.Err() == nil {
		return problem.Refusedf("the release's %s fails its self-test on this host, so nothing was changed: %w", hostpath.AgentName, err)
	}
	return err
}

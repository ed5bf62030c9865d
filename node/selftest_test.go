package node

import (
	"context"
	"os"
	"testing"

	"github.com/waybill-dev/waybill/test/errkind"
)

func TestAnAgentThatCannotReadItsReleaseGivesWayToTheOld(t *testing.T) {
	const agent, trial = "/opt/bin/waybill-node", "trial.service"
	release := func(version string) *testRelease {
		return newRelease(t, "platform", version).unit(trial, "").binary(agent, "agent "+version, trial)
	}
	h := newHost(t)
	unreadable := false
	h.run().fail = func(call string) error {
		if call != "restart "+trial {
			return nil
		}
		releases, err := h.store.Load()
		must(t, err)
		if unreadable {
			must(t, os.WriteFile(h.path(h.store.Blobs("platform").Path(releases[0].Journal.Next.Current().Layer)), nil, 0o600))
		}
		defer h.forbidWrites()()
		return h.SelfTest()
	}
	options := ApplyOptions{NoVerify: true}
	h.mustApply(release("1"), options)
	unreadable = true
	_, err := h.try(release("2"), options)
	wantError(t, err, errkind.Refused, "reading platform 2", "was undone")
	equal(t, "agent", h.tree()[agent], "0755 agent 1")
	equal(t, "pending", h.status().PendingRestarts, []string{})
}

func TestAnAgentThatCannotStartIsRefusedBeforeTheDrainOfAnIrreversibleChange(t *testing.T) {
	h := newHost(t)
	system := h.run()
	h.mustApply(platform(t, "1"), defaults())
	before := h.tree()
	system.calls, system.agentErr = nil, errInjected
	_, err := h.try(platform(t, "2"), with(func(o *ApplyOptions) {
		o.Irreversible, o.BeforeChange = true, func(context.Context, *Result) error { return system.call("drain") }
	}))
	wantError(t, err, errkind.Failed, errInjected.Error())
	equal(t, "calls", system.took(), nil)
	equal(t, "files", h.tree(), before)
}

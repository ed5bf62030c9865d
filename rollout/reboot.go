package rollout

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/waybill-dev/waybill/internal/kube"
)

const (
	rebootTask = "reboot"
	// rebootAnnotation holds a Node's rebootJournal. It is apart from the report and the slot table, because programs that do not know
	// its fields rewrite those, and apart from the desired state, which a GitOps tool may own.
	rebootAnnotation = "waybill.dev/reboot"
	// DefaultBootTimeout is how long a node may be away for a reboot, unless RebootOptions says otherwise.
	DefaultBootTimeout = 20 * time.Minute
)

// The states of a request to reboot.
const (
	// RebootRequested is the state until the node has finished the request.
	RebootRequested   = "requested"
	rebootDone        = "rebooted"
	rebootNotRequired = "not-required"
)

// A Machine is a host that an agent can reboot.
type Machine interface {
	// BootID returns a value that is different after each boot.
	BootID() (string, error)
	// CanUpdate reports whether the host has a command that updates its operating system.
	CanUpdate() bool
	// Update runs that command, and reports whether the host then asks for a reboot. It may be called again if the agent is killed.
	Update(ctx context.Context) (rebootRequired bool, err error)
	// Reboot starts a reboot, and may return before the host goes down.
	Reboot(ctx context.Context) error
}

// A rebootJournal holds an operator's request to reboot a node, and how far the node has got with it. The agent records each step before
// it takes the next, so one request causes at most one reboot, wherever the agent is killed.
type rebootJournal struct {
	Version int `json:"version"`
	// ID tells one request from the next.
	ID             string `json:"id"`
	SkipUpdate     bool   `json:"skipUpdate,omitempty"`
	TimeoutSeconds int    `json:"timeoutSeconds,omitempty"`
	// BootID is the boot that has to end. It is set once any update is over. From then on, any other boot fulfils the request.
	BootID string `json:"bootID,omitempty"`
	// Deadline is when the agent should be back, by the node's clock. It is set only while the machine reboots.
	Deadline time.Time `json:"deadline,omitzero"`
	// Outcome is rebootDone or rebootNotRequired once the node is back in service.
	Outcome string `json:"outcome,omitempty"`
}

func (j rebootJournal) isOpen() bool { return j.ID != "" && j.Outcome == "" }

func (j rebootJournal) state() string {
	if j.isOpen() {
		return RebootRequested
	}
	return j.Outcome
}

func (j rebootJournal) timeout() time.Duration {
	return cmp.Or(time.Duration(max(j.TimeoutSeconds, 0))*time.Second, DefaultBootTimeout)
}

// store adds the journal to a patch of its Node.
func (j rebootJournal) store(patch *kube.NodePatch) error {
	j.Version = formatVersion
	text, err := json.Marshal(j)
	patch.Metadata.Annotations[rebootAnnotation] = new(string(text))
	return err
}

// isOverdue reports whether the node should be back from its reboot by now.
func (n *nodeInfo) isOverdue() bool {
	return n.report.isPerforming() && n.report.State == stateApplying && n.reboot.isOpen() &&
		!n.reboot.Deadline.IsZero() && time.Now().After(n.reboot.Deadline)
}

// bootBefore returns the ID of the boot that the turn has ended, or "" if it is not a turn for a reboot.
func (t *turn) bootBefore() string {
	if node := t.self.Get(t.Node); node != nil && t.task == rebootTask && node.reboot.isOpen() {
		return node.reboot.BootID
	}
	return ""
}

// A rebootTurn carries out one request to reboot.
type rebootTurn struct {
	*taskTurn
	// journal is the request as it was when this agent took it up.
	journal rebootJournal
	outcome string
}

// reboot takes a request as far as this boot of the machine can.
func (a *agent) reboot(ctx context.Context, turn *taskTurn, journal rebootJournal) error {
	t := &rebootTurn{taskTurn: turn, journal: journal, outcome: rebootDone}
	t.withdrawn = func() bool {
		node := a.self.Get(a.Node)
		return node == nil || node.reboot.ID != journal.ID || node.reboot.SkipUpdate != journal.SkipUpdate
	}
	t.onSuccess = func(node *nodeInfo, _ *report, patch *kube.NodePatch) error {
		if node.reboot.ID != journal.ID {
			return nil
		}
		closed := node.reboot
		closed.Outcome = t.outcome
		return closed.store(patch)
	}
	return t.conclude(ctx, t.run(ctx, func(running context.Context, begin func(bool) error) error {
		return t.updateAndReboot(ctx, running, begin)
	}))
}

// updateAndReboot runs the update with running, which outlasts a signal to the agent. All else ends with ctx, so that the agent does not
// hold up the shutdown.
func (t *rebootTurn) updateAndReboot(ctx, running context.Context, begin func(drain bool) error) error {
	boot, err := t.Machine.BootID()
	if err != nil {
		return err
	}
	if t.journal.BootID != "" && t.journal.BootID != boot {
		return t.record(ctx, t.journal.BootID, time.Time{})
	}
	if t.journal.BootID == "" && !t.journal.SkipUpdate && t.Machine.CanUpdate() {
		if err := begin(false); err != nil {
			return err
		}
		required, err := t.Machine.Update(running)
		if err != nil || !required {
			t.outcome = rebootNotRequired
			return err
		}
	}
	if t.hasSlot || t.journal.BootID != "" {
		// The update is over. This also clears the deadline of a reboot that did not happen.
		if err := t.record(ctx, boot, time.Time{}); err != nil {
			return err
		}
	}
	if err := begin(true); err != nil {
		return err
	}
	if err := t.record(ctx, boot, time.Now().Add(t.journal.timeout())); err != nil {
		return err
	}
	t.Logger.Info("Rebooting")
	if err := t.Machine.Reboot(ctx); err != nil {
		// The shutdown may have killed the command just before it signals the agent.
		return cmp.Or(kube.Sleep(ctx, 10*time.Second), err)
	}
	if err := kube.Sleep(ctx, t.journal.timeout()); err != nil {
		return err
	}
	return fmt.Errorf("the host was told to reboot, but was still running %s later", t.journal.timeout())
}

// record writes a step in the journal, unless the request has been withdrawn.
func (t *rebootTurn) record(ctx context.Context, bootID string, deadline time.Time) error {
	return t.edit(ctx, func(node *nodeInfo, _ *report, patch *kube.NodePatch) error {
		if node.reboot.ID != t.journal.ID {
			return errSuperseded
		}
		next := node.reboot
		next.BootID, next.Deadline = bootID, deadline.UTC().Truncate(time.Second)
		return next.store(patch)
	})
}

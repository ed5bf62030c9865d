package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/waybill-dev/waybill/internal/kube"
)

// taskInterval is how often an agent asks its tasks whether they need a turn.
const taskInterval = time.Minute

// A Task is maintenance that a node does on its own initiative and that may interrupt its services, such as renewing certificates.
// It takes a turn as a release does, within the same budget. A release that the node does not run yet goes first.
type Task struct {
	// Name identifies the task in the node's status, and to an agent that restarts during the task's turn.
	Name string
	// Run is called once a minute. If there is work to do, it calls begin, which returns when the node has a slot, etcd can spare the node
	// and, if drain is set, its pods are evicted. Run must return any error from begin. It may call begin again, to drain later.
	//
	// Once begin has returned nil, ctx is no longer cancelled, and an error halts the rollout. If the agent is killed, the next one calls
	// Run in the same turn, so Run must recognise work that is half done.
	Run func(ctx context.Context, begin func(drain bool) error) error
}

// isPerforming reports whether a task has taken the node out of service. The node then has its slot, whatever has changed since.
func (r *report) isPerforming() bool {
	return r.Task != "" && r.InTurn && (r.State == stateDraining || r.State == stateApplying)
}

// awaitsTask reports whether the node has a turn to take up again that is not for the desired digest's release. That includes a node that
// is retried when no digest is desired, since it must be verified before it goes back into service.
func (r *report) awaitsTask(digest string) bool {
	if digest == "" {
		return r.Task != "" || (r.State == statePending && r.Maintenance.Active)
	}
	return r.Task != "" && r.Target == digest
}

func (n *nodeInfo) hasTask() bool { return n.report.Task != "" || n.reboot.isOpen() }

func (a *agent) taskNames() (names []string) {
	if a.Machine != nil {
		names = append(names, rebootTask)
	}
	for _, task := range a.Tasks {
		names = append(names, task.Name)
	}
	return names
}

// startTask gives a turn to the first task that needs one. It returns when to call it again.
func (a *agent) startTask(ctx context.Context, desired Desired) (wake time.Time, err error) {
	node := a.self.Get(a.Node)
	switch {
	case node == nil || node.report.InTurn || node.report.State == stateFailed:
		return wake, nil
	case node.reboot.isOpen() && a.Machine != nil:
		return time.Now(), a.reboot(ctx, a.newTaskTurn(rebootTask, node.report, desired), node.reboot)
	case len(a.Tasks) == 0:
		return wake, nil
	case time.Now().Before(a.tasksAt):
		return a.tasksAt, nil
	}
	a.tasksAt, a.taskErr = time.Now().Add(taskInterval), nil
	var failures error
	for _, task := range a.Tasks {
		t := a.newTaskTurn(task.Name, node.report, desired)
		err := t.run(ctx, task.Run)
		if t.report.InTurn || ctx.Err() != nil {
			return time.Now(), t.conclude(ctx, err)
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", task.Name, err))
		}
	}
	a.taskErr = failures
	return time.Now(), nil
}

// resumeTask continues the turn that the report shows. If its task is gone, the node is only verified and put back in service.
func (a *agent) resumeTask(ctx context.Context, r report, desired Desired) error {
	t := a.newTaskTurn(r.Task, r, desired)
	if r.isPerforming() {
		t.target.Digest, t.hasSlot = r.Target, true
		t.number.Store(int64(r.Turn))
	}
	if node := a.self.Get(a.Node); node != nil && r.Task == rebootTask && node.reboot.isOpen() && a.Machine != nil {
		return a.reboot(ctx, t, node.reboot)
	}
	var err error
	if i := slices.IndexFunc(a.Tasks, func(task Task) bool { return task.Name == r.Task }); i >= 0 {
		err = t.run(ctx, a.Tasks[i].Run)
	}
	return t.conclude(ctx, err)
}

// A taskTurn is one call of a task, with the turn that it may take.
type taskTurn struct {
	turn
	hasSlot bool
	// withdrawn, if set, reports whether the task is no longer wanted.
	withdrawn func() bool
	// onSuccess, if set, adds to the write that ends the turn.
	onSuccess nodeEdit
}

func (a *agent) newTaskTurn(name string, r report, desired Desired) *taskTurn {
	return &taskTurn{turn: turn{agent: a, target: desired, task: name, report: r}}
}

// run calls a task. If begin has failed, it returns that error, whatever the task has made of it.
func (t *taskTurn) run(ctx context.Context, task func(context.Context, func(bool) error) error) error {
	running, stopRunning := context.WithCancel(context.WithoutCancel(ctx))
	defer stopRunning()
	commit := context.AfterFunc(ctx, stopRunning)
	defer commit()
	var beginErr error
	err := task(running, func(drain bool) error {
		beginErr = t.begin(ctx, drain)
		if beginErr == nil {
			commit()
			beginErr = ctx.Err()
		}
		return beginErr
	})
	return cmp.Or(beginErr, err)
}

func (t *taskTurn) begin(ctx context.Context, drain bool) error {
	// A node that is out of service must not report that it waits, because it would then lose its claim to go on without a new slot.
	state := stateApplying
	if drain {
		state = stateDraining
	}
	if !t.hasSlot {
		state = stateWaiting
	}
	wanted, stop := t.untilSuperseded(ctx, func() bool {
		desired, invalid := t.desiredState()
		releaseGoesFirst := state == stateWaiting && (invalid != nil || desired.Digest != t.target.Digest)
		return releaseGoesFirst || t.ended() || (t.withdrawn != nil && t.withdrawn())
	})
	defer stop()
	if !t.hasSlot {
		if err := t.acquireSlot(wanted); err != nil {
			return err
		}
	}
	if err := t.prepare(wanted, state, drain); err != nil {
		return err
	}
	t.hasSlot = true
	return t.enter(wanted, stateApplying, nil)
}

// conclude verifies a node that was out of service, and writes the turn's outcome in the report. If the agent is told to stop, it leaves
// that to the next one.
func (t *taskTurn) conclude(ctx context.Context, cause error) error {
	if cause == nil && t.report.Maintenance.Active {
		if err := t.awaitHeartbeat(ctx, !t.report.Maintenance.WasDown); err != nil {
			cause = fmt.Errorf("%w after %s", err, t.ReadyTimeout)
		}
	}
	if ctx.Err() != nil || errors.Is(cause, errSuperseded) {
		return errSuperseded
	}
	t.inspect(ctx)
	return t.edit(ctx, func(node *nodeInfo, r *report, patch *kube.NodePatch) error {
		if cause != nil {
			r.set(t.target.Digest, stateFailed, cause)
			// A node that was never taken out of service needs no slot.
			r.Task, r.InTurn = t.task, r.InTurn && r.Maintenance.Active
			if errors.Is(cause, kube.ErrDrainTimeout) {
				r.RetryAt = t.nextDrain()
			}
			return nil
		}
		r.set(t.target.Digest, stateDone, nil)
		r.endTurn(node, patch)
		if t.onSuccess == nil {
			return nil
		}
		return t.onSuccess(node, r, patch)
	})
}

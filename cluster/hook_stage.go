package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/waybill-dev/waybill/cluster/internal/health"
	"github.com/waybill-dev/waybill/cluster/internal/inventory"
	"github.com/waybill-dev/waybill/cluster/internal/plan"
	"github.com/waybill-dev/waybill/problem"
)

// postHookTimeout is how long post-hooks wait for their component to become healthy. They then run anyway, because some charts' pods
// become ready only after such a hook has run. Plain `helm install` runs it without waiting.
const postHookTimeout = 3 * time.Minute

// componentStates returns the recorded state of each component, and an initial state for each that the inventory lacks.
func (a *applier) componentStates(record *inventory.Inventory) map[string]inventory.Component {
	states := map[string]inventory.Component{}
	maps.Copy(states, record.Components)
	listedUnder := map[plan.ID]string{}
	for _, entry := range record.Objects {
		listedUnder[entry.ID] = entry.Component
	}
	for _, step := range a.steps {
		state, recorded := states[step.Name]
		// Format 1 also lists the components that a failed apply never reached.
		unstarted := record.Format == 1 && state.Digest != a.bundle.Digest.String() &&
			!slices.ContainsFunc(record.Objects, func(e inventory.Entry) bool {
				return e.Component == step.Name && !e.IsNamespace() && a.snapshot[e.ID] != nil
			})
		if !recorded || unstarted {
			states[step.Name] = inventory.Component{Installed: a.wasInstalled(step, listedUnder)}
		}
	}
	return states
}

// wasInstalled reports whether a component that the inventory lacks is already running: under another owner, under another name, or
// because the inventory was lost. Objects that survive an uninstall are no evidence of that.
func (a *applier) wasInstalled(step *plan.Step, listedUnder map[plan.ID]string) bool {
	return slices.ContainsFunc(step.Objects, func(o *unstructured.Unstructured) bool {
		id := plan.IDOf(o)
		stored := a.snapshot[id]
		if stored == nil || id.IsNamespaceOrCRD() || id.IsStorage() || id.IsSecret() || forbidsPruning(stored) {
			return false
		}
		_, adopted := a.owners.adopted[id]
		moved := slices.ContainsFunc(a.steps, func(other *plan.Step) bool { return other.Name == listedUnder[id] })
		return !moved && (adopted || stored.GetLabels()[releaseLabel] != "")
	})
}

func (a *applier) isHook(id plan.ID) bool {
	return slices.ContainsFunc(a.steps, func(step *plan.Step) bool {
		return slices.ContainsFunc(step.Hooks, func(hook *unstructured.Unstructured) bool { return plan.IDOf(hook) == id })
	})
}

// advance records a component's state. If the component has hooks, it saves the inventory at once, so that the state survives a crash.
func (a *applier) advance(ctx context.Context, step *plan.Step, state inventory.Component) error {
	if state == a.progress.component(step.Name) {
		return nil
	}
	a.progress.setComponent(step.Name, state)
	if len(step.Hooks) == 0 {
		return nil
	}
	return a.save(ctx)
}

// dueHooks returns the hooks that a component must run at a stage. There are none if the component is at another stage.
func (a *applier) dueHooks(step *plan.Step, stage inventory.Stage) []*unstructured.Unstructured {
	state := a.progress.component(step.Name)
	if a.NoHooks || state.Stage != stage {
		return nil
	}
	return slices.DeleteFunc(step.HooksFor(state.Event(stage)), func(hook *unstructured.Unstructured) bool {
		id := plan.IDOf(hook)
		return a.owners.isShared(id) || isSkipped(hook, a.snapshot[id])
	})
}

// runStage runs the hooks that are due at a stage, and moves the component on to the next.
func (a *applier) runStage(ctx context.Context, step *plan.Step, stage inventory.Stage) error {
	state := a.progress.component(step.Name)
	if state.Stage != stage {
		return nil
	}
	if err := (hookRun{a, step, state.Event(stage)}).run(ctx, a.dueHooks(step, stage)); err != nil {
		return err
	}
	next := inventory.Component{Installed: state.Installed, Digest: state.Digest, Stage: inventory.Post}
	if stage == inventory.Post {
		next.Installed, next.Stage = true, inventory.Done
	}
	return a.advance(ctx, step, next)
}

func (a *applier) runPostHooks(ctx context.Context, step *plan.Step) error {
	hooks := a.dueHooks(step, inventory.Post)
	if len(hooks) > 0 {
		errTimeout := errors.New("not healthy in time")
		limited, cancel := context.WithTimeoutCause(ctx, postHookTimeout, errTimeout)
		defer cancel()
		err := a.awaitHealth(limited, step.Objects)
		if errors.Is(err, errTimeout) {
			a.notef("%s is not healthy after %s; its post-hooks run now, because its pods may be waiting for them",
				step.Name, postHookTimeout)
		} else if err != nil {
			return err
		}
	}
	// A hook replaces any object that has the same ID, so that object is not waited for.
	for _, hook := range hooks {
		a.doNotAwait(plan.IDOf(hook))
	}
	return a.runStage(ctx, step, inventory.Post)
}

// warnOfHooksWithNoNode warns about hooks that no node can run. The apply waits for them anyway, because nothing that follows a hook may
// start before it ends.
func (a *applier) warnOfHooksWithNoNode(step *plan.Step, nodes []corev1.Node) {
	state := a.progress.component(step.Name).StartFor(a.bundle.Digest.String())
	if a.NoHooks || state.Stage == inventory.Done {
		return
	}
	for _, hook := range slices.Concat(step.HooksFor(state.Event(state.Stage)), step.HooksFor(state.Event(inventory.Post))) {
		if pod, id := plan.PodOf(hook), plan.IDOf(hook); isTask(id) && pod != nil && !health.HasNode(pod, nodes) {
			a.emit(problem.Warnf("", "no node can run the hook %s yet, and %s waits for it", id, step.Name).
				WithFix("add a node").WithHint(problem.Hint{To: "skip the hooks instead", Use: "NoHooks"}))
		}
	}
}

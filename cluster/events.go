package cluster

import (
	"context"
	"fmt"
	"strings"

	"github.com/waybill-dev/waybill/event"
	"github.com/waybill-dev/waybill/problem"
)

const (
	actionCreated    = "created"
	actionConfigured = "configured"
	actionUnchanged  = "unchanged"
	actionSkipped    = "skipped"
	actionPruned     = "pruned"
	actionKept       = "kept"
	actionRan        = "ran"
)

// A Change is the event that tells what happened to one object.
type Change struct {
	// Component is the component that the object belongs to. It is empty for the ConfigMap of facts.
	Component string `json:"component,omitempty"`
	// Object is KIND/NAMESPACE/NAME, or KIND/NAME.
	Object string `json:"object"`
	// Action is what Apply did. Besides "created", "configured", "unchanged" and "pruned", it can be:
	//   - "skipped": the object has an annotation that makes Flux skip it too, or is another owner's Namespace or CRD that already matches.
	//   - "kept": the object is no longer in the release, but was not deleted.
	//   - "ran": the object is a hook that was created and, if it is a Job or a Pod, has succeeded.
	Action string `json:"action"`
	// Reason says why the object was kept or skipped, whom it was adopted from, or which kind of hook it is.
	Reason string `json:"reason,omitempty"`
	// Hints names the options that would let Apply delete an object that it kept.
	Hints []problem.Hint `json:"-"`
}

func (c Change) String() string {
	return strings.TrimSuffix(c.Action+" "+c.Object+": "+c.Reason, ": ")
}

// HandleWarningHeaderWithContext passes the API server's warnings to the observer.
func (a *applier) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	a.warnf("the API server says: %s", text)
}

// emit sends an event to the observer. Any event but a Change is sent only once, however often a retry repeats it.
func (a *applier) emit(e event.Event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.emitted[e.String()] {
		return
	}
	if _, isChange := e.(Change); !isChange {
		a.emitted[e.String()] = true
	}
	a.Observe.Send(e)
}

func (a *applier) warnf(format string, args ...any) { a.emit(problem.Warnf("", format, args...)) }

func (a *applier) notef(format string, args ...any) { a.emit(problem.Notef("", format, args...)) }

func (a *applier) waitingf(format string, args ...any) {
	a.emit(event.Waiting{For: fmt.Sprintf(format, args...)})
}

// stopEvents keeps the lease's goroutines from calling the observer after Apply has returned.
func (a *applier) stopEvents() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.Observe = nil
}

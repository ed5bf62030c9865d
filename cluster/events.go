package cluster

import (
	"context"
	"fmt"
	"strings"

	"github.com/waybill-dev/waybill/event"
	"github.com/waybill-dev/waybill/problem"
)

// An Action is what Apply did to an object.
type Action string

// The actions.
const (
	Created    Action = "created"
	Configured Action = "configured"
	Unchanged  Action = "unchanged"
	// Skipped means that the object was not written. Either it has an annotation that makes Flux skip it too, or it is another owner's
	// Namespace or CRD that already matches the release.
	Skipped Action = "skipped"
	Pruned  Action = "pruned"
	// Kept means that the object is no longer in the release, but was not deleted.
	Kept Action = "kept"
	// Ran means that a hook was created and, if it is a Job or a Pod, has succeeded.
	Ran Action = "ran"
)

// A Change is the event that tells what happened to one object.
type Change struct {
	// Component is the component that the object belongs to. It is empty for the ConfigMap of facts.
	Component string `json:"component,omitempty"`
	// Object is KIND/NAMESPACE/NAME, or KIND/NAME.
	Object string `json:"object"`
	Action Action `json:"action"`
	// Reason says why the object was kept or skipped, whom it was adopted from, or which kind of hook it is.
	Reason string `json:"reason,omitempty"`
	// Hints names the options that would let Apply delete an object that it kept.
	Hints []problem.Hint `json:"-"`
}

func (c Change) String() string {
	return strings.TrimSuffix(string(c.Action)+" "+c.Object+": "+c.Reason, ": ")
}

// serverWarnings passes the API server's warnings to the observer.
type serverWarnings struct{ *applier }

func (w serverWarnings) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	w.warnf("the API server says: %s", text)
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

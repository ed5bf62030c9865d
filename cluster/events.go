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
	// Skipped is for an object whose annotations keep Flux, too, from writing it,
	// and for a Namespace or a CRD that another owns and that already is as the release has it.
	Skipped Action = "skipped"
	Pruned  Action = "pruned"
	// Kept is for an object that the release dropped, and that stays.
	Kept Action = "kept"
	// Ran is for a hook that was created and, if it is a Job or a Pod, has succeeded.
	Ran Action = "ran"
)

// A Change is what happened to one object.
type Change struct {
	// Component is empty for the facts.
	Component string `json:"component,omitempty"`
	// Object is KIND/NAMESPACE/NAME, or KIND/NAME.
	Object string `json:"object"`
	Action Action `json:"action"`
	// Reason says why an object is kept, whom it was adopted from, or which hook it is.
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

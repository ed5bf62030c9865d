package cluster

import (
	"context"
	"fmt"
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
}

type serverWarnings struct{ *applier }

func (w serverWarnings) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	w.notify("warning: the API server says: %s", text)
}

// notify passes a message on, unless it was said before.
func (a *applier) notify(format string, args ...any) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if message := fmt.Sprintf(format, args...); a.Notify != nil && !a.told[message] && !a.ended {
		a.told[message] = true
		a.Notify(message)
	}
}

func (a *applier) report(change Change) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.Changed != nil {
		a.Changed(change)
	}
}

// end silences the lease, which reports from goroutines of its own.
func (a *applier) end() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.ended = true
}

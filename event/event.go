// Package event carries progress from a workflow to its caller.
package event

import "fmt"

// An Event is something that happened during the work. An observer tells events apart by their types: a problem.Problem is a warning
// or a note, and a package documents the other types that it sends. String describes the event in one line.
type Event interface {
	fmt.Stringer
}

// An Observer receives the events of a call, one at a time. It may be nil.
type Observer func(Event)

// Send passes an event to the observer, if there is one.
func (o Observer) Send(e Event) {
	if o != nil {
		o(e)
	}
}

// Waiting reports that the work is held up by something else, such as another writer or a busy server.
type Waiting struct {
	// For completes the phrase "waiting for …".
	For string
}

func (w Waiting) String() string { return "waiting for " + w.For }

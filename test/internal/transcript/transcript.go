// Package transcript turns the events and errors of cluster.Apply into lines that a test can search, hints included.
package transcript

import (
	"errors"
	"fmt"

	"github.com/waybill-dev/waybill/cluster"
	"github.com/waybill-dev/waybill/event"
	"github.com/waybill-dev/waybill/problem"
)

// Event returns an event's text, followed by each of its hints as "use OPTION VALUE".
func Event(e event.Event) string {
	switch e := e.(type) {
	case cluster.Change:
		return withHints(e.Action+" "+e.Object+" "+e.Reason, e.Hints...)
	case problem.Problem:
		return withHints(e.String(), e.Hint)
	}
	return e.String()
}

// Error is like Event, for an error.
func Error(err error) string {
	hints := problem.Hints(err)
	problems, _ := errors.AsType[problem.List](err)
	for _, p := range problems {
		hints = append(hints, p.Hint)
	}
	return withHints(fmt.Sprint(err), hints...)
}

func withHints(text string, hints ...problem.Hint) string {
	for _, hint := range hints {
		if hint.Use != "" {
			text += "; use " + hint.Use + " " + hint.Value
		}
	}
	return text
}

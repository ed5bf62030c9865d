package problem

import "slices"

// A Hint names the option or the function that gets the caller past a problem.
// It is no part of the message: each program spells it in its own way, as a flag or a command.
type Hint struct {
	// To completes the phrase "to …", as in "take them over".
	To string
	// Use is the Go name of an option or a function, such as "Adopt" or "Lock".
	Use string
	// Value is the argument to give it, if any.
	Value string
}

// WithHints returns an error that has err's message and kind, and carries the hints.
func WithHints(err error, hints ...Hint) error {
	if err == nil {
		return nil
	}
	return &hintedError{err, hints}
}

type hintedError struct {
	error
	hints []Hint
}

func (e *hintedError) Unwrap() error { return e.error }

// Hints returns the hints of err and of every error that it wraps, without repeats.
func Hints(err error) []Hint {
	var hints []Hint
	for queue := []error{err}; len(queue) > 0; queue = queue[1:] {
		switch e := queue[0].(type) { //nolint:errorlint // this loop does the unwrapping
		case *hintedError:
			for _, hint := range e.hints {
				if !slices.Contains(hints, hint) {
					hints = append(hints, hint)
				}
			}
			queue = append(queue, e.error)
		case kindError:
			queue = append(queue, e.error)
		case interface{ Unwrap() error }:
			queue = append(queue, e.Unwrap())
		case interface{ Unwrap() []error }:
			queue = append(queue, e.Unwrap()...)
		}
	}
	return hints
}

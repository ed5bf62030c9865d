package problem

import (
	"errors"
	"fmt"
	"slices"
)

// The kinds of error that errors.Is tells apart. An error of neither kind means that the work failed, and may succeed if it is tried again.
var (
	// ErrBadInput means that a file, a value or an option is wrong.
	ErrBadInput = errors.New("bad input")
	// ErrRefused means that a check said no, such as that of a signature or a digest.
	ErrRefused = errors.New("refused")
)

// BadInputf is like fmt.Errorf, and returns an error of the kind ErrBadInput.
func BadInputf(format string, args ...any) error {
	return kindError{fmt.Errorf(format, args...), ErrBadInput}
}

// Refusedf is like fmt.Errorf, and returns an error of the kind ErrRefused.
func Refusedf(format string, args ...any) error {
	return kindError{fmt.Errorf(format, args...), ErrRefused}
}

// kindError has Is and As in place of Unwrap, so that its kind hides that of the error it wraps.
type kindError struct {
	error
	kind error
}

func (e kindError) Is(target error) bool {
	if target == ErrBadInput || target == ErrRefused {
		return target == e.kind
	}
	return errors.Is(e.error, target)
}

func (e kindError) As(target any) bool { return errors.As(e.error, target) }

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

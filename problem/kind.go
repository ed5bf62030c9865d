package problem

import (
	"errors"
	"fmt"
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

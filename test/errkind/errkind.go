// Package errkind lets a test compare the kind of an error with ==.
package errkind

import (
	"errors"

	"github.com/waybill-dev/waybill/problem"
)

// A Kind says how a call ended.
type Kind string

// The ways in which a call can end.
const (
	None     Kind = "no error"
	Failed   Kind = "failed"
	BadInput Kind = "bad input"
	Refused  Kind = "refused"
)

// Of returns the kind of err.
func Of(err error) Kind {
	switch {
	case err == nil:
		return None
	case errors.Is(err, problem.ErrRefused):
		return Refused
	case errors.Is(err, problem.ErrBadInput):
		return BadInput
	}
	return Failed
}

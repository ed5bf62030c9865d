package builder

import "github.com/waybill-dev/waybill/internal/problem"

// A Problem is one thing wrong with an input, with its place and its fix.
type Problem struct {
	// Severity is "error", "warning" or "note".
	Severity string `json:"severity"`
	// Label is the label concerned, if any.
	Label string `json:"label"`
	// Origin is "file:line", a file, or a flag.
	Origin  string `json:"origin"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
	// Component is the component concerned, if any.
	Component string `json:"component,omitempty"`
}

// String prints the problem as compilers do, with the fix on a line of its own.
func (p Problem) String() string { return p.internal().String() }

func (p Problem) internal() problem.Problem {
	return problem.Problem{Severity: problem.Severity(p.Severity), Label: p.Label, Origin: p.Origin, Message: p.Message, Fix: p.Fix, Component: p.Component}
}

// Problems is a list of them. It is also the error for bad input, and then holds the warnings too.
type Problems []Problem

// Failed reports whether any problem is an error.
func (l Problems) Failed() bool { return l.internal().Failed() }

// Err returns the list if it holds an error, and nil otherwise.
func (l Problems) Err() error { return exportError(l.internal().Err()) }

// Error groups the problems by component, with the errors last and counted.
func (l Problems) Error() string { return l.internal().Report() }

// Unwrap returns an error that says the same, by which Waybill's commands know bad input.
func (l Problems) Unwrap() error { return l.internal() }

func (l Problems) internal() problem.List {
	list := make(problem.List, len(l))
	for i, p := range l {
		list[i] = p.internal()
	}
	return list
}

func exportProblems(list problem.List) Problems {
	problems := make(Problems, len(list))
	for i, p := range list {
		problems[i] = Problem{Severity: string(p.Severity), Label: p.Label, Origin: p.Origin, Message: p.Message, Fix: p.Fix, Component: p.Component}
	}
	return problems
}

func exportError(err error) error {
	if list, ok := err.(problem.List); ok { //nolint:errorlint // what wraps a list has more to say
		return exportProblems(list)
	}
	return err
}

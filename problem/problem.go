// Package problem describes what is wrong with a user's input, and defines the kinds of error that all of Waybill's packages return.
package problem

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Severity says whether a Problem stops the work.
type Severity string

// The severities, from the least to the most serious.
const (
	Note    Severity = "note"
	Warning Severity = "warning"
	Error   Severity = "error"
)

// A Problem is one thing wrong, with its place and its fix.
type Problem struct {
	Severity Severity `json:"severity"`
	// Label is the label concerned, if any.
	Label string `json:"label"`
	// Origin is "file:line", a file, or a flag.
	Origin  string `json:"origin"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
	// Component is the component concerned, if any.
	Component string `json:"component,omitempty"`
	// Hint names the option or the function that gets past the problem, if there is one.
	Hint Hint `json:"-"`
}

// String prints the problem as compilers do, with the fix on a line of its own.
func (p Problem) String() string {
	var b strings.Builder
	if p.Origin != "" {
		b.WriteString(p.Origin + ": ")
	}
	b.WriteString(string(p.Severity) + ": ")
	if p.Label != "" {
		b.WriteString(p.Label + ": ")
	}
	b.WriteString(p.Message)
	if p.Fix != "" {
		b.WriteString("\n    fix: " + p.Fix)
	}
	return b.String()
}

// WithFix sets the way out.
func (p Problem) WithFix(format string, args ...any) Problem {
	p.Fix = fmt.Sprintf(format, args...)
	return p
}

// WithHint sets the hint.
func (p Problem) WithHint(hint Hint) Problem {
	p.Hint = hint
	return p
}

// WithLabel names the label concerned.
func (p Problem) WithLabel(name string) Problem {
	p.Label = name
	return p
}

// Errorf returns a problem that stops the work.
func Errorf(origin, format string, args ...any) Problem {
	return Problem{Severity: Error, Origin: origin, Message: fmt.Sprintf(format, args...)}
}

// Warnf returns a problem that stops only strict work.
func Warnf(origin, format string, args ...any) Problem {
	return Problem{Severity: Warning, Origin: origin, Message: fmt.Sprintf(format, args...)}
}

// Notef returns a remark that stops nothing.
func Notef(origin, format string, args ...any) Problem {
	return Problem{Severity: Note, Origin: origin, Message: fmt.Sprintf(format, args...)}
}

// At writes a place in a file as an origin. Line 0 is the file as a whole.
func At(file string, line int) string {
	if line == 0 {
		return file
	}
	return fmt.Sprintf("%s:%d", file, line)
}

// A List gathers problems, so that one run reports them all. As an error it is bad input.
type List []Problem

// Add appends problems.
func (l *List) Add(problems ...Problem) { *l = append(*l, problems...) }

// Failed reports whether any problem is an error.
func (l List) Failed() bool {
	return slices.ContainsFunc(l, func(p Problem) bool { return p.Severity == Error })
}

// Err returns the list if it holds an error, and nil otherwise.
func (l List) Err() error {
	if l.Failed() {
		return l.Unique()
	}
	return nil
}

// Unique drops repeats and keeps the order.
func (l List) Unique() List {
	seen := make(map[Problem]bool, len(l))
	unique := make(List, 0, len(l))
	for _, p := range l {
		if !seen[p] {
			seen[p] = true
			unique = append(unique, p)
		}
	}
	return unique
}

// Strict returns the list with its warnings made errors.
func (l List) Strict() List {
	strict := slices.Clone(l)
	for i := range strict {
		if strict[i].Severity == Warning {
			strict[i].Severity = Error
		}
	}
	return strict
}

// Is reports whether target is ErrBadInput.
func (l List) Is(target error) bool { return target == ErrBadInput }

func (l List) Error() string {
	lines := make([]string, len(l))
	for i, p := range l {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// Report returns the list for a person to read: grouped by component, with the errors last, and then a count.
func (l List) Report() string {
	var errors, others List
	counts := map[Severity]int{}
	for _, p := range l {
		counts[p.Severity]++
		if p.Severity == Error {
			errors.Add(p)
		} else {
			others.Add(p)
		}
	}
	lines := slices.Concat(others.grouped(), errors.grouped())
	if len(lines) > 1 && counts[Error]+counts[Warning] > 0 {
		lines = append(lines, count(counts[Error], "error")+", "+count(counts[Warning], "warning"))
	}
	return strings.Join(lines, "\n")
}

// grouped returns the problems of no component, and then those of each component under its name.
func (l List) grouped() (lines []string) {
	slices.SortStableFunc(l, func(a, b Problem) int { return cmp.Compare(a.Component, b.Component) })
	for i, p := range l {
		if p.Component != "" && (i == 0 || l[i-1].Component != p.Component) {
			lines = append(lines, "# "+p.Component)
		}
		lines = append(lines, p.String())
	}
	return lines
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

package expr

import (
	"fmt"
	"strings"
)

// A Template is text in which ${EXPRESSION} stands for its value.
type Template struct {
	source string
	parts  []Expr
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Template) UnmarshalText(text []byte) error {
	*t = Template{source: string(text)}
	for rest := t.source; ; {
		literal, after, found := strings.Cut(rest, "${")
		t.parts = append(t.parts, Expr{eval: constant(literal)})
		if !found {
			return nil
		}
		source, after, closed := strings.Cut(after, "}")
		if !closed {
			return fmt.Errorf("${ is not closed in %q", t.source)
		}
		e, err := Parse(source)
		if err != nil {
			return err
		}
		t.parts, rest = append(t.parts, e), after
	}
}

func (t Template) String() string { return t.source }

// Names returns the labels that the template reads.
func (t Template) Names() []string {
	var names []string
	for _, part := range t.parts {
		names = append(names, part.names...)
	}
	return names
}

// Expressions returns the template's own parts, which the caller may change.
func (t Template) Expressions() []*Expr {
	parts := make([]*Expr, len(t.parts))
	for i := range t.parts {
		parts[i] = &t.parts[i]
	}
	return parts
}

// Eval returns the text with its expressions replaced.
func (t Template) Eval(env Env) string {
	var out strings.Builder
	for _, part := range t.parts {
		out.WriteString(part.eval(env))
	}
	return out.String()
}

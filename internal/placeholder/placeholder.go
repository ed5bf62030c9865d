// Package placeholder reads and fills the text of a slot, in which ((fact:NAME)) or ((fact:NAME|FILTER|…)) stands for a site fact.
package placeholder

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	// Open starts a placeholder.
	Open = "((fact:"
	// Escaped stands for the text of Open itself.
	Escaped = Open + end
	end     = "))"

	// NamePattern matches the name of a site fact. The name of a slot text has a dash, so it is never that of a fact.
	NamePattern = `[A-Za-z_][A-Za-z0-9_]{0,62}`
	// WholeNumberPattern matches the texts that the filter int makes a number of. YAML and JSON both read them exactly.
	WholeNumberPattern = `^(0|-?[1-9][0-9]{0,14})$`

	// maxDepth limits how deep slot texts may refer to each other, and maxWork how many bytes filling one field may produce on the way.
	maxDepth = 8
	maxWork  = 64 << 20
)

// A Part is literal text or, if it has a Name, a placeholder.
type Part struct {
	Text    string
	Name    string
	Filters []string
}

// String returns the part as it is written.
func (p Part) String() string {
	if p.Name == "" {
		return strings.ReplaceAll(p.Text, Open, Escaped)
	}
	return Open + strings.Join(append([]string{p.Name}, p.Filters...), "|") + end
}

// Revision returns the name of the slot text that stands for a secret fact in a checksum. In a bundle that text is empty. An apply
// replaces it with a word that changes whenever the fact does.
func Revision(fact string) string { return "revision-" + fact }

// In reports whether text has a placeholder, or the start of one.
func In(text string) bool { return strings.Contains(text, Open) }

// Parse splits a text into its parts.
func Parse(text string) ([]Part, error) {
	var parts []Part
	for {
		before, after, found := strings.Cut(text, Open)
		if before != "" {
			parts = append(parts, Part{Text: before})
		}
		if !found {
			return parts, nil
		}
		body, rest, closed := strings.Cut(after, end)
		switch words := strings.Split(body, "|"); {
		case !closed || strings.Contains(body, "\n"):
			return nil, fmt.Errorf("%s is not closed by %s", Open, end)
		case body == "":
			parts = append(parts, Part{Text: Open})
		case words[0] == "":
			return nil, errors.New("a placeholder has a filter, but names no fact")
		default:
			parts = append(parts, Part{Name: words[0], Filters: words[1:]})
		}
		text = rest
	}
}

// Join is the reverse of Parse.
func Join(parts []Part) string {
	var text strings.Builder
	for _, p := range parts {
		text.WriteString(p.String())
	}
	return text.String()
}

// Whole returns the name in a text that is one placeholder with no filter. For any other text it returns "".
func Whole(text string) string {
	if parts, _ := Parse(text); len(parts) == 1 && len(parts[0].Filters) == 0 {
		return parts[0].Name
	}
	return ""
}

// IsNumber reports whether a text is one placeholder with only the filter int, which makes a number of a whole field.
func IsNumber(text string) bool {
	parts, _ := Parse(text)
	return len(parts) == 1 && slices.Equal(parts[0].Filters, []string{"int"})
}

// Fill replaces each placeholder with the filled slot text of that name, or else with what value returns.
func Fill(text string, texts map[string]string, value func(name string) (string, error)) (string, error) {
	return (&filler{texts: texts, value: value}).fill(text, 0)
}

type filler struct {
	texts map[string]string
	value func(name string) (string, error)
	work  int
}

func (f *filler) fill(text string, depth int) (string, error) {
	parts, err := Parse(text)
	if err != nil {
		return "", err
	}
	f.work += len(text)
	var out strings.Builder
	for _, p := range parts {
		if depth > maxDepth || f.work > maxWork {
			return "", fmt.Errorf("its placeholders go past the limit of %d levels or %d MiB", maxDepth, maxWork>>20)
		}
		filled := p.Text
		if inner, isText := f.texts[p.Name]; isText {
			filled, err = f.fill(inner, depth+1)
		} else if p.Name != "" {
			filled, err = f.value(p.Name)
		}
		if err == nil {
			filled, err = Apply(filled, p.Filters...)
		}
		if err != nil {
			return "", err
		}
		f.work += len(filled)
		out.WriteString(filled)
	}
	return out.String(), nil
}

// Names returns the sorted names of the facts that a text needs, directly or through slot texts.
func Names(text string, texts map[string]string) ([]string, error) {
	var names []string
	_, err := Fill(text, texts, func(name string) (string, error) {
		names = append(names, name)
		return "", nil
	})
	slices.Sort(names)
	return slices.Compact(names), err
}

var (
	stepEscaper   = strings.NewReplacer("~", "~0", "/", "~1")
	stepUnescaper = strings.NewReplacer("~1", "/", "~0", "~")
)

// Pointer returns the JSON pointer for a path of keys and list indexes.
func Pointer(steps []string) string {
	var pointer strings.Builder
	for _, step := range steps {
		pointer.WriteString("/" + stepEscaper.Replace(step))
	}
	return pointer.String()
}

// Steps is the reverse of Pointer.
func Steps(pointer string) []string {
	steps := strings.Split(pointer, "/")[1:]
	for i, step := range steps {
		steps[i] = stepUnescaper.Replace(step)
	}
	return steps
}

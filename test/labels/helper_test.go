// Package labels tests label sets as users give them: in every form, through labels, import and build.
package labels

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/test/internal/built"
)

// shared parses the built-in components once.
var shared = builder.New(builder.Options{Source: source{}})

func fixture(name string) builder.Input { return builder.Input{File: filepath.Join("testdata", name)} }

func stdin(text string, set ...string) builder.Input {
	return builder.Input{File: "-", Stdin: strings.NewReader(text), Set: set}
}

func content(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(fixture(name).File)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// given returns the values of the labels that an input sets.
func given(in builder.Input) (map[string]string, problem.List) {
	labels, problems := shared.Labels(in)
	values := map[string]string{}
	for _, l := range labels {
		if l.Origin != "default" && !strings.HasPrefix(l.Origin, "needed by") {
			values[l.Name] = l.Value
		}
	}
	return values, problems
}

// says checks that each fragment is in the text, or with a leading ! that it is not.
func says(t testing.TB, text string, fragments ...string) {
	t.Helper()
	for _, fragment := range fragments {
		if wanted, absent := strings.CutPrefix(fragment, "!"); strings.Contains(text, wanted) == absent {
			t.Errorf("want %q of:\n%s", fragment, text)
		}
	}
}

// withHints returns the text of the problems, each followed by its hint as [USE VALUE].
func withHints(problems problem.List) string {
	var text strings.Builder
	for _, p := range problems {
		text.WriteString(p.String())
		if p.Hint.Use != "" {
			text.WriteString(" [" + strings.TrimSpace(p.Hint.Use+" "+p.Hint.Value) + "]")
		}
		text.WriteByte('\n')
	}
	return text.String()
}

func asJSON(t testing.TB, v any) string {
	t.Helper()
	text, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// build is built.Input with the shared builder, which has stand-ins for the upstream charts.
func build(t *testing.T, in builder.Input) (*built.Release, error) {
	t.Helper()
	in.Name, in.Version = "platform", "1.0.0"
	result, err := shared.Build(t.Context(), []builder.Input{in}, builder.Resolve)
	if err != nil {
		return nil, err
	}
	return readBack(t, result), nil
}

func must[T any](value T, err error) func(failer) T {
	return func(t failer) T {
		t.Helper()
		if err != nil {
			t.Fatalf("%v", err)
		}
		return value
	}
}

func pairs(labels ...map[string]string) []string {
	var set []string
	for _, layer := range labels {
		for name, value := range layer {
			set = append(set, fmt.Sprintf("%s=%s", name, value))
		}
	}
	return set
}

package main

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/waybill-dev/waybill/bundle/diff"
	"github.com/waybill-dev/waybill/pipeline"
)

// A diffView formats the difference between two releases, for a terminal or for a pull request.
type diffView struct{ *pipeline.DiffReport }

type diffSection struct {
	title   string
	changes []diff.Change
}

func (r diffView) sections() []diffSection {
	all := []diffSection{
		{"Labels", r.Labels},
		{"Components", r.Components},
		{"Images", r.Images},
		{"Secrets and facts that the cluster must have", r.Expectations},
		{"Objects", r.Objects},
	}
	for _, g := range r.NodeGroups {
		all = append(all,
			diffSection{"Labels of " + g.Name, g.Labels},
			diffSection{"Facts for " + g.Name, g.Facts},
			diffSection{"Files on " + g.Name, g.Files})
	}
	return slices.DeleteFunc(all, func(s diffSection) bool { return len(s.changes) == 0 })
}

// cautions returns the changes that need a decision first. code formats a name that comes from a release.
func (r diffView) cautions(code func(string) string) []string {
	var lines []string
	for _, sentence := range r.Irreversible {
		lines = append(lines, "Irreversible: "+code(sentence))
	}
	for _, c := range r.Conflicts {
		lines = append(lines, fmt.Sprintf("Immutable: %s of %s changes, so the object must be deleted first",
			code(c.Field), code(c.Object)))
	}
	return lines
}

// effects returns what happens to each node group, and how many bytes must cross an air gap.
func (r diffView) effects(code func(string) string) []string {
	list := func(names []string) string {
		marked := make([]string, len(names))
		for i, name := range names {
			marked[i] = code(name)
		}
		return strings.Join(marked, ", ")
	}
	var lines []string
	for _, g := range r.NodeGroups {
		var steps []string
		if g.Drain {
			steps = append(steps, "each node drains")
		}
		if len(g.Stops) > 0 {
			steps = append(steps, "stops "+list(g.Stops))
		}
		if len(g.Restarts) > 0 {
			steps = append(steps, "restarts "+list(g.Restarts))
		}
		switch {
		case g.Action != diff.Changed:
			steps = []string{"the group is " + g.Action}
		case steps == nil:
			steps = []string{"nothing restarts"}
		case !g.Drain:
			steps = append(steps, "no drain")
		}
		lines = append(lines, code(g.Name)+": "+strings.Join(steps, "; "))
	}
	if lines == nil {
		lines = []string{"Nothing changes on nodes"}
	}
	if r.TransferBytes != nil {
		lines = append(lines, bytesText(*r.TransferBytes)+" must cross an air gap")
	}
	return lines
}

func actionSymbol(action string) string {
	return map[string]string{diff.Added: "+", diff.Removed: "-", diff.Changed: "~"}[action]
}

// changedValues returns a change's old and new value, if it has them.
func changedValues(c diff.Change, code func(string) string) string {
	if c.Action == diff.Changed && c.Old != c.New {
		return code(c.Old) + " → " + code(c.New)
	}
	if c.Old+c.New == "" {
		return ""
	}
	return code(c.Old + c.New)
}

// printable replaces the characters that would break a line or control a terminal.
func printable(text string) string {
	if text == "" {
		return `""`
	}
	return strings.Map(func(r rune) rune {
		if r != '\t' && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) {
			return ' '
		}
		return r
	}, text)
}

package main

import (
	"fmt"
	"strings"
)

// text returns the report for a terminal. The summary comes last, so that it stays on the screen.
// Its only control characters are line ends, tabs and its own colours.
func (r diffView) text(coloured bool) string {
	var out strings.Builder
	line := func(indent, style, text string) {
		if text != "" {
			text = printable(text)
		}
		code := map[string]string{"+": "32", "-": "31", "~": "33", "@": "36", "title": "1", "caution": "1;31"}[style]
		if coloured && code != "" {
			text = "\x1b[" + code + "m" + text + "\x1b[0m"
		}
		out.WriteString(indent + text + "\n")
	}
	if !r.Changed {
		return printable(fmt.Sprintf("No difference: both are %s %s, %s", r.New.Name, r.New.Version, r.New.Digest)) + "\n"
	}
	line("", "-", fmt.Sprintf("- %s %s %s", r.Old.Name, r.Old.Version, r.Old.Digest))
	line("", "+", fmt.Sprintf("+ %s %s %s", r.New.Name, r.New.Version, r.New.Digest))
	for _, s := range r.sections() {
		line("\n", "title", s.title)
		for _, c := range s.changes {
			symbol := actionSymbol(c.Action)
			line("  ", symbol, strings.TrimSpace(symbol+" "+printable(c.Name)+"  "+changedValues(c, printable)))
			for hunk := range strings.Lines(c.Diff) {
				line("      ", hunk[:1], printable(strings.TrimSuffix(hunk, "\n")))
			}
		}
	}
	line("\n", "title", "What happens")
	for _, effect := range r.effects(printable) {
		line("  ", "", effect)
	}
	for _, caution := range r.cautions(printable) {
		line("  ", "caution", caution)
	}
	return out.String()
}

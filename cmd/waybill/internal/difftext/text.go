package difftext

import (
	"fmt"
	"strings"
)

// Text returns the report for a terminal. What it comes to stands last, where the eye rests.
// Its only control characters are line ends, tabs and its own colours.
func (r *Report) Text(coloured bool) string {
	var out strings.Builder
	line := func(indent, style, text string) {
		if text != "" {
			text = printable(text)
		}
		if code := map[string]string{"+": "32", "-": "31", "~": "33", "@": "36", "title": "1", "caution": "1;31"}[style]; coloured && code != "" {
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
			line("  ", sign(c.Action), strings.TrimSpace(sign(c.Action)+" "+printable(c.Name)+"  "+values(c, printable)))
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

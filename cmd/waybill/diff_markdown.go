package main

import (
	"fmt"
	"strings"
)

// maxMarkdown stays under the 65,536 characters of a GitHub comment.
const maxMarkdown = 60_000

// markdown returns the report for a pull request. If it is too long, the diffs are left out, and then the lists are cut.
func (r diffView) markdown() string {
	text := r.markdownWith(true)
	if len(text) <= maxMarkdown {
		return text
	}
	text = r.markdownWith(false)
	if len(text) > maxMarkdown {
		text = text[:strings.LastIndex(text[:maxMarkdown], "\n")+1]
	}
	return text + "\nThis is cut to fit a comment. `waybill diff` prints it all.\n"
}

func (r diffView) markdownWith(withDiffs bool) string {
	var out strings.Builder
	fmt.Fprintf(&out, "## %s → %s\n\n", codeSpan(r.Old.Name+" "+r.Old.Version), codeSpan(r.New.Name+" "+r.New.Version))
	if !r.Changed {
		return out.String() + "No difference: both are " + codeSpan(r.New.Digest) + ".\n"
	}
	fmt.Fprintf(&out, "The new digest is %s.\n\n", codeSpan(r.New.Digest))
	if cautions := r.cautions(codeSpan); cautions != nil {
		out.WriteString("> [!CAUTION]\n> - " + strings.Join(cautions, "\n> - ") + "\n\n")
	}
	out.WriteString("- " + strings.Join(r.effects(codeSpan), "\n- ") + "\n")
	for _, s := range r.sections() {
		fmt.Fprintf(&out, "\n### %s\n\n", s.title)
		var diffs strings.Builder
		for _, c := range s.changes {
			fmt.Fprintln(&out, strings.TrimSpace(fmt.Sprintf("- %s %s %s", c.Action, codeSpan(c.Name), changedValues(c, codeSpan))))
			if c.Diff != "" {
				diffs.WriteString("=== " + printable(c.Name) + "\n")
			}
			for line := range strings.Lines(c.Diff) {
				diffs.WriteString(printable(strings.TrimSuffix(line, "\n")) + "\n")
			}
		}
		if withDiffs && diffs.Len() > 0 {
			fence := "``" + fenceFor(diffs.String())
			fmt.Fprintf(&out, "\n<details><summary>Line by line</summary>\n\n%sdiff\n%s%[1]s\n\n</details>\n", fence, &diffs)
		}
	}
	return out.String()
}

// codeSpan returns a code span, so that the text is not read as Markdown, HTML or a mention.
func codeSpan(text string) string {
	text = printable(text)
	fence := fenceFor(text)
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}

// fenceFor returns a run of backticks that is longer than any in text.
func fenceFor(text string) string {
	longest := 0
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return r != '`' }) {
		longest = max(longest, len(run))
	}
	return strings.Repeat("`", longest+1)
}

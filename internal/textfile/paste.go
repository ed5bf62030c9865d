package textfile

import (
	"regexp"

	"github.com/waybill-dev/waybill/problem"
)

// strayPattern matches a Markdown fence, or an invisible character on a line that is not a comment.
var strayPattern = regexp.MustCompile(`(?m)^ *(\x60{3})|^[ \t]*(?:[^#\s].*?)??([\x1a\x1b\xa0\x{202f}\x{200b}\x{2060}\x{feff}])`)

// CheckPasted reports the first thing in text that a web page, a terminal or an old editor adds, and that a reader would not see.
// It ignores lines that start with #.
func CheckPasted(name, text string) problem.List {
	m := strayPattern.FindStringSubmatchIndex(text)
	if m == nil {
		return nil
	}
	start := max(m[2], m[4])
	what, fix := "a zero-width character", "remove it"
	switch text[start:m[1]] {
	case "```":
		what, fix = "a Markdown fence", "remove the lines that start with ```"
	case "\x1a":
		what = "a Ctrl-Z character"
	case "\x1b":
		what, fix = "a terminal's colour code", "save the output again without colour"
	case "\u00a0", "\u202f":
		what, fix = "a no-break space", "replace each one with an ordinary space"
	case "\ufeff":
		what, fix = "a byte order mark, as files do that were joined", "remove it, or save each part as UTF-8 without a byte order mark"
	}
	return problem.List{problem.Errorf(originAt(name, text, start), "this line holds %s", what).WithFix("%s", fix)}
}

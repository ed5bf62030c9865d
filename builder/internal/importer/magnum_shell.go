package importer

import (
	"errors"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/problem"
)

// expansionMark surrounds what a shell would have expanded, so that after splitting it is known which label holds it.
const expansionMark = '\ue001'

var (
	placeholderPattern = regexp.MustCompile(label.PlaceholderPattern)
	expansionPattern   = regexp.MustCompile(`\x{e001}([^\x{e001}]*)\x{e001}`)
)

// hidePlaceholders keeps the shell from taking <your volume type> for two redirections.
func hidePlaceholders(text string) string {
	hide := strings.NewReplacer("<", "\ue002", ">", "\ue003", " ", "\ue004", "|", "\ue005")
	return placeholderPattern.ReplaceAllStringFunc(text, hide.Replace)
}

func showPlaceholders(text string) string {
	if !strings.Contains(text, "\ue002") {
		return text
	}
	return strings.NewReplacer("\ue002", "<", "\ue003", ">", "\ue004", " ", "\ue005", "|").Replace(text)
}

// parseShell parses text, which starts at firstLine of the file. Nothing is run or expanded.
func parseShell(file, text string, firstLine int) (*syntax.File, problem.List) {
	if nesting(text, "!|&`", "if", "case", "while", "until", "for", "select", "time", "function", "coproc") > maxDepth {
		return nil, problem.List{tooDeep(problem.At(file, firstLine))}
	}
	script, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err == nil {
		return script, nil
	}
	message := "it is not valid in a shell"
	if parseErr, ok := errors.AsType[syntax.ParseError](err); ok {
		firstLine += int(parseErr.Pos.Line()) - 1
		// The other messages quote the text, which may be a password.
		if parseErr.Incomplete {
			message += ": a quote or bracket opens here and is not closed"
		}
	}
	return nil, problem.List{problem.Errorf(problem.At(file, firstLine), "%s", message).
		WithFix("close each quote, and put quotes around values that hold ( ) < > | & or ;")}
}

// wordText returns a word as the shell would pass it on, but with each expansion as written, between two expansionMarks.
func wordText(source string, word *syntax.Word) string {
	var out strings.Builder
	writeParts(&out, source, word.Parts, false)
	return showPlaceholders(out.String())
}

func writeParts(out *strings.Builder, source string, parts []syntax.WordPart, quoted bool) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			out.WriteString(unescape(part.Value, quoted))
		case *syntax.SglQuoted:
			out.WriteString(part.Value)
		case *syntax.DblQuoted:
			writeParts(out, source, part.Parts, true)
		default:
			end := min(int(part.End().Offset()), len(source))
			out.WriteString(string(expansionMark) + source[min(int(part.Pos().Offset()), end):end] + string(expansionMark))
		}
	}
}

func unescape(text string, quoted bool) string {
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (!quoted || strings.IndexByte("$`\"\\\n", text[i+1]) >= 0) {
			i++
			if text[i] == '\n' {
				continue
			}
		}
		out.WriteByte(text[i])
	}
	return out.String()
}

// withExpansions removes the marks of wordText, and sets Err if there were any.
func withExpansions(s label.Setting) label.Setting {
	if !strings.ContainsRune(s.Value, expansionMark) {
		return s
	}
	// If Redact removes the expansion, it is a password, which is left out anyway.
	m := expansionPattern.FindStringSubmatch(label.Redact(s.Value) + string(expansionMark))
	if m != nil {
		s.Err = label.Unfilled(m[1], "an unexpanded variable")
	}
	s.Value = strings.ReplaceAll(s.Value, string(expansionMark), "")
	return s
}

// nesting estimates how deep the shell or HCL parser would recurse, since neither has a limit of its own. Each level of brackets
// counts as one. The given signs and words can nest too, but they are mostly in strings and comments, so each counts as a fraction.
func nesting(text, signs string, words ...string) int {
	depth, deepest, others := 0, 0, 0
	for _, c := range []byte(text) {
		switch c {
		case '(', '[', '{':
			depth++
			others++ // a bracket that seems to close it may be in a string
		case ')', ']', '}':
			depth = max(depth-1, 0)
		default:
			if strings.IndexByte(signs, c) >= 0 {
				others++
			}
		}
		deepest = max(deepest, depth)
	}
	for _, word := range words {
		others += strings.Count(text, word)
	}
	const othersPerLevel = 200
	return deepest + others/othersPerLevel
}

func tooDeep(origin string) problem.Problem {
	return problem.Errorf(origin, "it nests deeper than the limit of %d levels", maxDepth).WithFix("keep only the part with the labels")
}

package importer

import (
	"regexp"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/problem"
)

var (
	commentPattern = regexp.MustCompile(`[ \t]+(?:#|//(?:\s|$))`)
	sectionPattern = regexp.MustCompile(`^\[[\w .-]+\]$`)
	// A variable that holds the whole set, such as LABELS="a=1,b=2", or the labels line of `show -f shell`.
	wholeSetPattern = regexp.MustCompile(`^(?i)((?:\w+_)?labels)\s*=\s*(["']?(?:\{|[\w-]+=).*)$`)
)

// A line is one or more lines of a file, joined where they continue, without comments.
type line struct {
	number int
	text   string
}

// readLines reads name=value lines, each of which may be a k=v,k=v string.
func readLines(file, text string) (templateList, problem.List) {
	lines := logicalLines(straightQuotes(text))
	if len(lines) == 0 {
		return nil, nil
	}
	t := &template{origin: problem.At(file, lines[0].number)}
	isShow := slices.ContainsFunc(lines, func(l line) bool { return strings.HasPrefix(l.text, `labels="{`) })
	var problems problem.List
	for _, l := range lines {
		origin := problem.At(file, l.number)
		m := wholeSetPattern.FindStringSubmatch(l.text)
		switch {
		case m != nil && holdsLabels(m[1]):
			value, literal := unquote(m[2], false)
			problems.Add(t.addText(origin, value, literal || isShow)...)
		case isShow:
			name, value, _ := strings.Cut(l.text, "=")
			value, _ = unquote(value, true)
			t.addField(label.Setting{Name: name, Value: value, Origin: origin})
		default:
			value, literal := unquote(strings.TrimRight(l.text, ",;"), false)
			t.add(entry{Setting: label.Setting{Value: value, Origin: origin}, role: joined, literal: literal})
		}
	}
	return templateList{t}, problems
}

// holdsLabels reports whether a variable or key of that name may hold a whole label set.
func holdsLabels(name string) bool {
	name = label.Key(name)
	return name == "labels" || (strings.HasSuffix(name, "_labels") && name != "merge_labels" && !strings.HasSuffix(name, "node_labels"))
}

func logicalLines(text string) []line {
	var (
		lines   []line
		current strings.Builder
		start   int
		open    bool
	)
	flush := func() {
		if current.Len() > 0 {
			lines = append(lines, line{start, strings.TrimSpace(current.String())})
		}
		current.Reset()
	}
	for i, part := range strings.Split(text, "\n") {
		part = strings.TrimSpace(part)
		if part == "" || isComment(part) || sectionPattern.MatchString(part) {
			continue
		}
		part = withoutComment(strings.TrimPrefix(part, "export "))
		// A list may break after a comma, and flags before the next one.
		name, _, hasValue := strings.Cut(part, "=")
		goesOn := strings.HasSuffix(current.String(), ",") && (!hasValue || !strings.Contains(name, "_"))
		if strings.HasPrefix(part, "--") && !open && current.Len() > 0 {
			current.WriteByte(' ')
		} else if !open && !goesOn {
			flush()
			start = i + 1
		}
		part, open = strings.CutSuffix(part, `\`)
		current.WriteString(part)
	}
	flush()
	return lines
}

// withoutComment cuts a comment off a line. A # with no space before it, or between quotes, is text.
func withoutComment(text string) string {
	var quotes quoteTracker
	for _, m := range commentPattern.FindAllStringIndex(text, -1) {
		if !quotes.inside(text, m[0]) {
			return text[:m[0]]
		}
	}
	return text
}

package importer

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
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

var colonPairsPattern = regexp.MustCompile(`^[\w-]+:[^=,:]*(?:,\s*[\w-]+:[^,:]*)*,?$`)

// readDict reads a Python dict by itself, as `show -c labels -f value` prints it.
func readDict(file, text string) (templateList, problem.List) {
	t := &template{origin: problem.At(file, 1+strings.Count(strings.TrimSuffix(strings.TrimSpace(text), firstLine(text)), "\n"))}
	return templateList{t}, t.addText(t.origin, firstLine(text), true)
}

// addText takes a whole label set that is one string: a Python dict, Ansible's k:v,k:v, or k=v,k=v.
func (t *template) addText(origin, text string, literal bool) problem.List {
	text = strings.TrimSpace(text)
	switch {
	case text == "" || text == "-" || text == "None":
	case strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "{{") && !strings.HasPrefix(text, "{%"):
		pairs, err := parseDict(text)
		if err != nil {
			return problem.List{problem.Errorf(origin, "the labels are not a whole Python dict: %v", err).
				WithFix("copy all of it, or print the template with `-f json`")}
		}
		for _, s := range pairs {
			s.Origin = origin
			t.add(entry{Setting: s, literal: true})
		}
	case colonPairsPattern.MatchString(text):
		for item := range strings.SplitSeq(strings.TrimSuffix(text, ","), ",") {
			name, value, _ := strings.Cut(item, ":")
			t.add(entry{Setting: label.Setting{Name: strings.TrimSpace(name), Value: value, Origin: origin}, literal: literal})
		}
	default:
		t.add(entry{Setting: label.Setting{Value: text, Origin: origin}, role: joined, literal: literal})
	}
	return nil
}

// parseDict reads the repr of a dict of strings, numbers, booleans and None. Its errors quote no value.
func parseDict(text string) ([]label.Setting, error) {
	p := dictParser{rest: text}
	if !p.take("{") {
		return nil, errors.New("it does not start with {")
	}
	var pairs []label.Setting
	for !p.take("}") {
		name, ok := p.scalar()
		name = strings.ReplaceAll(name, string(breakMark), "")
		if !ok || !p.take(":") {
			return nil, p.fail(pairs, "a name and a colon")
		}
		p.skipSpace()
		isNone := strings.HasPrefix(p.rest, "None") || strings.HasPrefix(p.rest, "null")
		value, ok := p.scalar()
		if !ok {
			return nil, p.fail(pairs, "a name with a value")
		}
		pairs = append(pairs, label.Setting{Name: name, Value: value, Unset: isNone})
		if !p.take(",") && !strings.HasPrefix(p.rest, "}") {
			return nil, p.fail(pairs, "a comma or }")
		}
	}
	if firstLine(p.rest) != "" {
		return nil, errors.New("more text follows its }")
	}
	return pairs, nil
}

type dictParser struct{ rest string }

func (p *dictParser) fail(pairs []label.Setting, want string) error {
	if len(pairs) == 0 {
		return errors.New("it should start with " + want)
	}
	return errors.New(want + " should follow " + label.Excerpt(pairs[len(pairs)-1].Name))
}

func (p *dictParser) skipSpace() { p.rest = strings.TrimLeft(p.rest, " \t\n"+string(breakMark)) }

func (p *dictParser) take(token string) (found bool) {
	p.skipSpace()
	p.rest, found = strings.CutPrefix(p.rest, token)
	return found
}

var (
	openQuotePattern = regexp.MustCompile(`^(?:u\x{e000}?)?(['"])`)
	barePattern      = regexp.MustCompile(`^[\w.+\x{e000}-]+`)
)

func (p *dictParser) scalar() (string, bool) {
	p.skipSpace()
	m := openQuotePattern.FindStringSubmatch(p.rest)
	if m == nil {
		word := barePattern.FindString(p.rest)
		p.rest = p.rest[len(word):]
		return strings.ReplaceAll(word, string(breakMark), ""), word != ""
	}
	quote := m[1][0]
	var value strings.Builder
	for rest := p.rest[len(m[0]):]; rest != ""; {
		if rest[0] == quote {
			p.rest = rest[1:]
			return value.String(), true
		}
		r, _, tail, err := strconv.UnquoteChar(rest, quote)
		if err != nil {
			// Python keeps a backslash that starts no escape, and lets either quote be escaped.
			r, tail = '\\', rest[1:]
			if strings.HasPrefix(tail, "'") || strings.HasPrefix(tail, `"`) || strings.HasPrefix(tail, "/") {
				r, tail = rune(tail[0]), tail[1:]
			}
		}
		value.WriteRune(r)
		rest = tail
	}
	return "", false
}

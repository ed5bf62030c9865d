package importer

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/problem"
)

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

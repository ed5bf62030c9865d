package importer

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/problem"
)

var (
	namePattern = regexp.MustCompile(`^[A-Za-z_][\w./-]{0,254}$`)
	// nextPattern finds where another label may start.
	nextPattern     = regexp.MustCompile(`([,;\s]+)([A-Za-z_][\w./-]*)[ \t]*=`)
	userinfoPattern = regexp.MustCompile(`://[^/@:]*:(?:[^@\d]|\d+[^@\d/])[^@]*$`)
)

// SplitLabels reads strings of the form k=v,k=v, as Magnum's client takes them.
func SplitLabels(origin string, texts []string, known label.Known) ([]label.Setting, problem.List) {
	t := &template{origin: origin}
	for _, text := range texts {
		t.add(entry{Setting: label.Setting{Value: text, Origin: origin}, role: joined, literal: true})
	}
	return t.settings(vocabulary{known})
}

// ParseLabel reads one k=v, which is never split.
func ParseLabel(origin, text string) ([]label.Setting, problem.List) {
	name, value, ok := strings.Cut(text, "=")
	name = strings.TrimSpace(name)
	if !ok || !namePattern.MatchString(name) {
		return nil, problem.List{notALabel(origin, text)}
	}
	return []label.Setting{{Name: name, Value: value, Origin: origin}}, nil
}

// notALabel quotes no more than a name, since the rest may be a password.
func notALabel(origin, text string) problem.Problem {
	name, _, _ := strings.Cut(strings.TrimSpace(strings.NewReplacer(":", " ", "\t", " ", "=", " ").Replace(text)), " ")
	if !strings.Contains(name, "_") || !namePattern.MatchString(name) {
		return problem.Errorf(origin, "this is not a label").WithFix("write it as name=value")
	}
	return problem.Errorf(origin, "%s has no = after it", name).WithFix("write it as %s=VALUE", name)
}

// A vocabulary splits and filters settings by what it knows of labels.
type vocabulary struct{ label.Known }

// A boundary says whether a separator before `name=` ends the value before it.
type boundary int

const (
	startsLabel boundary = iota
	staysInValue
	// likelyLabel starts a label, and gets a note, because the previous value might continue instead.
	likelyLabel
	ambiguous
)

// split splits a k=v,k=v entry into labels. hasOthers says that the template has more such entries.
func (v vocabulary) split(e entry, hasOthers bool) (labels []entry, problems problem.List) {
	text := strings.Trim(e.Value, ",; \t\n")
	if text == "" {
		return nil, nil
	}
	name, rest, ok := strings.Cut(text, "=")
	name = strings.TrimSpace(name)
	if !ok || !namePattern.MatchString(name) {
		return nil, problem.List{unreadableString(e, text)}
	}
	for name != "" && len(labels) <= label.MaxLabels {
		item := e
		item.Name, item.Err = name, nil
		c := v.cutValue(name, strings.TrimLeft(rest, " \t"), hasOthers && len(labels) == 0)
		item.Value, name, rest = c.value, c.next, c.rest
		item.Value, item.literal = unquote(item.Value, item.literal)
		item.Setting = withExpansions(item.Setting)
		switch c.boundary {
		case ambiguous:
			item.Err = v.ambiguityError(item, c)
		case likelyLabel:
			problems.Add(problem.Notef(e.Origin, "its value is taken to end before %s=, which is a label's name", c.next).
				WithLabel(item.Key()).
				WithFix("if that is part of the value, put the value in quotes").
				WithHint(problem.Hint{To: "give the value whole", Use: "Input.Set", Value: item.Key() + "=VALUE"}))
		}
		labels = append(labels, item)
	}
	if name != "" {
		return nil, problem.List{label.TooMany(e.Origin)}
	}
	if hasOthers && len(labels) > 1 && e.isArgument {
		problems.Add(problem.Notef(e.Origin,
			"this is read as %d labels; Magnum's client splits a list only if it is given just one, and so lost all but %s",
			len(labels), labels[0].Key()))
	}
	return labels, problems
}

func unreadableString(e entry, text string) problem.Problem {
	before, _, _ := strings.Cut(text, "=")
	if err := label.FindBlank(strings.ReplaceAll(before, string(expansionMark), "")); err != nil {
		return problem.Errorf(e.Origin, "%s, where labels should be", err.Message).WithFix("write the labels out, as name=value")
	}
	return notALabel(e.Origin, text)
}

// A cut is a value, and what follows it.
type cut struct {
	value, next, rest string
	boundary          boundary
}

// cutValue finds where the value at the start of text ends. alone says that it is expected to fill the text.
func (v vocabulary) cutValue(name, text string, alone bool) cut {
	// window limits how far classify looks to each side of a separator, which keeps the time linear.
	const window = 1024
	var quotes quoteTracker
	for at := 0; at < label.MaxValueLength; {
		m := nextPattern.FindStringSubmatchIndex(text[at:])
		if m == nil {
			break
		}
		end, separator, next := at+m[0], text[at+m[2]:at+m[3]], text[at+m[4]:at+m[5]]
		at += m[1]
		if quotes.inside(text, end) {
			continue
		}
		if end > 0 && end == quotes.closedAt && strings.ContainsAny(separator, ",;") {
			return cut{text[:end], next, text[at:], startsLabel}
		}
		boundary := v.classify(name, text[max(end-window, 0):end], separator, next, text[at:min(at+window, len(text))], alone)
		if boundary != staysInValue {
			return cut{strings.TrimSpace(text[:end]), next, text[at:], boundary}
		}
	}
	return cut{value: text}
}

// classify decides whether the separator between value and `next=` starts another label.
func (v vocabulary) classify(name, value, separator, next, rest string, alone bool) boundary {
	spec, isKnown := v.Spec(name), v.Spec(next) != nil
	word := value[strings.LastIndexAny(value, " \t\n")+1:]
	flag := flagOf(value, word)
	looksLikeLabel := strings.ContainsAny(next, "_") && !strings.ContainsAny(next, "./")
	switch {
	case strings.Contains(separator, "\n") && flag == "":
		return startsLabel
	case !strings.ContainsAny(separator, ",;"):
		// After a flag with no =, the next word is its value.
		return pick(isKnown && (!strings.HasPrefix(word, "-") || strings.Contains(word, "=")), startsLabel, staysInValue)
	case !isKnown && strings.Contains(rest, "@") && strings.Contains(word, "://") && userinfoPattern.MatchString(word):
		return staysInValue
	case spec != nil && spec.Type == label.Secret, spec == nil && label.LooksSecret(name):
		return pick(isKnown || looksLikeLabel, startsLabel, staysInValue)
	case separator != "," || !takesPairs(flag, word):
		return startsLabel
	case hasFixedKeys(flag):
		return pick(isKnown || (looksLikeLabel && !alone), startsLabel, staysInValue)
	case isKnown:
		return pick(alone || !strings.ContainsAny(next, "_-") || slices.Contains(magnum().NodeLabels, label.Key(next)), ambiguous,
			likelyLabel)
	}
	return pick(looksLikeLabel && !alone, ambiguous, staysInValue)
}

func pick(condition bool, yes, no boundary) boundary {
	if condition {
		return yes
	}
	return no
}

// flagOf returns the name of the flag to which word, the last of value, belongs.
func flagOf(value, word string) string {
	if !strings.HasPrefix(word, "-") {
		value = strings.TrimSpace(strings.TrimSuffix(value, word))
		word = value[strings.LastIndexAny(value, " \t\n")+1:]
	}
	return label.FlagName(strings.TrimLeft(word, `"'`))
}

// takesPairs reports whether word ends in a list such as a=1,b=2.
func takesPairs(flag, word string) bool {
	if strings.HasPrefix(word, "-") {
		_, word, _ = strings.Cut(word, "=")
	}
	if strings.Contains(word, "://") {
		word = word[strings.LastIndexByte(word, '@')+1:] // an = in a password makes no pair
	}
	return hasFixedKeys(flag) || flag == "register-with-taints" || strings.Contains(strings.TrimRight(word, "="), "=")
}

// hasFixedKeys reports whether a flag takes k=v,k=v with keys that Kubernetes chose, none of which is a label's name.
func hasFixedKeys(flag string) bool {
	return strings.HasPrefix(flag, "eviction-") || strings.HasSuffix(flag, "-reserved") ||
		slices.Contains([]string{"feature-gates", "runtime-config", "reserved-memory", "emulated-version"}, flag)
}

func (v vocabulary) ambiguityError(item entry, c cut) *label.ValueError {
	nextValue := c.rest
	if i := strings.IndexAny(nextValue, ",; "); i >= 0 {
		nextValue = nextValue[:i]
	}
	value, next := label.Excerpt(item.Value), c.next+"="+label.Excerpt(label.Shown(c.next, nextValue, v.Spec(c.next)))
	return &label.ValueError{
		Message: fmt.Sprintf("it can be read in two ways: as %q, or as %q followed by the label %s", value+","+next, value, next),
		Fix:     "for the first, put the value in quotes; for the second, put a semicolon before " + c.next,
	}
}

// A quoteTracker follows the quotes of one value from left to right.
type quoteTracker struct{ at, closedAt int }

// inside reports whether offset is between quotes. A quote opens only at the start of a word or after =, and only if it closes.
func (q *quoteTracker) inside(text string, offset int) bool {
	for ; q.at < offset; q.at++ {
		c := text[q.at]
		if q.at < q.closedAt || (c != '"' && c != '\'') || (q.at > 0 && !strings.ContainsRune("= \t", rune(text[q.at-1]))) {
			continue
		}
		if length := strings.IndexByte(text[q.at+1:], c); length >= 0 {
			q.closedAt = q.at + length + 2
		}
	}
	return offset < q.closedAt
}

// unquote takes off the quotes around a whole value. Single ones make it literal, as in a shell.
func unquote(value string, literal bool) (string, bool) {
	if len(value) < 2 || (value[0] != '"' && value[0] != '\'') || value[len(value)-1] != value[0] {
		return value, literal
	}
	inner := value[1 : len(value)-1]
	switch {
	case value[0] == '\'' && !strings.Contains(inner, "'"):
		return inner, true
	case value[0] == '"' && !strings.Contains(strings.ReplaceAll(inner, `\"`, ""), `"`):
		return strings.ReplaceAll(inner, `\"`, `"`), literal
	}
	return value, literal
}

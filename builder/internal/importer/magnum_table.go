package importer

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/problem"
)

// breakMark marks where a cell was wrapped and a space may have been lost. The label's type decides whether it becomes a space.
const breakMark = '\ue000'

var (
	borderPattern = regexp.MustCompile(`^\+[-=]+\+([-=]+)\+$`)
	// Python's textwrap breaks after a hyphen like this.
	hyphenPattern = regexp.MustCompile(`^.*(?:\pL\pL|\pL-\pL)-`)
)

// A row is a field with the lines of its cell.
type row struct {
	name   string
	number int
	lines  []string
}

// A table is what `show` prints. width is that of its value column, or 0 if it has no border.
type table struct {
	rows  []*row
	width int
}

// readTables reads each Field and Value table in text, and ignores the text around them.
func readTables(file, text string) (templateList, problem.List) {
	var templates templateList
	tables, problems := findTables(file, strings.ReplaceAll(straightQuotes(text), "│", "|"))
	for _, tab := range tables {
		t := &template{origin: problem.At(file, tab.rows[0].number)}
		found := false
		for _, r := range tab.rows {
			origin, value := problem.At(file, r.number), r.join(tab.width)
			if label.Key(r.name) == "labels" {
				found = true
				problems.Add(t.addText(origin, value, true)...)
			} else {
				t.addField(label.Setting{Name: r.name, Value: strings.ReplaceAll(value, string(breakMark), ""), Origin: origin})
			}
		}
		if found || t.count(field) > 0 {
			templates = append(templates, t)
		}
	}
	return templates, problems
}

func findTables(file, text string) ([]*table, problem.List) {
	var (
		tables  []*table
		current *table
		width   int
	)
	for i, text := range strings.Split(text, "\n") {
		text = strings.TrimSpace(text)
		if m := borderPattern.FindStringSubmatch(text); m != nil {
			width = len(m[1]) - len("  ")
		}
		rest, isRow := strings.CutPrefix(text, "|")
		name, value, hasValue := strings.Cut(rest, "|")
		if !isRow || !hasValue {
			continue
		}
		name, value = strings.TrimSpace(name), strings.TrimSpace(strings.TrimSuffix(value, "|"))
		switch {
		case strings.EqualFold(name, "Field"):
			current = nil
		case name != "" && strings.Trim(name, "-:") == "": // the rule of a Markdown table
		case current != nil && current.continues(name):
			last := current.rows[len(current.rows)-1]
			last.name += name
			if value != "" {
				last.lines = append(last.lines, value)
			}
		case name == "":
			return nil, problem.List{problem.Errorf(problem.At(file, i+1), "this row continues a cell whose start is missing").
				WithFix("copy the whole table, or print the template with `-f json`")}
		default:
			if current == nil {
				current = &table{width: width}
				tables = append(tables, current)
			}
			current.rows = append(current.rows, &row{name, i + 1, []string{value}})
		}
	}
	return tables, nil
}

// continues reports whether a row with that first cell belongs to the one before. In a narrow table, names wrap too.
func (t *table) continues(name string) bool {
	last := t.rows[len(t.rows)-1].name
	return name == "" || fieldName(last+name) != "" ||
		slices.ContainsFunc(magnum().LongRows, func(long string) bool { return strings.HasPrefix(long, last+name) })
}

// join undoes Python's textwrap, which breaks at a space and loses it, after a hyphen, or inside a word longer than the column.
func (r *row) join(width int) string {
	for _, text := range r.lines {
		width = max(width, utf8.RuneCountInString(text))
	}
	var out strings.Builder
	for i, text := range r.lines {
		if i > 0 {
			out.WriteString(gap(r.lines[i-1], text, width))
		}
		out.WriteString(text)
	}
	return out.String()
}

func gap(before, after string, width int) string {
	tail := before[strings.LastIndexByte(before, ' ')+1:]
	head, _, _ := strings.Cut(after, " ")
	isFull := utf8.RuneCountInString(before) == width
	switch {
	case strings.HasPrefix(after, "--") && !strings.HasSuffix(before, "-"):
		return string(breakMark)
	case strings.HasSuffix(before, "-"):
		return ""
	case !isFull, strings.HasPrefix(tail, "--") && hasFixedKeys(label.FlagName(tail)) &&
		!strings.Contains(tail+head[:1], "=") && strings.Contains(head, "="):
		return string(breakMark)
	}
	// Only a word that fits on no line is cut. Words end at hyphens, too.
	tail = tail[len(hyphenPattern.FindString(tail)):]
	if m := firstHyphenPattern.FindStringIndex(head); m != nil {
		head = head[:m[1]-1]
	}
	if utf8.RuneCountInString(tail+head) > width {
		return ""
	}
	return string(breakMark)
}

var firstHyphenPattern = regexp.MustCompile(`\pL\pL-\pL`)

// resolveBreaks turns each breakMark into a space, unless the label's values have none.
func resolveBreaks(value string, spec *label.Spec) string {
	if spec == nil || spec.Type == label.String || spec.Type == label.Flags || spec.Type == label.Certificate {
		return strings.ReplaceAll(value, string(breakMark), " ")
	}
	return strings.ReplaceAll(value, string(breakMark), "")
}

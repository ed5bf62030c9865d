package image

import (
	"cmp"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/internal/yamlfile"
)

// A field is a scalar of an object, or the whole of a host file.
type field struct {
	node   *yaml.Node
	at     *location
	base64 bool
	// hidden is true for a field that a site does not search when it replaces references, such as metadata.
	hidden bool
	// generated is true if the value is generated at the site, so that the text here is only a stand-in.
	generated bool
}

// A text is a field's value, a substring of another text, or a scalar in a document that another text holds. It can be mapped back to
// the field's bytes, so that a name can be replaced without serialising any document again.
type text struct {
	value string
	field *field
	outer *text
	// offset is the position in outer of a substring, and scalar is the node of a scalar.
	offset int
	scalar *yaml.Node
	// lines holds the offset of each line, once a scalar has been looked for.
	lines []int
}

func (t *text) slice(start, end int) *text {
	return &text{value: t.value[start:end], field: t.field, outer: t, offset: start}
}

// trim drops space, and any of the characters in suffixes at the end.
func (t *text) trim(suffixes string) *text {
	const space = " \t\r\n\ufeff"
	value := strings.TrimLeft(t.value, space)
	start := len(t.value) - len(value)
	return t.slice(start, start+len(strings.TrimRight(value, space+suffixes)))
}

// A span is a range of a field's bytes.
type span struct {
	node       *yaml.Node
	start, end int
}

func (s span) overlaps(other span) bool { return s.start < other.end && other.start < s.end }

// span returns the range of the field that holds the text. The text must neither start nor end with white space.
func (t *text) span() (span, bool) {
	s, ok := span{t.field.node, 0, len(t.value)}, true
	for ; t.outer != nil && ok; t = t.outer {
		if t.scalar == nil {
			s.start, s.end = s.start+t.offset, s.end+t.offset
		} else {
			s.start, s.end, ok = t.outer.locate(t.scalar, s.start, s.end)
		}
	}
	return s, ok
}

var (
	lineBreakPattern = regexp.MustCompile("\r\n|[\r\n\u0085\u2028\u2029]")
	// scalarHeadPattern matches what comes before a scalar's first character: an anchor, a tag, and a quote or a block's header.
	scalarHeadPattern = regexp.MustCompile(`^(?:[&!]\S*\s+(?:#.*\s+)*)*(?:["']|[|>].*)?`)
)

// locate maps the range from start to end in a scalar's value to a range in the document t. Quoting, folding and indenting change only
// white space and escapes, so it matches all other characters one to one.
func (t *text) locate(scalar *yaml.Node, start, end int) (from, to int, ok bool) {
	at := t.offsetOf(scalar.Line, scalar.Column)
	at += len(scalarHeadPattern.FindString(t.value[at:]))
	from = -1
	for i, want := range scalar.Value[:end] {
		if isSpace(want) {
			continue
		}
		got, size := decodeRune(t.value[at:], scalar.Style)
		for isSpace(got) {
			at += size
			got, size = decodeRune(t.value[at:], scalar.Style)
		}
		if got != want {
			return 0, 0, false
		}
		if i >= start && from < 0 {
			from = at
		}
		at += size
	}
	return from, at, from >= 0
}

// offsetOf returns the offset of a line and column. If line is 0, column is already the offset.
func (t *text) offsetOf(line, column int) int {
	if line == 0 {
		return column
	}
	if t.lines == nil {
		t.lines = []int{0}
		for _, lineBreak := range lineBreakPattern.FindAllStringIndex(t.value, -1) {
			t.lines = append(t.lines, lineBreak[1])
		}
	}
	at := t.lines[min(line, len(t.lines))-1]
	for range column - 1 {
		_, size := utf8.DecodeRuneInString(t.value[at:])
		at += size
	}
	return at
}

func isSpace(r rune) bool { return strings.ContainsRune(" \t\r\n\u0085\u2028\u2029", r) }

// decodeRune reads one character of a scalar as it is written.
func decodeRune(raw string, style yaml.Style) (r rune, size int) {
	if style&yaml.SingleQuotedStyle != 0 && strings.HasPrefix(raw, "''") {
		return '\'', 2
	}
	if style&yaml.DoubleQuotedStyle == 0 || len(raw) < 2 || raw[0] != '\\' {
		return utf8.DecodeRuneInString(raw)
	}
	if i := strings.IndexByte("xuU", raw[1]); i >= 0 {
		size = min(2+2<<i, len(raw))
		code, _ := strconv.ParseInt(raw[2:size], 16, 32) // the parser has checked it
		if !utf16.IsSurrogate(rune(code)) {
			return rune(code), size
		}
		next := strings.TrimPrefix(raw[size:min(2*size, len(raw))], `\u`)
		low, _ := strconv.ParseInt(next, 16, 32) // half of a pair decodes to RuneError
		r = utf16.DecodeRune(rune(code), rune(low))
		if r != utf8.RuneError {
			size *= 2
		}
		return r, size
	}
	if i := strings.IndexByte("0abtnvfreN_LP", raw[1]); i >= 0 {
		return []rune("\x00\a\b\t\n\v\f\r\x1b\u0085\u00a0\u2028\u2029")[i], 2
	}
	r, size = utf8.DecodeRuneInString(raw[1:])
	return r, 1 + size
}

// A location is the path to a value, as a linked list that starts with the last step.
type location struct {
	parent *location
	// key is a map's key, or the name of a list's item.
	key    string
	index  int
	isItem bool
	// startsText is true for the step into a document or a script that a value holds.
	startsText bool
}

var plainKeyPattern = regexp.MustCompile(`^[\w-]+$`)

// String returns the path for messages, as in data["config.yaml"] > workers[0].image.
func (l *location) String() string {
	if l == nil {
		return ""
	}
	before := l.parent.String()
	switch {
	case l.startsText && before == "":
		return ""
	case l.startsText:
		return before + " > "
	case l.isItem:
		return before + "[" + cmp.Or(l.key, strconv.Itoa(l.index)) + "]"
	case l.parent == nil || l.parent.startsText:
		return before + l.key
	case plainKeyPattern.MatchString(l.key):
		return before + "." + l.key
	}
	return before + "[" + strconv.Quote(l.key) + "]"
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

// pointer returns the JSON pointer of a field's location.
func (l *location) pointer() string {
	switch {
	case l == nil:
		return ""
	case l.isItem:
		return l.parent.pointer() + "/" + strconv.Itoa(l.index)
	}
	return l.parent.pointer() + "/" + pointerEscaper.Replace(l.key)
}

// parseDocuments returns the maps and lists that text holds as JSON or YAML, or nil if it is neither.
// Aliases stay as they are, so that each node is where it was written.
func parseDocuments(text string) []*yaml.Node {
	// A node from JSON has no line, and its column is its offset in text.
	if root := yamlfile.ParseJSON(text, func(n *yaml.Node, offset int) { n.Column = offset }); root != nil {
		return []*yaml.Node{root}
	}
	var roots []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return roots
		}
		if err != nil || parsesByChance(document.Content[0]) {
			return nil
		}
		roots = append(roots, document.Content[0])
	}
}

// parsesByChance reports whether a tree came from text that is valid YAML only by accident, such as prose, a script or an INI file.
func parsesByChance(root *yaml.Node) bool {
	found := root.Kind == yaml.ScalarNode && !yamlfile.IsNull(root)
	yamlfile.Walk(root, func(n *yaml.Node) {
		for name := range yamlfile.Entries(n) {
			found = found || name.Kind == yaml.SequenceNode || (name.Style == 0 && strings.Contains(name.Value, "="))
		}
	})
	return found
}

package slot

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/builder/internal/helm"
	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/placeholder"
)

// Texts becomes bundle.Metadata.SlotTexts.
type Texts map[string]string

// wrap returns a placeholder that passes the parts, as a whole, through the filters.
func (t Texts) wrap(parts []placeholder.Part, filters ...string) placeholder.Part {
	if len(parts) == 1 && parts[0].Name != "" && len(parts[0].Filters) == 0 {
		return placeholder.Part{Name: parts[0].Name, Filters: filters}
	}
	text := placeholder.Join(parts)
	name := fmt.Sprintf("text-%.8x", sha256.Sum256([]byte(text)))
	t[name] = text
	return placeholder.Part{Name: name, Filters: filters}
}

// An Aligner finds the text with placeholders that gives what was rendered in each of some trials.
type Aligner struct {
	// Texts receives the slot texts that results refer to.
	Texts Texts

	facts     []bundle.Fact
	spellings []spelling
	// sums holds, for each trial, its checksums by their first digits.
	sums []map[string]checksum
	// scalars holds the YAML scalars that have been read, by how they are written. One that is not a scalar is nil.
	scalars map[string]*yaml.Node
	// isPrivate reports whether a checksum's text must stay out of the bundle.
	isPrivate func(text string) bool
	// onlyRestarts is set while the field exists only to restart pods, so that a checksum in it need not be exact.
	onlyRestarts bool
	steps        int
}

// A spelling is how a placeholder comes out in each trial.
type spelling struct {
	part  placeholder.Part
	texts []string
	// shared is the length of the start that all the texts share. isOpen is set if one of them ends there, so that what follows it may
	// prolong that start.
	shared int
	isOpen bool
}

// A checksum is a result of sha256sum, and its argument.
type checksum struct{ sum, text string }

// shortestSum is the fewest digits of a checksum that are recognised.
const shortestSum = 6

// NewAligner returns an Aligner for texts that were rendered in these trials.
func NewAligner(facts []bundle.Fact, trials []Trial) *Aligner {
	a := &Aligner{Texts: Texts{}, facts: facts, scalars: map[string]*yaml.Node{}}
	chains := [][]string{
		nil,
		{"goquote"},
		{"json"},
		{"htmljson"},
		{"host"},
		{"query"},
		{"url"},
		{"single"},
		{"goquote", "goquote"},
		{"goquote", "htmljson"},
		{"htmljson", "goquote"},
		{"htmljson", "htmljson"},
		{"json", "json"},
	}
	const deepestIndent = 40
	for n := 1; n <= deepestIndent; n++ {
		chains = append(chains, []string{"indent:" + strconv.Itoa(n)})
	}
	for _, f := range facts {
		first := len(a.spellings)
		add := func(filters []string, spell func(value string) string) {
			s := spelling{part: placeholder.Part{Name: f.Name, Filters: filters}}
			for _, t := range trials {
				s.texts = append(s.texts, spell(t[f.Name]))
			}
			isKnown := slices.ContainsFunc(a.spellings[first:], func(other spelling) bool { return slices.Equal(other.texts, s.texts) })
			if !isKnown && !allEqual(s.texts) {
				s.shared, _ = cursor{s.texts, make([]int, len(s.texts))}.common()
				s.isOpen = slices.ContainsFunc(s.texts, func(text string) bool { return len(text) == s.shared })
				a.spellings = append(a.spellings, s)
			}
		}
		for _, filters := range chains {
			// Only these types have characters that quoting or indenting changes.
			if f.Type != "string" && f.Type != "enum" && filters != nil && !slices.Contains([]string{"host", "query", "url"}, filters[0]) {
				continue
			}
			add(filters, func(value string) string {
				text, _ := placeholder.Apply(value, filters...) // the filters exist
				return text
			})
		}
		// A label's default may be one of the first addresses of a range.
		for n := 1; n < 16 && f.Type == "cidr"; n++ {
			filter := "address:" + strconv.Itoa(n)
			add([]string{filter}, func(value string) string {
				text, _ := placeholder.Apply(value, filter) // the filter exists
				return text
			})
		}
		if f.Type == "int" {
			// Helm prints a million from a values file as 1e+06. A slot has the digits.
			add(nil, func(value string) string { return fmt.Sprint(float64(f.Typed(value).(int64))) })
		}
	}
	return a
}

func allEqual(texts []string) bool {
	return !slices.ContainsFunc(texts, func(text string) bool { return text != texts[0] })
}

// maxSteps limits the search for one text, since a text that no placeholder explains can have many near misses.
const maxSteps = 100_000

// Align takes a text as each trial rendered it, and returns it with placeholders. It returns false if no placeholders explain the
// differences. A placeholder that is already in every text stays.
func (a *Aligner) Align(texts []string) (string, bool) {
	a.steps = 0
	parts, ok := a.align(texts)
	return placeholder.Join(parts), ok
}

func (a *Aligner) align(texts []string) ([]placeholder.Part, bool) {
	parts, ok := a.alignFrom(cursor{texts, make([]int, len(texts))})
	slices.Reverse(parts)
	return parts, ok
}

// A cursor is a position in each trial's text.
type cursor struct {
	texts []string
	at    []int
}

func (c cursor) rest(trial int) string { return c.texts[trial][c.at[trial]:] }

func (c cursor) advance(by func(trial int) int) cursor {
	at := make([]int, len(c.at))
	for i := range at {
		at[i] = c.at[i] + by(i)
	}
	return cursor{c.texts, at}
}

// common returns how many bytes all the texts share from here, and whether they all end there.
func (c cursor) common() (n int, isEnd bool) {
	first := c.rest(0)
	n, longest := len(first), 0
	for i := range c.texts {
		rest, shared := c.rest(i), 0
		for shared < min(n, len(rest)) && rest[shared] == first[shared] {
			shared++
		}
		n, longest = shared, max(longest, len(rest))
	}
	return n, n == longest
}

// A match is a placeholder that explains the texts from an offset after a cursor, for some length in each.
type match struct {
	offset  int
	part    placeholder.Part
	lengths []int
}

// alignFrom returns the parts from a cursor to the end, last first.
func (a *Aligner) alignFrom(c cursor) ([]placeholder.Part, bool) {
	n, isEnd := c.common()
	if isEnd {
		return literal(c.rest(0)), true
	}
	for m := range a.matches(c, n) {
		a.steps++
		if a.steps > maxSteps {
			break
		}
		if parts, ok := a.alignFrom(c.advance(func(i int) int { return m.offset + m.lengths[i] })); ok {
			return append(append(parts, m.part), literal(c.rest(0)[:m.offset])...), true
		}
	}
	return nil, false
}

// literal returns text that is the same in every trial as parts, last first.
func literal(text string) []placeholder.Part {
	parts, err := placeholder.Parse(helm.Escape(text))
	if err != nil {
		return []placeholder.Part{{Text: text}}
	}
	slices.Reverse(parts)
	return parts
}

// matches yields the placeholders that could explain why the texts differ n bytes after the cursor.
func (a *Aligner) matches(c cursor, n int) iter.Seq[match] {
	return func(yield func(match) bool) {
		for _, s := range a.spellings {
			for m := range s.matches(c, n) {
				if !yield(m) {
					return
				}
			}
		}
		for _, find := range []func(cursor, int) (match, bool){a.matchChecksum, a.matchBase64, a.matchScalar} {
			if m, ok := find(c, n); ok && !yield(m) {
				return
			}
		}
	}
}

func (s spelling) matches(c cursor, n int) iter.Seq[match] {
	// If one value is the start of the others, as 1 is of 12, the text after it may hide the difference for a few bytes.
	const longestHidden = 16
	return func(yield func(match) bool) {
		for offset := n - s.shared; offset >= max(0, n-s.shared-longestHidden); offset-- {
			if lengths := s.lengthsAt(c, offset); (lengths != nil && !yield(match{offset, s.part, lengths})) || !s.isOpen {
				return
			}
		}
	}
}

func (s spelling) lengthsAt(c cursor, offset int) (lengths []int) {
	for i, text := range s.texts {
		if !strings.HasPrefix(c.rest(i)[offset:], text) {
			return nil
		}
	}
	for _, text := range s.texts {
		lengths = append(lengths, len(text))
	}
	return lengths
}

// matchChecksum matches a result of sha256sum, or its start.
func (a *Aligner) matchChecksum(c cursor, n int) (match, bool) {
	const full = 2 * sha256.Size
	for offset := n; a.sums != nil && offset >= max(0, n-shortestSum); offset-- {
		length := full
		var inputs []string
		for i := 0; i < len(c.texts) && length > 0; i++ {
			rest := c.rest(i)[offset:]
			found := a.sums[i][rest[:min(len(rest), shortestSum)]]
			shared, _ := cursor{[]string{found.sum, rest}, []int{0, 0}}.common()
			length, inputs = min(length, shared), append(inputs, found.text)
		}
		if length == 0 {
			continue
		}
		filters := []string{"sha256"}
		if length < full {
			filters = append(filters, "trunc:"+strconv.Itoa(length))
		}
		part, ok := a.checksumOf(inputs, filters)
		return match{offset, part, slices.Repeat([]int{length}, len(inputs))}, ok
	}
	return match{}, false
}

// checksumOf returns the placeholder for the checksum of the inputs. If it cannot be exact, and the field only restarts pods, the
// checksum is instead one that changes with the text and with each fact.
func (a *Aligner) checksumOf(inputs, filters []string) (placeholder.Part, bool) {
	parts, isAligned := a.align(inputs)
	text, facts := placeholder.Join(parts), a.facts
	if isAligned {
		names, _ := placeholder.Names(text, a.Texts) // Collect reports it
		facts = slices.DeleteFunc(slices.Clone(facts), func(f bundle.Fact) bool { return !slices.Contains(names, f.Name) })
	} else {
		text = inputs[0]
	}
	hasSecret := slices.ContainsFunc(facts, func(f bundle.Fact) bool { return f.Secret })
	if isAligned && !a.isPrivate(text) && (!hasSecret || !a.onlyRestarts) {
		return a.Texts.wrap(parts, filters...), true
	}
	parts = []placeholder.Part{{Text: fmt.Sprintf("%x", sha256.Sum256([]byte(text)))}}
	parts = append(parts, a.Texts.changingWith(facts, func(bundle.Fact) bool { return true })...)
	if len(parts) == 1 {
		sum, _ := placeholder.Apply(parts[0].Text, filters...) // the filters exist
		return placeholder.Part{Text: sum}, a.onlyRestarts
	}
	return a.Texts.wrap(parts, filters...), a.onlyRestarts
}

func isBase64(c byte) bool { return isAlphanumeric(c) || c == '+' || c == '/' }

// matchBase64 matches a word in base64.
func (a *Aligner) matchBase64(c cursor, n int) (match, bool) {
	m, decoded := match{offset: n}, make([]string, len(c.texts))
	for m.offset > 0 && isBase64(c.rest(0)[m.offset-1]) {
		m.offset--
	}
	for i := range decoded {
		rest, end := c.rest(i)[m.offset:], 0
		for end < len(rest) && (isBase64(rest[end]) || (rest[end] == '=' && end%4 > 1)) {
			end++
		}
		data, err := base64.StdEncoding.DecodeString(rest[:end])
		if err != nil {
			return m, false
		}
		decoded[i], m.lengths = string(data), append(m.lengths, end)
	}
	if allEqual(decoded) {
		return m, false
	}
	parts, ok := a.align(decoded)
	m.part = a.Texts.wrap(parts, "base64")
	return m, ok
}

// matchScalar matches a scalar of a nested document that toYaml wrote, which has quotes only in the trials that need them.
func (a *Aligner) matchScalar(c cursor, n int) (match, bool) {
	before := c.texts[0][:c.at[0]+n]
	lead := before[strings.LastIndexByte(before, '\n')+1:]
	column := len(lead) - len(strings.TrimLeft(lead, " -"))
	switch {
	case strings.HasSuffix(lead, "- ") && column == len(lead):
		column -= len("- ")
	case !strings.HasSuffix(lead, ": "):
		return match{}, false
	}
	m, values, hasQuotes := match{offset: n}, make([]string, len(c.texts)), false
	for i := range values {
		written := scalarLines(c.rest(i)[n:], column)
		scalar := a.readScalar(written)
		if scalar == nil {
			return m, false
		}
		values[i], m.lengths, hasQuotes = scalar.Value, append(m.lengths, len(written)), hasQuotes || scalar.Style != 0
	}
	if !hasQuotes || allEqual(values) {
		return m, false
	}
	parts, ok := a.align(values)
	m.part = a.Texts.wrap(parts, "yaml")
	return m, ok
}

func (a *Aligner) readScalar(written string) *yaml.Node {
	scalar, isRead := a.scalars[written]
	if !isRead {
		var document struct{ Key yaml.Node }
		if yaml.Unmarshal([]byte("key: "+written+"\n"), &document) == nil && document.Key.Kind == yaml.ScalarNode {
			scalar = &document.Key
		}
		a.scalars[written] = scalar
	}
	return scalar
}

// scalarLines returns the first line of a text, with those after it that are indented past the column.
func scalarLines(text string, column int) string {
	end, next := 0, 0
	for line := range strings.Lines(text) {
		body := strings.TrimSuffix(line, "\n")
		switch indent := len(body) - len(strings.TrimLeft(body, " ")); {
		case next > 0 && indent == len(body):
		case next > 0 && indent <= column:
			return text[:end]
		default:
			end = next + len(body)
		}
		next += len(line)
	}
	return text[:end]
}

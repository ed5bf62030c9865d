package bundle

import (
	"encoding/base64"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/waybill-dev/waybill/internal/placeholder"
	"github.com/waybill-dev/waybill/problem"
)

// A Slot is a field of an object that site facts fill. In the bundle, the field is text with placeholders, such as shop.((fact:domain)).
type Slot struct {
	Component string `json:"component"`
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Pointer is the field's JSON pointer.
	Pointer string `json:"pointer"`
	// Type is the type of the filled field: "string", "int", "bool", or "quantity" for one that is an int if it has only digits.
	Type string `json:"type"`
	// Base64 is true if the field is encoded. The placeholders are then in the decoded value.
	Base64 bool `json:"base64,omitempty"`
	// Facts names the facts that the field depends on, in order. Only a slot of a Secret under Generated has a secret one,
	// so the list is empty for a checksum of nothing but secret facts.
	Facts []string `json:"facts"`
}

func (s Slot) String() string { return s.Pointer + " of " + path.Join(s.Kind, s.Namespace, s.Name) }

// SiteFact returns the site fact with that name.
func (m *Metadata) SiteFact(name string) (Fact, bool) {
	i := slices.IndexFunc(m.SiteFacts, func(f Fact) bool { return f.Name == name })
	if i < 0 {
		return Fact{}, false
	}
	return m.SiteFacts[i], true
}

// A Filler fills a release's slots with one site's facts. It is safe for concurrent use.
type Filler struct {
	metadata *Metadata
	given    map[string]string
	// slots is keyed by an object's group, kind and name.
	slots map[[3]string][]Slot
}

// Filler returns a Filler for the given values, by the name of each fact. A fact that is not given has its default.
func (m *Metadata) Filler(given map[string]string) *Filler {
	f := &Filler{metadata: m, given: given, slots: map[[3]string][]Slot{}}
	for _, s := range m.Slots {
		key := [3]string{s.Group, s.Kind, s.Name}
		f.slots[key] = append(f.slots[key], s)
	}
	return f
}

// A FilledSlot is a slot with the value that it was given: a string, an int64 or a bool.
type FilledSlot struct {
	Slot
	Value any
}

// Fill fills the slots of an object, which is the content of an Unstructured, and returns them. It fails if one of them needs a fact
// that is missing or not valid. Move the object's images under a site's prefix first: an ImageField's offset counts the placeholders, and
// a fact's text must not be taken for an image.
func (f *Filler) Fill(object map[string]any) ([]FilledSlot, error) {
	text := func(steps ...string) string {
		value, _ := fieldAt(object, steps).(string)
		return value
	}
	group, _ := path.Split(text("apiVersion"))
	namespace := text("metadata", "namespace")
	var filled []FilledSlot
	for _, s := range f.slots[[3]string{strings.TrimSuffix(group, "/"), text("kind"), text("metadata", "name")}] {
		// The API server and the build may disagree about whether a kind is namespaced.
		if s.Namespace != namespace && s.Namespace != "" && namespace != "" {
			continue
		}
		steps := placeholder.Steps(s.Pointer)
		unfilled := text(steps...)
		if s.Base64 {
			decoded, _ := base64.StdEncoding.DecodeString(unfilled) // what does not decode has no placeholder
			unfilled = string(decoded)
		}
		if !placeholder.In(unfilled) {
			continue // the slot belongs to a hook that has the same name
		}
		value, err := f.Value(unfilled)
		if err != nil {
			return nil, problem.BadInputf("filling %s: %w", s, err)
		}
		if s.Base64 {
			value = base64.StdEncoding.EncodeToString(fmt.Append(nil, value))
		}
		setField(object, steps, value)
		filled = append(filled, FilledSlot{s, value})
	}
	return filled, nil
}

var wholeNumberPattern = regexp.MustCompile(placeholder.WholeNumberPattern)

// Value fills the placeholders in a text. The result is a string, unless the text is only the placeholder of an int or a bool, with no
// filter, or only a placeholder with the filter int that gives a whole number.
func (f *Filler) Value(text string) (any, error) {
	filled, err := placeholder.Fill(text, f.metadata.SlotTexts, f.text)
	if fact, isWhole := f.metadata.SiteFact(placeholder.Whole(text)); isWhole && err == nil {
		return fact.Typed(filled), nil
	}
	if placeholder.IsNumber(text) && wholeNumberPattern.MatchString(filled) {
		return strconv.ParseInt(filled, 10, 64)
	}
	return filled, err
}

func (f *Filler) text(name string) (string, error) {
	fact, isDeclared := f.metadata.SiteFact(name)
	value, isGiven := f.given[name]
	switch {
	case !isDeclared:
		return "", fmt.Errorf("the release declares no fact %q", name)
	case !isGiven && fact.Required():
		return "", fmt.Errorf("the fact %s is missing", name)
	case !isGiven:
		value = fact.Default
	}
	if err := fact.Check(value); err != nil {
		return "", fmt.Errorf("the fact %s: %w", name, err)
	}
	return value, nil
}

func fieldAt(value any, steps []string) any {
	for _, step := range steps {
		fields, _ := value.(map[string]any)
		items, _ := value.([]any)
		value = fields[step]
		if i, err := strconv.Atoi(step); err == nil && 0 <= i && i < len(items) {
			value = items[i]
		}
	}
	return value
}

// setField replaces a field that exists.
func setField(object map[string]any, steps []string, value any) {
	last := steps[len(steps)-1]
	switch parent := fieldAt(object, steps[:len(steps)-1]).(type) {
	case map[string]any:
		parent[last] = value
	case []any:
		i, _ := strconv.Atoi(last) // the field exists
		parent[i] = value
	}
}

var siteFactPattern = regexp.MustCompile(`^` + placeholder.NamePattern + `$`)

func checkSlots(m *Metadata) error {
	declared := make(map[string]bool, len(m.SiteFacts))
	for _, f := range m.SiteFacts {
		if !siteFactPattern.MatchString(f.Name) || declared[f.Name] {
			return fmt.Errorf("%q is not a site fact's name, or is declared twice", f.Name)
		}
		declared[f.Name] = true
	}
	for _, s := range m.Slots {
		if !strings.HasPrefix(s.Pointer, "/") || slices.ContainsFunc(s.Facts, func(name string) bool { return !declared[name] }) {
			return fmt.Errorf("the slot %q is not a JSON pointer, or needs a fact that is not declared", s.Pointer)
		}
	}
	return nil
}

package plan

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/placeholder"
	"github.com/waybill-dev/waybill/problem"
)

// Slots fills a release's slots with one site's facts.
type Slots struct {
	bundle *bundle.Bundle
	values map[string]string
	filler *bundle.Filler
	// pointers is keyed by an object's ID without its namespace.
	pointers map[ID][]string
}

// NewSlots returns the Slots for the values of site facts. A fact that has no value has its default.
func NewSlots(b *bundle.Bundle, values map[string]string) *Slots {
	s := &Slots{bundle: b, values: values, filler: b.Filler(values), pointers: map[ID][]string{}}
	for _, slot := range b.Slots {
		id := ID{Group: slot.Group, Kind: slot.Kind, Name: slot.Name}
		s.pointers[id] = append(s.pointers[id], slot.Pointer)
	}
	return s
}

// SetRevisions gives the checksums that restart pods the revisions of secret facts, by the name of each fact.
func (s *Slots) SetRevisions(revisions map[string]string) {
	metadata := s.bundle.Metadata
	metadata.SlotTexts = maps.Clone(metadata.SlotTexts)
	for fact, revision := range revisions {
		if _, isUsed := metadata.SlotTexts[placeholder.Revision(fact)]; isUsed {
			metadata.SlotTexts[placeholder.Revision(fact)] = placeholder.Part{Text: revision}.String()
		}
	}
	s.filler = metadata.Filler(s.values)
}

// Unfilled returns the text of each of an object's slots, by its JSON pointer.
func (s *Slots) Unfilled(o *unstructured.Unstructured) map[string]string {
	id := IDOf(o)
	id.Namespace = ""
	texts := map[string]string{}
	for _, pointer := range s.pointers[id] {
		if text, ok := fieldAt(o.Object, placeholder.Steps(pointer)).(string); ok {
			texts[pointer] = text
		}
	}
	return texts
}

// Fill fills an object's slots, and returns the edits. Call it after Site.Adapt, so that no fact's text is taken for an image.
func (s *Slots) Fill(o *unstructured.Unstructured) ([]Edit, error) {
	unfilled := s.Unfilled(o)
	filled, err := s.filler.Fill(o.Object)
	var edits []Edit
	for _, slot := range filled {
		if text, _ := slot.Value.(string); isLabel(slot.Slot) && validation.IsValidLabelValue(text) != nil {
			return nil, problem.BadInputf("%s is a label, and is not valid with this value of %s; a label has at most 63 letters, "+
				"digits, '-', '_' and '.', and starts and ends with a letter or a digit", slot.Slot, strings.Join(slot.Facts, " and "))
		}
		edits = append(edits, Edit{Path: slot.Pointer, Old: unfilled[slot.Pointer], New: slot.Value})
	}
	return edits, err
}

// isLabel reports whether a slot is a label of an object, or of a built-in workload's pods.
func isLabel(slot bundle.Slot) bool {
	switch path.Dir(slot.Pointer) {
	case "/metadata/labels":
		return true
	case "/spec/template/metadata/labels", "/spec/template/spec/nodeSelector":
		return slot.Group == "apps" || slot.Group == "batch"
	}
	return false
}

// ChartValues returns what the release's chart takes as global.facts.
func (s *Slots) ChartValues() map[string]any {
	values := map[string]any{}
	for _, fact := range s.bundle.SiteFacts {
		if value, ok := s.values[fact.Name]; ok && !fact.Secret {
			values[fact.Name] = fact.Typed(value)
		}
	}
	return values
}

// Hash returns HashFacts of the facts that reach a component's objects and hooks or, for "", those of any component.
func (s *Slots) Hash(component string) string {
	names := map[string]bool{}
	for _, slot := range s.bundle.Slots {
		for _, name := range slot.Facts {
			if component == "" || slot.Component == component {
				names[name] = true
			}
		}
	}
	return HashFacts(s.bundle, slices.Sorted(maps.Keys(names)), s.values)
}

// HashFacts returns a short hash of the named facts' values or defaults. It leaves out the secret ones, since a hash would let others
// guess them, and returns "" if no other is named.
func HashFacts(b *bundle.Bundle, names []string, values map[string]string) string {
	var text []byte
	for _, name := range names {
		fact, _ := b.SiteFact(name)
		value, given := values[name]
		if !given {
			value = fact.Default
		}
		if !fact.Secret {
			text = fmt.Appendf(text, "%q=%q,", name, value)
		}
	}
	if text == nil {
		return ""
	}
	return fmt.Sprintf("%.6x", sha256.Sum256(text))
}

// withoutPlaceholders returns a copy of fields that lacks the unfilled slots, which need not have the type that their field has.
func withoutPlaceholders(fields map[string]any) map[string]any {
	var prune func(value any) any
	prune = func(value any) any {
		switch value := value.(type) {
		case string:
			if placeholder.In(value) {
				return nil
			}
		case []any:
			for i, item := range value {
				value[i] = prune(item)
			}
		case map[string]any:
			for key, item := range value {
				value[key] = prune(item)
			}
		}
		return value
	}
	fields = runtime.DeepCopyJSON(fields)
	prune(fields)
	return fields
}

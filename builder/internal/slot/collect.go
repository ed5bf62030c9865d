package slot

import (
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/builder/internal/helm"
	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/credential"
	"github.com/waybill-dev/waybill/internal/placeholder"
	"github.com/waybill-dev/waybill/internal/typo"
	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

// A Set is a release's facts and slots.
type Set struct {
	Facts []bundle.Fact
	Slots []bundle.Slot
	// Texts holds only the slot texts that the Slots need.
	Texts Texts

	byObject map[*object.Object][]placed
}

// A placed is a slot in its object.
type placed struct {
	bundle.Slot
	// takesAnyText is set if the API accepts any string in the field.
	takesAnyText bool
}

// Collect returns a slot for each field of the final objects that has a placeholder. It adds the filters that such a field needs, and
// turns the escaped placeholders of any other field into text. texts holds the slot texts of all charts.
func Collect(objects []*object.Object, facts []bundle.Fact, texts Texts) (*Set, problem.List) {
	s := &Set{Facts: facts, Texts: Texts{}, byObject: map[*object.Object][]placed{}}
	addRestarts(objects, facts, texts)
	var problems problem.List
	for _, o := range objects {
		problems.Add(checkKeys(o)...)
		for path, n := range object.Scalars(o.Node) {
			text, isEncoded := decoded(n.Value)
			if !placeholder.In(text) {
				continue
			}
			f := field{object: o, path: slices.Clone(path), text: text, isEncoded: isEncoded}
			problems.Add(s.add(&f, objects, texts)...)
			if f.text != text {
				n.Value = f.encode(f.text)
			}
		}
	}
	slices.SortStableFunc(s.Slots, func(a, b bundle.Slot) int { return strings.Compare(sortKey(a), sortKey(b)) })
	s.Slots = slices.CompactFunc(s.Slots, func(a, b bundle.Slot) bool { return sortKey(a) == sortKey(b) })
	return s, problems
}

func sortKey(s bundle.Slot) string {
	return strings.Join(append([]string{s.Component, s.Kind, s.Group, s.Namespace, s.Name, s.Pointer}, s.Facts...), "\x00")
}

// decoded returns a field's text, which it decodes if it is base64 with a placeholder in it.
func decoded(value string) (text string, isEncoded bool) {
	const shortest = 12
	if len(value) < shortest || strings.ContainsFunc(value[:shortest], func(r rune) bool { return !isBase64(byte(r)) }) {
		return value, false
	}
	data, err := base64.StdEncoding.DecodeString(value)
	if err != nil || !placeholder.In(string(data)) {
		return value, false
	}
	return string(data), true
}

// Escape makes text with placeholders and escapes of what a chart has rendered into a scalar, or into a map's keys.
func Escape(n *yaml.Node) {
	for key := range yamlfile.Entries(n) {
		key.Value = helm.Escape(key.Value)
	}
	if text, isEncoded := decoded(n.Value); placeholder.In(text) {
		n.Value = (&field{isEncoded: isEncoded}).encode(helm.Escape(text))
	}
}

// A field is a scalar that has a placeholder.
type field struct {
	object    *object.Object
	path      []string
	text      string
	isEncoded bool
}

func (f *field) String() string { return fmt.Sprintf("%s at %s", f.object, strings.Join(f.path, ".")) }

func (f *field) encode(text string) string {
	if f.isEncoded {
		return base64.StdEncoding.EncodeToString([]byte(text))
	}
	return text
}

// add records a field's slot, and rewrites its text.
func (s *Set) add(f *field, objects []*object.Object, texts Texts) problem.List {
	names, problems := Names(f.object.Origin, f.String(), f.text, s.Facts, texts)
	if problems != nil {
		return problems
	}
	if !placeholder.In(strings.ReplaceAll(f.text, placeholder.Escaped, "")) {
		f.text = strings.ReplaceAll(f.text, placeholder.Escaped, placeholder.Open)
		return nil
	}
	if problems := s.checkPlace(f, names); problems != nil {
		return problems
	}
	id := f.object.ID()
	slot := bundle.Slot{
		Component: f.object.Component, Group: id.Group, Kind: id.Kind, Namespace: id.Namespace, Name: id.Name,
		Pointer: placeholder.Pointer(f.path), Type: "string", Base64: f.isEncoded, Facts: append([]string{}, names...),
	}
	isString := takesString(f.object, f.path, objects)
	switch fact, isWhole := s.metadata().SiteFact(placeholder.Whole(f.text)); {
	case placeholder.IsNumber(f.text) && !f.isEncoded && names != nil:
		switch fact, _ := s.metadata().SiteFact(names[0]); {
		case isNumbers(fact):
			slot.Type = "int"
		case fact.Type != "quantity":
			return problem.List{problem.Errorf(f.object.Origin, "%s: the filter int is only for a quantity or an enum of whole numbers", f).
				WithFix("remove the filter, and declare %s as an int", fact.Name)}
		case isString:
			f.text = placeholder.Part{Name: fact.Name}.String()
		default:
			slot.Type = "quantity"
		}
	case !isWhole || f.isEncoded || (fact.Type != "int" && fact.Type != "bool"):
		f.text = quoteNested(f.path[len(f.path)-1], f.text, s.Facts, texts)
	case isString:
		f.text = placeholder.Part{Name: fact.Name, Filters: []string{"string"}}.String()
	default:
		slot.Type = fact.Type
	}
	s.keepTexts(f.text, texts)
	s.Slots, s.byObject[f.object] = append(s.Slots, slot), append(s.byObject[f.object], placed{slot, isString && slot.Type == "string"})
	return s.warnOfPassword(f)
}

// isNumbers reports whether a fact is an enum of whole numbers.
func isNumbers(f bundle.Fact) bool {
	number := bundle.Fact{Type: "int", Min: new(int64(math.MinInt32))}
	return f.Type == "enum" && !slices.ContainsFunc(f.Values, func(value string) bool { return number.Check(value) != nil })
}

// warnOfPassword warns of a fact that is the whole of a password in a Secret, but is not declared secret.
func (s *Set) warnOfPassword(f *field) problem.List {
	fact, _ := s.metadata().SiteFact(placeholder.Whole(f.text))
	isPassword := credential.IsName(f.path[len(f.path)-1]) || credential.IsName(fact.Name)
	if !f.object.IsSecret() || fact.Type != "string" || fact.Secret || !isPassword {
		return nil
	}
	return problem.List{problem.Warnf(f.object.Origin, "the fact %s reaches %s, and is not secret, so GitOps files and diffs will show it",
		fact.Name, f).WithFix("add `secret: true` to the fact")}
}

func (s *Set) metadata() *bundle.Metadata {
	return &bundle.Metadata{SiteFacts: s.Facts, SlotTexts: s.Texts}
}

func (s *Set) keepTexts(text string, all Texts) {
	parts, _ := placeholder.Parse(text) // Names has parsed it
	for _, p := range parts {
		if inner, isText := all[p.Name]; isText {
			s.Texts[p.Name] = inner
			s.keepTexts(inner, all)
		}
	}
}

// Names returns the facts that a text needs. It reports a placeholder that is malformed, or whose fact is not declared. where says what
// holds the text.
func Names(origin, where, text string, facts []bundle.Fact, texts Texts) ([]string, problem.List) {
	names, err := placeholder.Names(text, texts)
	if err != nil {
		return nil, problem.List{problem.Errorf(origin, "%s: %v", where, err).
			WithFix("write ((fact:NAME)) or ((fact:NAME|FILTER)); %s stands for the text %s", placeholder.Escaped, placeholder.Open)}
	}
	var (
		declared []string
		problems problem.List
	)
	for _, f := range facts {
		declared = append(declared, f.Name)
	}
	for _, name := range names {
		if slices.Contains(declared, name) {
			continue
		}
		p := problem.Errorf(origin, "%s uses the fact %.70q, which the release does not declare", where, name).
			WithFix("add it to `facts` in the release file; to write the text %s itself, write %s", placeholder.Open, placeholder.Escaped)
		if nearest := typo.Nearest(name, declared); nearest != "" {
			p = p.WithFix("did you mean %s?", nearest)
		}
		problems.Add(p)
	}
	return names, problems
}

// checkKeys reports a placeholder in a map's key.
func checkKeys(o *object.Object) (problems problem.List) {
	yamlfile.Walk(o.Node, func(n *yaml.Node) {
		for key := range yamlfile.Entries(n) {
			if placeholder.In(strings.ReplaceAll(key.Value, placeholder.Escaped, "")) {
				problems.Add(problem.Errorf(o.Origin, "%s has a fact in the key %q, and a fact cannot change an object's shape",
					o, key.Value).WithFix("use facts only in values"))
			}
			key.Value = strings.ReplaceAll(key.Value, placeholder.Escaped, placeholder.Open)
		}
	})
	return problems
}

// checkPlace reports a field that must be the same at every site, and a secret fact outside a Secret's data.
func (s *Set) checkPlace(f *field, names []string) problem.List {
	refuse := func(name, why, fix string) problem.List {
		return problem.List{problem.Errorf(f.object.Origin, "the fact %s reaches %s, %s", name, f, why).WithFix("%s", fix)}
	}
	const writeIt = "write the value in the release, and build a release for each kind of site"
	pointer := placeholder.Pointer(f.path)
	isData := f.object.IsSecret() && len(f.path) == 2 && (f.path[0] == "data" || f.path[0] == "stringData")
	secret := slices.IndexFunc(s.Facts, func(fact bundle.Fact) bool { return fact.Secret && slices.Contains(names, fact.Name) })
	switch {
	case names == nil: // a checksum of secret facts has only their revisions
	case slices.Contains([]string{"/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"}, pointer):
		return refuse(names[0], "and a fact cannot change which objects a release has", "give the object a name that all sites share")
	case strings.HasPrefix(pointer, "/metadata/annotations/helm.sh~1"):
		return refuse(names[0], "which says how the object is applied", writeIt)
	case f.object.IsCRD():
		return refuse(names[0], "and Helm installs a CRD as it is written", writeIt)
	case isContainerImage(f.path):
		return refuse(names[0], "and a fact cannot change an image", imageFix)
	case secret >= 0 && !isData:
		return refuse(s.Facts[secret].Name, "but it is secret, and may reach only a Secret's data",
			"put it in a Secret, and refer to that by name")
	case isData && f.path[0] == "data" && !f.isEncoded && !strings.HasSuffix(f.text, "|base64))"):
		return refuse(names[0], "which must be base64", "move the key to stringData, or write ((fact:NAME|base64))")
	}
	return nil
}

const imageFix = "write the image in full, so that it is pinned and carried; a site's own registry is its image prefix"

func isContainerImage(path []string) bool {
	last := len(path) - 1
	return last >= 2 && path[last] == "image" && strings.HasSuffix(strings.ToLower(path[last-2]), "containers")
}

// Typed returns a copy of an object, with a trial's values in each slot that takes less than any text. It returns nil if there is none.
func (s *Set) Typed(o *object.Object, trial Trial) *object.Object {
	return s.fill(o, trial, func(p placed, _ string) bool { return !p.takesAnyText })
}

// Filled is like Typed, for all slots but those that are only a checksum.
func (s *Set) Filled(o *object.Object, trial Trial) *object.Object {
	return s.fill(o, trial, func(_ placed, text string) bool {
		parts, _ := placeholder.Parse(text) // Collect has parsed it
		return len(parts) != 1 || !slices.Contains(parts[0].Filters, "sha256")
	})
}

func (s *Set) fill(o *object.Object, trial Trial, selected func(p placed, text string) bool) (filled *object.Object) {
	filler := s.metadata().Filler(trial)
	for _, p := range s.byObject[o] {
		steps := placeholder.Steps(p.Pointer)
		text, _ := decoded(object.At(o.Node, steps).Value)
		if !selected(p, text) {
			continue
		}
		if filled == nil {
			filled = new(*o)
			filled.Node = yamlfile.Clone(o.Node)
		}
		if value, err := filler.Value(text); err == nil {
			n := object.At(filled.Node, steps)
			n.Tag, n.Value = tagOf(value), (&field{isEncoded: p.Base64}).encode(fmt.Sprint(value))
		}
	}
	return filled
}

func tagOf(value any) string {
	switch value.(type) {
	case int64:
		return "!!int"
	case bool:
		return "!!bool"
	default:
		return "!!str"
	}
}

// ImageProblem returns the error for an image that appears only once an object's slots are filled. where names the object and the field.
func (s *Set) ImageProblem(o *object.Object, where string) problem.Problem {
	var names []string
	for _, slot := range s.byObject[o] {
		names = append(names, slot.Facts...)
	}
	return problem.Errorf(o.Origin, "%s names an image with the fact %s in it, and a fact cannot change an image",
		where, strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), " or ")).
		WithFix("%s; if this is no image, list it under `ignoreImages`", imageFix)
}

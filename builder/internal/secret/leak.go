package secret

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/builder/internal/helm"
	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/internal/credential"
)

// A Leak is one of the user's values that reaches a Secret's data, or a credential of theirs that reaches any object.
type Leak struct {
	Object *object.Object
	// Field and Value are paths, written with dots.
	Field, Value string
}

// A suspect is a value with the fields that it may reach.
type suspect struct {
	value
	fields []field
}

// Leaks finds them by changing suspect values, and looking at what changes with them.
// A value that only repeats one of the chart's defaults is not the user's own.
func (r *Rendering) Leaks() []Leak {
	var leaks []Leak
	bisect(r.suspects(), func(suspects []suspect) bool {
		reached := r.reachedBy(suspects)
		if len(suspects) == 1 {
			for _, f := range reached {
				leaks = append(leaks, Leak{f.object, strings.Join(f.Path, "."), suspects[0].path})
			}
		}
		return reached == nil
	})
	return leaks
}

// values returns the user's values.
func (r *Rendering) values() []value {
	values := valuesOf(r.chart.Request.Layers)
	for i, v := range values {
		// A chart may cut a password out of a value, or join one of several.
		values[i].isHashed = v.isText() && slices.ContainsFunc(r.hashed, func(text string) bool {
			return text == v.node.Value || (min(len(text), len(v.node.Value)) > 3 && (strings.Contains(text, v.node.Value) || strings.Contains(v.node.Value, text)))
		})
	}
	return values
}

func (r *Rendering) isGenerated(f field) bool {
	return slices.ContainsFunc(r.generated, func(generated field) bool { return generated.node == f.node })
}

func (r *Rendering) suspects() []suspect {
	values := slices.DeleteFunc(r.values(), func(v value) bool { return !v.isText() })
	if len(values) == 0 {
		return nil
	}
	data, others := r.fields(slices.ContainsFunc(values, value.isCredential))
	var suspects []suspect
	for _, v := range values {
		s, word := suspect{value: v}, longestWord(v.node.Value)
		for _, f := range data {
			// What the site makes may follow any value that is no secret, since the bundle carries those.
			isHarmless := v.isHarmless() && r.Generates(f.object) && (!credential.IsName(f.Path[1]) || r.isGenerated(f))
			if !isHarmless && (v.mayBeCredential() || holdsWord(f.node.Value, word)) {
				s.fields = append(s.fields, f)
			}
		}
		if v.isCredential() {
			// A checksum changes with it too.
			isChecksum := func(f field) bool { return f.mayBeStable() && !holdsWord(f.node.Value, word) }
			s.fields = append(s.fields, slices.DeleteFunc(slices.Clone(others), isChecksum)...)
		}
		if s.fields != nil {
			suspects = append(suspects, s)
		}
	}
	if suspects == nil {
		return nil
	}
	defaults := r.chart.Files.Defaults()
	return slices.DeleteFunc(suspects, func(s suspect) bool { return defaults[helm.Default{Key: s.key, Value: s.node.Value}] })
}

// fields returns the data of Secrets and, if asked, the other objects' fields that are not the name of something.
func (r *Rendering) fields(withOthers bool) (data, others []field) {
	for _, o := range r.Objects {
		place, known := r.places[o]
		if !known || o.IsUnusedHook() || (!withOthers && !o.IsSecret()) {
			continue
		}
		for path, n := range object.Scalars(o.Node) {
			f := field{Place{place.Template, place.Index, slices.Clone(path), o.IsSecret()}, o, n}
			if o.IsSecret() && isData(path) {
				data = append(data, f)
			} else if !slices.Contains([]string{"name", "key", "secretName"}, path[len(path)-1]) {
				others = append(others, f)
			}
		}
	}
	return data, others
}

// checksumPattern matches a digest that is followed by the name of a variable which only restarts pods.
var checksumPattern = regexp.MustCompile(`(?i)^[0-9a-f]{32,}.*checksum`)

var wordPattern = regexp.MustCompile(`[\pL\pN]+`)

// longestWord returns the part of a value that survives quoting and escaping best.
func longestWord(text string) string {
	words := wordPattern.FindAllString(text, -1)
	if words == nil {
		return text
	}
	return strings.ToLower(slices.MaxFunc(words, func(a, b string) int { return len(a) - len(b) }))
}

func holdsWord(text, word string) bool {
	return slices.ContainsFunc(decodings(text), func(decoded string) bool { return strings.Contains(strings.ToLower(decoded), word) })
}

// reachedBy returns the suspects' fields that change with their values.
func (r *Rendering) reachedBy(suspects []suspect) (reached []field) {
	changed := map[*yaml.Node]bool{}
	for _, s := range suspects {
		changed[s.node] = true
	}
	request := r.chart.Request
	request.Layers = replacingIn(request.Layers, func(n *yaml.Node) *yaml.Node {
		if !changed[n] {
			return n
		}
		return &yaml.Node{Kind: n.Kind, Style: n.Style, Tag: n.Tag, Value: alter(n.Value)}
	})
	out, err := r.chart.Files.Render(request, new(helm.StandIns).Answer)
	if err != nil {
		out = &helm.Output{}
	}
	parsed := map[string][]*object.Object{}
	for _, s := range suspects {
		for _, f := range s.fields {
			if _, done := parsed[f.Template]; !done {
				parsed[f.Template], _ = out.Objects(f.Template) // what does not parse is missing below
			}
			var now *yaml.Node
			if objects := parsed[f.Template]; f.Index < len(objects) {
				now = object.At(objects[f.Index].Node, f.Path)
			}
			// If the field is gone, only its text can tell. Other suspects may be why it is.
			isGone := now == nil && (len(suspects) > 1 || (s.isCredential() && f.InSecret) || holdsWord(f.node.Value, longestWord(s.node.Value)))
			if isGone || (now != nil && now.Value != f.node.Value && !checksumPattern.MatchString(now.Value+keyOf(f.object.Node, f.Path))) {
				reached = append(reached, f)
			}
		}
	}
	return reached
}

// alter changes the first and the last letter or digit of a text. It keeps the length and the kind of each character.
func alter(text string) string {
	altered := []byte(text)
	isPlain := func(r rune) bool { return r < 0x80 && wordPattern.MatchString(string(r)) }
	first := strings.IndexFunc(text, isPlain)
	if first < 0 {
		return text + "x"
	}
	for _, i := range []int{first, strings.LastIndexFunc(text, isPlain)} {
		if altered[i] = text[i] + 1; strings.IndexByte("9zZ", text[i]) >= 0 {
			altered[i] = text[i] - 1
		}
	}
	return string(altered)
}

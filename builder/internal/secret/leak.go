package secret

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/builder/internal/helm"
	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/internal/credential"
	"github.com/waybill-dev/waybill/internal/placeholder"
	"github.com/waybill-dev/waybill/internal/yamlfile"
)

// A Leak is a user's value that ends up in a Secret's data, or a user's credential that ends up in any object.
type Leak struct {
	Object *object.Object
	// Field and Value are paths, written with dots.
	Field, Value string
}

// A suspect is a value that may leak, with the fields that it may end up in.
type suspect struct {
	value
	fields []field
}

// Leaks returns the rendering's leaks. It changes the suspect values, renders again, and looks at which fields change. A value that
// equals one of the chart's defaults is not a leak.
func (r *Rendering) Leaks() []Leak {
	var leaks []Leak
	bisect(r.suspects(), func(suspects []suspect) bool {
		affected := r.affectedBy(suspects)
		if len(suspects) == 1 {
			for _, f := range affected {
				leaks = append(leaks, Leak{f.object, strings.Join(f.Path, "."), suspects[0].path})
			}
		}
		return affected == nil
	})
	return leaks
}

// values returns the user's values.
func (r *Rendering) values() []value {
	values := valuesOf(r.chart.Request.Layers)
	for i, v := range values {
		// A chart may hash only a part of a value, or several values joined together.
		values[i].isHashed = v.isText() && slices.ContainsFunc(r.hashed, func(text string) bool {
			overlaps := strings.Contains(text, v.node.Value) || strings.Contains(v.node.Value, text)
			return text == v.node.Value || (min(len(text), len(v.node.Value)) > 3 && overlaps)
		})
	}
	return values
}

// GeneratesNode reports whether a node of the Objects is a generated field.
func (r *Rendering) GeneratesNode(n *yaml.Node) bool {
	return slices.ContainsFunc(r.generated, func(generated field) bool { return generated.node == n })
}

func (r *Rendering) suspects() []suspect {
	values := slices.DeleteFunc(r.values(), func(v value) bool {
		return !v.isText() || Facts{Declared: r.chart.Facts}.supply(v.key, v.node.Value)
	})
	if len(values) == 0 {
		return nil
	}
	data, others := r.fields(slices.ContainsFunc(values, value.isCredential))
	var suspects []suspect
	for _, v := range values {
		s, word := suspect{value: v}, longestWord(v.node.Value)
		for _, f := range data {
			// A Secret that is generated or has facts may depend on any value that is not secret, since the bundle carries those values.
			isFinishedAtSite := r.Generates(f.object) || object.AnyScalar(f.object.Node, r.hasSecretFact) || placeholder.In(v.node.Value)
			isHarmless := v.isHarmless() && isFinishedAtSite &&
				(!credential.IsName(f.Path[1]) || r.GeneratesNode(f.node) || r.hasSecretFact(f.node.Value))
			if !isHarmless && (v.mayBeCredential() || containsWord(f.node.Value, word)) {
				s.fields = append(s.fields, f)
			}
		}
		if v.isCredential() {
			// A checksum of the value changes too, but does not reveal it.
			isChecksum := func(f field) bool { return f.mayBeStable() && !containsWord(f.node.Value, word) }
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

// fields returns the data fields of Secrets. If withOthers is set, it also returns all other fields except those that name something.
func (r *Rendering) fields(withOthers bool) (data, others []field) {
	for _, o := range r.Objects {
		location, known := r.locations[o]
		if !known || o.IsUnusedHook() || (!withOthers && !o.IsSecret()) {
			continue
		}
		for path, n := range object.Scalars(o.Node) {
			f := field{Location{location.Template, location.Index, slices.Clone(path), o.IsSecret()}, o, n}
			if o.IsSecret() && isData(path) {
				data = append(data, f)
			} else if !slices.Contains([]string{"name", "key", "secretName"}, path[len(path)-1]) {
				others = append(others, f)
			}
		}
	}
	return data, others
}

// checksumPattern matches a digest followed by a variable's name that contains "checksum". Such a variable exists only to restart pods.
var checksumPattern = regexp.MustCompile(`(?i)^[0-9a-f]{32,}.*checksum`)

var wordPattern = regexp.MustCompile(`[\pL\pN]+`)

// longestWord returns the longest word of a value, which is the part most likely to survive quoting and escaping.
func longestWord(text string) string {
	words := wordPattern.FindAllString(withoutFacts(text), -1)
	if words == nil {
		return text
	}
	return strings.ToLower(slices.MaxFunc(words, func(a, b string) int { return len(a) - len(b) }))
}

func containsWord(text, word string) bool {
	return slices.ContainsFunc(decodings(text), func(decoded string) bool { return strings.Contains(strings.ToLower(decoded), word) })
}

// affectedBy returns those of the suspects' fields that change when their values do.
func (r *Rendering) affectedBy(suspects []suspect) (affected []field) {
	changed := map[*yaml.Node]bool{}
	for _, s := range suspects {
		changed[s.node] = true
	}
	request := r.chart.Request
	request.Layers = replacingIn(request.Layers, func(n *yaml.Node) *yaml.Node {
		if !changed[n] {
			return n
		}
		return &yaml.Node{Kind: n.Kind, Style: n.Style, Tag: n.Tag, Value: mapParts(n.Value, alterPart)}
	})
	out, err := r.chart.Files.Render(request, new(helm.StandIns).Answer)
	if err != nil {
		out = &helm.Output{}
	}
	find := finder(out)
	for _, s := range suspects {
		for _, f := range s.fields {
			now := find(f.Location)
			// If the field has disappeared, another suspect may be the cause. For a single suspect, the field's old text decides.
			isGone := now == nil && (len(suspects) > 1 || (s.isCredential() && f.InSecret) ||
				containsWord(f.node.Value, longestWord(s.node.Value)))
			if isGone || (now != nil && now.Value != f.node.Value && !checksumPattern.MatchString(now.Value+keyOf(f.object.Node, f.Path))) {
				affected = append(affected, f)
			}
		}
	}
	return affected
}

func alterPart(p placeholder.Part) string {
	if p.Name != "" {
		return p.String()
	}
	return placeholder.Part{Text: alter(p.Text)}.String()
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
		altered[i] = text[i] + 1
		if strings.IndexByte("9zZ", text[i]) >= 0 {
			altered[i] = text[i] - 1
		}
	}
	return string(altered)
}

// A Finding is a field that may be a secret.
type Finding struct {
	// Field is a path, written with dots. What says what it holds, as in "a private key".
	Field, What string
	// Text is the field's key and value. It identifies the finding even after an overlay renames the object.
	Text string
	// MayBeDefault is true if the value is not secret when it is the chart's own default, which anyone with the chart can read.
	MayBeDefault bool
	// IsPassword is true if the key's name suggests a credential.
	IsPassword bool
}

// Scan returns an object's fields that hold a Secret's data or a credential.
func Scan(o *object.Object, facts Facts) []Finding {
	if o.IsCRD() {
		return nil
	}
	var findings []Finding
	isSecret, isConfigMap := o.IsSecret(), o.Kind() == "ConfigMap"
	for path, n := range object.Scalars(o.Node) {
		if n.Value == "" || yamlfile.IsNull(n) || IsMarker(n.Value) {
			continue
		}
		key := path[len(path)-1]
		text := facts.masked(n.Value)
		f := Finding{What: credential.Find(text)}
		switch {
		case isSecret && isData(path) && facts.excuse(o, path, n.Value):
			continue
		case isSecret && isData(path) && slices.ContainsFunc(decodings(n.Value), credential.HasPrivateKey):
			f.What = "a private key"
		case isSecret && isData(path):
			f = Finding{What: "data", MayBeDefault: true, IsPassword: credential.IsName(key)}
		case f.What != "":
		case isConfigMap && isData(path) && credential.IsPassword(key, text),
			key == "value" && slices.Contains(path, "env") && credential.IsPassword(keyOf(o.Node, path), text),
			credential.IsPassword(flagBefore(o.Node, path), text),
			credential.HasNamed(text):
			f = Finding{What: "a password or a token", MayBeDefault: true}
		default:
			continue
		}
		f.Field, f.Text = strings.Join(path, "."), keyOf(o.Node, path)+"="+text
		findings = append(findings, f)
	}
	return findings
}

package secret

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/builder/internal/helm"
	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/internal/credential"
	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

// A Rendering is a chart's objects, with stand-ins where the chart is random or reads the clock.
// Annotations keep theirs, which gives the checksum of a generated Secret a stable value.
type Rendering struct {
	*helm.Output
	Objects []*object.Object
	// Problems holds what did not parse. Their origins are templates.
	Problems problem.List
	// Nondeterministic holds the objects that differ between builds in a way that no site can make up for.
	Nondeterministic []*object.Object
	// Real holds those of Objects that UseRealValues has put in their place.
	Real []*object.Object

	chart     Chart
	places    map[*object.Object]Place
	generated []field
	// shared holds the stand-ins that generated fields hold.
	shared []string
	// hashed holds the texts that the chart hashes or encrypts.
	hashed []string
}

// A field is a scalar of an object.
type field struct {
	Place
	object *object.Object
	node   *yaml.Node
}

// Render renders a chart, and finds what in it is generated.
func Render(chart Chart) (*Rendering, error) {
	var standIns helm.StandIns
	out, err := chart.Files.Render(chart.Request, standIns.Answer)
	if err != nil {
		return nil, errors.New(hideValues(err.Error(), chart.Request.Layers))
	}
	chart.Request.CheckSchema = false
	r := &Rendering{Output: out, chart: chart, places: map[*object.Object]Place{}}
	for _, call := range standIns.Calls {
		r.hashed = append(r.hashed, call.Passwords()...)
	}
	other := out
	if len(standIns.Calls) > 0 {
		if other, err = chart.Files.Render(chart.Request, helm.OtherStandIns().Answer); err != nil {
			return nil, errors.New(hideValues(err.Error(), chart.Request.Layers))
		}
	}
	var stable []field
	for _, template := range out.Templates() {
		objects, problems := out.Objects(template)
		r.Objects, r.Problems = append(r.Objects, objects...), append(r.Problems, problems...)
		for i, o := range objects {
			r.places[o] = Place{Template: template, Index: i}
		}
		if problems == nil && other.Documents[template] != out.Documents[template] {
			others, _ := other.Objects(template) // what does not parse differs
			stable = append(stable, r.compare(objects, others)...)
		}
	}
	r.checkAgreement(standIns.Results, stable)
	return r, nil
}

// compare sorts what differs between two renderings of one template. It returns the fields that may keep their stand-in.
func (r *Rendering) compare(objects, others []*object.Object) (stable []field) {
	for i, o := range slices.Concat(objects, others[min(len(objects), len(others)):]) {
		if o.IsUnusedHook() {
			continue
		}
		if i >= min(len(objects), len(others)) || !sameShape(o.Node, others[i].Node) {
			r.Nondeterministic = append(r.Nondeterministic, o)
			continue
		}
		var generated []field
		ok := true
		for path, n := range object.Scalars(o.Node) {
			other := object.At(others[i].Node, path).Value
			f := field{Place{o.Origin, i, slices.Clone(path), o.IsSecret()}, o, n}
			switch {
			case n.Value == other:
			case o.IsSecret() && isData(path) && (path[0] == "stringData" || len(decodings(n.Value)) > 1), f.isCertificate():
				generated = append(generated, f)
			case f.mayBeStable():
				stable = append(stable, f)
			default:
				ok = false
			}
		}
		if ok {
			r.generated = append(r.generated, generated...)
		} else {
			r.Nondeterministic = append(r.Nondeterministic, o)
		}
	}
	return stable
}

// sameShape reports whether two trees differ in their scalar values at most.
func sameShape(a, b *yaml.Node) bool {
	if a.Kind != b.Kind || len(a.Content) != len(b.Content) {
		return false
	}
	for i, child := range a.Content {
		isKey := a.Kind == yaml.MappingNode && i%2 == 0
		if (isKey && child.Value != b.Content[i].Value) || !sameShape(child, b.Content[i]) {
			return false
		}
	}
	return true
}

var certificatesPattern = regexp.MustCompile(`^(?:\s*-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----)+\s*$`)

// isCertificate reports whether the field is a map's entry that holds only certificates, as a caBundle does.
func (f field) isCertificate() bool {
	parent := object.At(f.object.Node, f.Path[:len(f.Path)-1])
	return !f.object.IsSecret() && parent.Kind == yaml.MappingNode && slices.ContainsFunc(decodings(f.node.Value), certificatesPattern.MatchString)
}

// mayBeStable reports whether the field varies only so that pods restart or a hook gets a new name.
func (f field) mayBeStable() bool {
	if len(f.Path) < 2 {
		return false
	}
	parent := f.Path[len(f.Path)-2]
	return parent == "annotations" || parent == "podAnnotations" || (parent == "labels" && slices.Contains(f.Path, "metadata")) ||
		(f.object.IsHook() && !f.object.IsSecret() && slices.Equal(f.Path, []string{"metadata", "name"}))
}

// shortestUnique is the length from which a stand-in does not turn up in other text by chance.
const shortestUnique = 8

// checkAgreement finds what a site could not make agree: an annotation that repeats
// a generated value, and a generated certificate whose key is in no Secret.
func (r *Rendering) checkAgreement(results []helm.Result, stable []field) {
	for _, result := range results {
		for _, text := range []string{strings.TrimSpace(result.Text), strings.TrimSpace(result.Key)} {
			if len(text) >= shortestUnique && slices.ContainsFunc(r.generated, func(f field) bool { return holds(f.node.Value, text) }) {
				r.shared = append(r.shared, text)
			}
		}
	}
	unsteady := slices.DeleteFunc(stable, func(f field) bool { return !r.isShared(f.node.Value) })
	if !slices.ContainsFunc(r.generated, func(f field) bool { return f.object.IsSecret() }) {
		unsteady, r.generated, r.shared = r.generated, nil, nil
	}
	for _, f := range unsteady {
		if !slices.Contains(r.Nondeterministic, f.object) {
			r.Nondeterministic = append(r.Nondeterministic, f.object)
		}
	}
}

func (r *Rendering) isShared(text string) bool {
	return slices.ContainsFunc(r.shared, func(shared string) bool { return holds(text, shared) })
}

// RepeatsSecret reports whether a nondeterministic object holds a value that a generated Secret holds too.
func (r *Rendering) RepeatsSecret(o *object.Object) bool {
	for _, n := range object.Scalars(o.Node) {
		if r.isShared(n.Value) {
			return true
		}
	}
	return false
}

// Generates reports whether any field of the object is generated.
func (r *Rendering) Generates(o *object.Object) bool {
	return slices.ContainsFunc(r.generated, func(f field) bool { return f.object == o })
}

// UseRealValues renders the nondeterministic objects again, with real random values and the real clock.
func (r *Rendering) UseRealValues() error {
	out, err := r.chart.Files.Render(r.chart.Request, helm.Real)
	if err != nil {
		return errors.New(hideValues(err.Error(), r.chart.Request.Layers))
	}
	var templates []string
	for _, o := range r.Nondeterministic {
		templates = append(templates, o.Origin)
	}
	r.Objects = slices.DeleteFunc(r.Objects, func(o *object.Object) bool { return slices.Contains(r.Nondeterministic, o) })
	for _, template := range slices.Compact(slices.Sorted(slices.Values(templates))) {
		objects, problems := out.Objects(template)
		r.Problems.Add(problems...)
		for i, o := range objects {
			// The template's other objects stay as they are.
			stays := func(x *object.Object) bool { return r.places[x].Template == template && r.places[x].Index == i }
			if !slices.ContainsFunc(r.Objects, stays) {
				r.Real = append(r.Real, o)
			}
		}
	}
	r.Objects = append(r.Objects, r.Real...)
	return nil
}

// hideValues takes the user's passwords out of a message, since a template may quote one as it fails.
func hideValues(message string, layers []*yaml.Node) string {
	for _, v := range valuesOf(layers) {
		if text := v.node.Value; v.isCredential() && len(text) > 3 && !yamlfile.IsNull(v.node) {
			message = strings.ReplaceAll(message, text, credential.Hidden)
		}
	}
	return credential.Hide(message)
}

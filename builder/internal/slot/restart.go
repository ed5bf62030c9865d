package slot

import (
	"regexp"
	"slices"

	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/placeholder"
	"github.com/waybill-dev/waybill/internal/yamlfile"
)

// restartAnnotation holds the checksum of the facts in the generated ConfigMaps and Secrets that a pod refers to.
const restartAnnotation = "waybill.dev/facts-checksum"

// generatedNamePattern matches a name to which kustomize has added a hash of the content.
var generatedNamePattern = regexp.MustCompile(`-[bcdfghkmt2456789]{10}$`)

// addRestarts does for facts what kustomize's generators do for the rest of their content: it makes pods restart when one changes. The
// hash in a generated name cannot do that, since an object has the same name at every site.
func addRestarts(objects []*object.Object, facts []bundle.Fact, texts Texts) {
	generated := map[[2]string][]string{}
	for _, o := range objects {
		if facts == nil || (o.Kind() != "ConfigMap" && !o.IsSecret()) || !generatedNamePattern.MatchString(o.Name()) {
			continue
		}
		key := [2]string{o.Namespace(), o.Name()}
		for _, n := range object.Scalars(o.Node) {
			text, _ := decoded(n.Value)
			names, _ := placeholder.Names(text, texts) // Collect reports it
			generated[key] = append(generated[key], names...)
		}
	}
	for _, o := range objects {
		if len(generated) == 0 || !slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, o.Kind()) {
			continue
		}
		template := yamlfile.Get(o.Node, "spec", "template")
		if template == nil {
			continue
		}
		var names []string
		for _, n := range object.Scalars(template) {
			names = append(names, generated[[2]string{o.Namespace(), n.Value}]...)
		}
		if parts := texts.changingWith(facts, func(f bundle.Fact) bool { return slices.Contains(names, f.Name) }); parts != nil {
			yamlfile.Set(template, yamlfile.NewText(texts.wrap(parts, "sha256").String()), "metadata", "annotations", restartAnnotation)
		}
	}
}

// changingWith returns a text that changes with each of the selected facts. It has a secret fact's revision in place of its value. It is
// nil if no fact is selected.
func (t Texts) changingWith(facts []bundle.Fact, selected func(bundle.Fact) bool) (parts []placeholder.Part) {
	for _, f := range facts {
		if !selected(f) {
			continue
		}
		part := placeholder.Part{Name: f.Name, Filters: []string{"json"}}
		if f.Secret {
			part = placeholder.Part{Name: placeholder.Revision(f.Name)}
			t[part.Name] = ""
		}
		parts = append(parts, placeholder.Part{Text: "\n"}, part)
	}
	return parts
}

package overlay

import (
	"cmp"
	"slices"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

// batchSize keeps kustomize's inputs small, as its time is quadratic in them.
const batchSize = 50

// affects reports whether running the tree could change an object, or depends on it.
func (t *tree) affects(o *object.Object) bool {
	if slices.ContainsFunc(t.patches, func(p patch) bool { return p.selects(o) }) {
		return true
	}
	return !isHostFile(o) && (t.touchesAll || t.linksObjects || t.requires(o) || t.mayReferToGenerated(o))
}

// requires reports whether a run would fail, or generate something different, without the object.
func (t *tree) requires(o *object.Object) bool {
	return slices.Contains(t.scaled, o.Name()) || (t.generated != nil && slices.Contains(t.generated, effectiveID(o))) ||
		slices.ContainsFunc(t.patches, func(p patch) bool { return p.required && p.selects(o) })
}

// mayReferToGenerated reports whether any value in an object is the name of a generated one.
func (t *tree) mayReferToGenerated(o *object.Object) bool {
	found := false
	if t.generated != nil {
		yamlfile.Walk(o.Node, func(n *yaml.Node) {
			found = found || slices.ContainsFunc(t.generated, func(id object.ID) bool { return id.Name == n.Value })
		})
	}
	return found
}

// effectiveID returns an object's ID as kustomize compares it: an empty namespace is the default namespace.
func effectiveID(o *object.Object) object.ID {
	id := o.ID()
	id.Namespace = cmp.Or(id.Namespace, resid.DefaultNamespace)
	return id
}

// runInBatches is like runOver, but processes the objects in batches unless the tree links them to each other.
func (t *tree) runInBatches(objects []*object.Object, origin string) ([]*object.Object, problem.List) {
	required, rest := partition(objects, t.requires)
	if t.linksObjects || len(rest) <= batchSize {
		return t.runOver(objects, origin)
	}
	// Every run outputs the required objects and the tree's own, so only their first copy is kept. A generated object gets the same name
	// in every run, so kustomize itself updates every reference to it.
	all, problems := t.runOver(required, origin)
	common := map[object.ID]bool{}
	for _, o := range all {
		common[o.ID()] = true
	}
	for batch := range slices.Chunk(rest, batchSize) {
		if problems != nil {
			return nil, problems
		}
		var out []*object.Object
		out, problems = t.runOver(slices.Concat(required, batch), origin)
		all = append(all, slices.DeleteFunc(out, func(o *object.Object) bool { return common[o.ID()] })...)
	}
	return all, problems
}

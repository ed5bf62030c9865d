package overlay

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"

	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/internal/typo"
	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

// A patch holds the selector of one of a kustomization's patches.
type patch struct {
	target              types.Selector
	names               *types.SelectorRegex
	labels, annotations labels.Selector
	origin              string
	// required is set for a patch with no target, whose object kustomize must find.
	required bool
	// in and entry locate a patch that has a target.
	in    *kustomization
	entry *yaml.Node
}

// newPatches returns a patch for the target, or else one for each object that the documents name.
func newPatches(target *types.Selector, documents []*yaml.Node, origin string) []patch {
	var targets []types.Selector
	required := target == nil
	if !required {
		targets = append(targets, *target)
	}
	for _, document := range documents {
		if o := (&object.Object{Node: document}); required {
			targets = append(targets, types.Selector{ResId: resid.ResId{Gvk: resid.Gvk{Kind: o.Kind()}, Name: regexp.QuoteMeta(o.Name())}})
		}
	}
	var patches []patch
	for _, target := range targets {
		names, namesErr := types.NewSelectorRegex(&target)
		byLabel, labelErr := labels.Parse(target.LabelSelector)
		byAnnotation, annotationErr := labels.Parse(target.AnnotationSelector)
		// kustomize reports a selector that does not parse.
		if namesErr == nil && labelErr == nil && annotationErr == nil {
			patches = append(patches, patch{
				target: target, names: names, labels: byLabel, annotations: byAnnotation, origin: origin, required: required,
			})
		}
	}
	return patches
}

func (p patch) selects(o *object.Object) bool {
	group, version := resid.ParseGroupVersion(o.APIVersion())
	return p.names.MatchGvk(resid.Gvk{Group: group, Version: version, Kind: o.Kind()}) && p.names.MatchName(o.Name()) &&
		p.names.MatchNamespace(cmp.Or(o.Namespace(), resid.DefaultNamespace)) &&
		p.labels.Matches(metadataSet(o, "labels")) && p.annotations.Matches(metadataSet(o, "annotations"))
}

func metadataSet(o *object.Object, field string) labels.Set {
	set := labels.Set{}
	for key, value := range yamlfile.Entries(yamlfile.Get(o.Node, "metadata", field)) {
		set[key.Value] = value.Value
	}
	return set
}

// matchesInRun reports whether a patch selects anything at the moment when kustomize applies it, by which time names and labels may have
// changed. It replaces the patch with one that always fails, and checks whether the run fails.
func (t *tree) matchesInRun(p patch, run func() bool) bool {
	if p.required {
		return true // or the run would have failed
	}
	name, original := inMemory(p.in.name), p.entry.Content
	text := t.memory.files[name]
	defer func() { t.memory.files[name], p.entry.Content = text, original }()
	p.entry.Content = []*yaml.Node{
		yamlfile.NewText("target"), yamlfile.Get(p.entry, "target"),
		yamlfile.NewText("patch"), yamlfile.NewText(`[{"op": "remove", "path": "/no/such/field"}]`),
	}
	t.memory.files[name], _ = yamlfile.Marshal(p.in.root) // it was parsed from YAML
	return !run()
}

// unmatched reports each patch that selects nothing, which kustomize silently accepts. run builds the tree and reports whether that
// succeeds. It is nil if the tree is known not to build.
func (t *tree) unmatched(objects []*object.Object, run func() bool) problem.List {
	var problems problem.List
	objects = slices.Concat(objects, t.own)
	for _, p := range t.patches {
		if slices.ContainsFunc(objects, p.selects) || (run == nil && !p.required) || (run != nil && t.matchesInRun(p, run)) {
			continue
		}
		var names []string
		for _, o := range objects {
			if p.target.Kind == "" || p.target.Kind == o.Kind() {
				names = append(names, o.Name())
			}
		}
		fix := "correct its target, or remove it"
		hint := problem.Hint{To: "see the objects of a bundle", Use: "Extract"}
		if nearest := typo.Nearest(p.target.Name, names); nearest != "" && nearest != p.target.Name {
			fix, hint = "did you mean "+nearest+"?", problem.Hint{}
		}
		described := strings.Fields(strings.Join([]string{
			p.target.Kind, p.target.Namespace, strings.ReplaceAll(p.target.Name, `\`, ""), p.target.LabelSelector,
			p.target.AnnotationSelector,
		}, " "))
		problems.Add(problem.Errorf(p.origin, "the patch for %s matches nothing", strings.Join(described, " ")).WithFix("%s", fix).
			WithHint(hint))
	}
	return problems
}

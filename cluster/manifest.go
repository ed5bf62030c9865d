package cluster

import (
	"maps"
	"slices"

	"github.com/fluxcd/pkg/ssa/normalize"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/waybill-dev/waybill/cluster/internal/inventory"
	"github.com/waybill-dev/waybill/cluster/internal/live"
	"github.com/waybill-dev/waybill/cluster/internal/plan"
	"github.com/waybill-dev/waybill/problem"
)

// fixNamespaces gives each object a namespace if its kind is namespaced, and removes it otherwise. The build can only guess the scope of a
// kind whose CRD is not in the release.
func (a *applier) fixNamespaces(kinds *live.Kinds) error {
	for _, step := range a.steps {
		var lacking []*unstructured.Unstructured
		namespaces := map[string]bool{}
		for _, o := range step.All() {
			scope, err := kinds.Scope(plan.IDOf(o).GroupKind())
			switch {
			case err != nil:
				return err
			case o.GetNamespace() != "":
				namespaces[o.GetNamespace()] = true
			case scope == live.Namespaced:
				lacking = append(lacking, o)
			}
			if scope == live.Cluster {
				o.SetNamespace("")
			}
		}
		for _, o := range lacking {
			if len(namespaces) != 1 {
				return problem.BadInputf("%s: %s needs a namespace on this cluster; give it one, and build the release again",
					step.Name, plan.IDOf(o))
			}
			o.SetNamespace(slices.Collect(maps.Keys(namespaces))[0])
		}
	}
	return a.checkDuplicates()
}

// checkDuplicates returns an error if two different manifests name the same object on this cluster.
func (a *applier) checkDuplicates() error {
	first := map[plan.ID]*unstructured.Unstructured{}
	for _, step := range a.steps {
		for _, o := range step.Objects {
			id := plan.IDOf(o)
			if first[id] != nil && !equality.Semantic.DeepEqual(first[id], o) {
				return problem.BadInputf("%s: the release has %s twice, since this cluster ignores the namespace of its kind; "+
					"rename or remove one", step.Name, id)
			}
			first[id] = o
		}
	}
	return nil
}

// adaptObjects applies the site's image prefix and pull secrets to the manifests, and labels them with the release's name.
func (a *applier) adaptObjects(record *inventory.Inventory) error {
	site, err := plan.NewSite(a.bundle, record.ImagePrefix, record.ImagePullSecrets)
	if err != nil {
		return err
	}
	for i := range a.generated {
		site.AdaptSecret(&a.generated[i].Secret)
	}
	for _, step := range a.steps {
		for _, o := range step.All() {
			site.Adapt(o)
			if err := a.normalizeAndLabel(o); err != nil {
				return problem.BadInputf("%s: %s: %w", step.Name, plan.IDOf(o), err)
			}
		}
	}
	return nil
}

func (a *applier) normalizeAndLabel(o *unstructured.Unstructured) error {
	if err := normalize.Unstructured(o); err != nil || plan.IDOf(o).IsNamespaceOrCRD() {
		return err
	}
	a.label(o)
	return nil
}

func (a *applier) label(o *unstructured.Unstructured) {
	o.SetLabels(labels.Merge(o.GetLabels(), labels.Set{releaseLabel: a.bundle.Name}))
}

// manifestOf returns an object's manifest, or nil if the object is a hook or is not in the release.
func (a *applier) manifestOf(id plan.ID) *unstructured.Unstructured {
	for _, o := range plan.Objects(a.steps) {
		if o.GetName() == id.Name && plan.IDOf(o) == id {
			return o
		}
	}
	return nil
}

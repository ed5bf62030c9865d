package plan

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/problem"
)

// Facts holds the data of the ConfigMap bundle.FactsConfigMap, by namespace.
type Facts map[string]map[string]string

// Namespaces returns the namespaces in order.
func (f Facts) Namespaces() []string { return slices.Sorted(maps.Keys(f)) }

// PlaceFacts puts each given fact into the namespaces that read it. One that no
// component declares goes wherever facts are read, or else into kube-system.
func PlaceFacts(b *bundle.Bundle, steps []*Step, given map[string]string) (Facts, problem.List) {
	var (
		facts    = Facts{}
		declared []string
		problems problem.List
	)
	for _, fact := range b.Facts {
		declared = append(declared, fact.Name)
		if facts[fact.Namespace] == nil {
			facts[fact.Namespace] = map[string]string{}
		}
		if value, ok := given[fact.Name]; ok {
			facts[fact.Namespace][fact.Name] = value
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if found := checkFact(b, name, given[name]); found != nil {
			problems.Add(found...)
		} else if !slices.Contains(declared, name) {
			warning := problem.Warnf("--fact", "no component of %s declares the cluster fact %s", b.Name, name)
			if nearest := problem.Nearest(name, declared); nearest != "" {
				warning = warning.WithFix("did you mean %s?", nearest)
			}
			problems.Add(warning)
			facts.addEverywhere(steps, name, given[name])
		}
	}
	return facts, problems
}

func (f Facts) addEverywhere(steps []*Step, name, value string) {
	for _, step := range steps {
		for _, id := range step.Reads() {
			if id.Kind == "ConfigMap" && id.Name == bundle.FactsConfigMap && f[id.Namespace] == nil {
				f[id.Namespace] = map[string]string{}
			}
		}
	}
	if len(f) == 0 {
		f["kube-system"] = map[string]string{}
	}
	for _, data := range f {
		data[name] = value
	}
}

// checkFact never repeats a value.
func checkFact(b *bundle.Bundle, name, value string) problem.List {
	if validation.IsConfigMapKey(name) != nil {
		return problem.List{problem.Errorf("--fact", "%.60q is not a fact's name", name).WithFix("write --fact NAME=VALUE, as in cluster_id=prod-1")}
	}
	if err := (bundle.Fact{Type: bundle.TextFact}).Check(value); err != nil {
		return problem.List{problem.Errorf("--fact", "the fact %s: %v", name, err)}
	}
	if value == "" && slices.ContainsFunc(b.Facts, func(f bundle.ClusterFact) bool { return f.Name == name && !f.Optional }) {
		return problem.List{problem.Errorf("--fact", "the fact %s is empty", name).WithFix("give it a value; is a variable unset?")}
	}
	for _, group := range b.NodeGroups {
		if slices.ContainsFunc(group.Facts, func(f bundle.Fact) bool { return f.Name == name && f.Secret }) {
			return problem.List{problem.Errorf("--fact", "%s is a node's secret, which belongs in no ConfigMap", name).WithFix("give it to waybill-node")}
		}
	}
	return nil
}

// Missing returns an error for each fact that the bundle needs, and that neither f nor present has.
func (f Facts) Missing(b *bundle.Bundle, present Facts) problem.List {
	var (
		problems problem.List
		reported = map[string]bool{}
	)
	for _, fact := range b.Facts {
		if _, given := f[fact.Namespace][fact.Name]; given || fact.Optional || present[fact.Namespace][fact.Name] != "" || reported[fact.Name] {
			continue
		}
		reported[fact.Name] = true
		problems.Add(problem.Errorf(fact.Namespace+"/"+bundle.FactsConfigMap, "%s needs the fact %s: %s", fact.Component, fact.Name, fact.Description).
			WithFix("pass --fact %s=VALUE", fact.Name))
	}
	return problems
}

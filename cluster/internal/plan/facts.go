package plan

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/typo"
	"github.com/waybill-dev/waybill/problem"
)

// Facts holds the data of the ConfigMap bundle.FactsConfigMap, by namespace.
type Facts map[string]map[string]string

// Namespaces returns the namespaces in order.
func (f Facts) Namespaces() []string { return slices.Sorted(maps.Keys(f)) }

// AssignFacts assigns each given fact to the namespaces that read it. A fact that no component declares goes to every namespace that
// reads any fact, or to kube-system if there is none.
func AssignFacts(b *bundle.Bundle, steps []*Step, given map[string]string) (Facts, problem.List) {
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
			warning := problem.Warnf("", "no component of %s declares the cluster fact %s", b.Name, name)
			if nearest := typo.Nearest(name, declared); nearest != "" {
				warning = warning.WithFix("did you mean %s?", nearest)
			}
			problems.Add(warning)
			facts.addEverywhere(steps, name, given[name])
		}
	}
	return facts, problems
}

func (f Facts) addEverywhere(steps []*Step, name, value string) {
	for _, id := range References(steps) {
		if id.Kind == "ConfigMap" && id.Name == bundle.FactsConfigMap && f[id.Namespace] == nil {
			f[id.Namespace] = map[string]string{}
		}
	}
	if len(f) == 0 {
		f["kube-system"] = map[string]string{}
	}
	for _, data := range f {
		data[name] = value
	}
}

// checkFact validates a fact. Its messages never quote the value, which may be a secret.
func checkFact(b *bundle.Bundle, name, value string) problem.List {
	if validation.IsConfigMapKey(name) != nil {
		return problem.List{problem.Errorf("", "%.60q is not a valid name for a fact", name).
			WithHint(problem.Hint{To: "set a fact", Use: "Facts", Value: "NAME=VALUE"})}
	}
	if err := (bundle.Fact{Type: "text"}).Check(value); err != nil {
		return problem.List{problem.Errorf("", "the fact %s: %v", name, err)}
	}
	if value == "" && slices.ContainsFunc(b.Facts, func(f bundle.ClusterFact) bool { return f.Name == name && !f.Optional }) {
		return problem.List{problem.Errorf("", "the fact %s is empty", name).WithFix("give it a value; is a variable unset?")}
	}
	for _, group := range b.NodeGroups {
		if slices.ContainsFunc(group.Facts, func(f bundle.Fact) bool { return f.Name == name && f.Secret }) {
			return problem.List{problem.Errorf("", "the fact %s is a node's secret, which belongs in no ConfigMap", name).
				WithFix("set it on the nodes instead")}
		}
	}
	return nil
}

// Missing returns an error for each required fact that is neither in f nor already present in the cluster.
func (f Facts) Missing(b *bundle.Bundle, present Facts) problem.List {
	var (
		problems problem.List
		reported = map[string]bool{}
	)
	for _, fact := range b.Facts {
		_, given := f[fact.Namespace][fact.Name]
		if given || fact.Optional || present[fact.Namespace][fact.Name] != "" || reported[fact.Name] {
			continue
		}
		reported[fact.Name] = true
		origin := fact.Namespace + "/" + bundle.FactsConfigMap
		problems.Add(problem.Errorf(origin, "%s needs the fact %s: %s", fact.Component, fact.Name, fact.Description).
			WithHint(problem.Hint{To: "set it", Use: "Facts", Value: fact.Name + "=VALUE"}))
	}
	return problems
}

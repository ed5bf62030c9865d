package release

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

// A Risk is something that a build refuses or warns of, unless an entry of `allow` accepts it.
type Risk string

const (
	// SecretData is a password, a key or a Secret's data that would be published in the bundle.
	SecretData Risk = "secret-data"
	// Nondeterministic is an object that differs between builds.
	Nondeterministic Risk = "nondeterministic"
	// Lookup is an object that a chart looks up, and does not find.
	Lookup Risk = "lookup"
	// Hook is a hook that is left out.
	Hook Risk = "hook"
	// RemoteChart is an object that makes a controller fetch a chart which the bundle does not carry.
	RemoteChart Risk = "remote-chart"
)

// Risks returns every risk.
func Risks() []Risk { return []Risk{SecretData, Nondeterministic, Lookup, Hook, RemoteChart} }

// Allow returns the field that accepts the risk for one object, for a message to quote.
func (r Risk) Allow(kind, name string) string {
	return fmt.Sprintf("`allow: [{object: %s/%s, risk: %s}]`", kind, name, r)
}

// An Allowance is an entry of `allow`.
type Allowance struct {
	// Object is Kind/name.
	Object string `yaml:"object"`
	// Risk is empty in the short form, Kind/name alone, which accepts the object's risk as long as it has only one.
	Risk   Risk `yaml:"risk"`
	Origin yamlfile.Origin

	mu       sync.Mutex
	accepted []Risk
}

// UnmarshalNode implements yamlfile.Unmarshaler.
func (a *Allowance) UnmarshalNode(d *yamlfile.Decoder, field string, n *yaml.Node) {
	if n.Kind == yaml.ScalarNode {
		a.Object, a.Origin = strings.TrimSpace(n.Value), d.At(n)
		return
	}
	type fields Allowance
	d.Decode(field, n, (*fields)(a))
	if !strings.Contains(a.Object, "/") || !slices.Contains(Risks(), a.Risk) {
		d.Problems.Add(problem.Errorf(d.At(n), "an entry of `allow` needs an object and a risk").
			WithFix("write {object: Kind/name, risk: RISK}, where RISK is one of %v", Risks()))
	}
}

// Allows reports whether an entry accepts a risk that an object has. Call it only for an object that has the risk.
func (e Exceptions) Allows(risk Risk, kind, name string) bool {
	var short *Allowance
	for _, a := range e.Allow {
		switch {
		case !strings.EqualFold(a.Object, kind+"/"+name):
		case a.Risk == risk:
			return true
		case a.Risk == "":
			short = a
		}
	}
	if short == nil {
		return false
	}
	short.mu.Lock()
	defer short.mu.Unlock()
	if !slices.Contains(short.accepted, risk) {
		short.accepted = append(short.accepted, risk)
	}
	return true
}

// CheckAllowances says which risk each entry in the short form has accepted. More than one is an error.
func (e Exceptions) CheckAllowances() (problems problem.List) {
	for _, a := range e.Allow {
		var names, entries []string
		for _, risk := range slices.Sorted(slices.Values(a.accepted)) {
			names, entries = append(names, string(risk)), append(entries, fmt.Sprintf("{object: %s, risk: %s}", a.Object, risk))
		}
		switch {
		case len(names) == 1:
			problems.Add(problem.Notef(a.Origin, "`allow` accepts the risk %s for %s", names[0], a.Object).
				WithFix("write the entry as %s, so that it never accepts another", entries[0]))
		case len(names) > 1:
			problems.Add(problem.Errorf(a.Origin, "%s has the risks %s, and an entry of `allow` accepts only one", a.Object,
				strings.Join(names, " and ")).WithFix("name each risk that you accept: %s", strings.Join(entries, ", ")))
		}
	}
	return problems
}

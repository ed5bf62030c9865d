package resolve

import (
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/component"
	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/problem"
)

// DefaultOrigin is the origin of a value that nobody set.
const DefaultOrigin = "default"

// Values are the labels of a cluster or of one node group, with their defaults. They implement expr.Env.
type Values struct {
	Kubernetes label.Kubernetes

	catalogue *Catalogue
	given     given
	on        map[string]bool
	// known holds every label's value once newValues has returned, so that reading is safe from many goroutines.
	known    map[string]string
	problems problem.List
}

func (c *Catalogue) newValues(g given, on map[string]bool) *Values {
	v := &Values{Kubernetes: label.ParseKubeTag(g[label.KubeTag].Value), catalogue: c, given: g, on: on, known: map[string]string{}}
	for name := range c.Labels {
		v.Value(name)
	}
	return v
}

// On reports whether a component is on.
func (v *Values) On(name string) bool {
	plain, onlyBuiltin := strings.CutPrefix(name, component.BuiltinPrefix)
	return v.on[plain] && (!onlyBuiltin || !v.catalogue.shadows(plain))
}

// Value returns a label's canonical value.
func (v *Values) Value(name string) string {
	if value, ok := v.known[name]; ok {
		return value
	}
	spec := v.catalogue.Labels[name]
	if spec == nil {
		value, _ := v.Kubernetes.Variable(name)
		return value
	}
	// Setting a value first ends the recursion of a default that depends on itself.
	v.known[name] = spec.Zero()
	v.known[name] = v.compute(name, spec)
	return v.known[name]
}

func (v *Values) compute(name string, spec *label.Spec) string {
	if setting, ok := v.given[name]; ok {
		return setting.Value
	}
	if spec.Sets != "" {
		return v.Value(spec.Sets)
	}
	text := spec.Default.For(v.Kubernetes.Minor)
	if !spec.DefaultFrom.IsZero() {
		text = spec.DefaultFrom.Eval(v)
	}
	value, err := spec.Canonical(text)
	if err != nil {
		v.problems.Add(problem.Errorf(spec.Origin, "its default, %s: %s", spec.DefaultFrom, err.Message).WithLabel(name).
			WithFix("set the label"))
	}
	return value
}

// Typed returns a label's value as templates see it, and false for a secret or an unknown name.
func (v *Values) Typed(name string) (any, bool) {
	spec := v.catalogue.Labels[name]
	if spec == nil || spec.Type == label.Secret {
		return nil, false
	}
	return spec.Typed(v.Value(name)), true
}

// Origin returns where a label was set.
func (v *Values) Origin(name string) string {
	if setting, ok := v.given[name]; ok {
		return setting.Origin
	}
	if spec := v.catalogue.Labels[name]; spec != nil && spec.Sets != "" && v.catalogue.Labels[spec.Sets] != nil {
		if setting, ok := v.given[spec.Sets]; ok {
			return setting.Origin
		}
	}
	return DefaultOrigin
}

// recorder is an expr.Env that notes the labels read through it.
type recorder struct {
	*Values
	read []string
}

func (r *recorder) Value(name string) string {
	r.read = append(r.read, name)
	return r.Values.Value(name)
}

package gitops

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/waybill-dev/waybill/cluster/internal/plan"
)

// A phase says whether a hook runs before or after its component's objects are applied.
type phase string

const (
	pre  phase = "pre"
	post phase = "post"
)

// A hook is a Helm hook in one phase.
type hook struct {
	*unstructured.Unstructured
	onInstall, onUpgrade bool
}

// hooksIn returns a step's hooks of a phase, in the order in which Helm runs them.
func hooksIn(step *plan.Step, p phase) (hooks []hook) {
	install, upgrade := step.HooksFor(string(p)+"-install"), step.HooksFor(string(p)+"-upgrade")
	for _, o := range step.Hooks {
		h := hook{o, slices.Contains(install, o), slices.Contains(upgrade, o)}
		if (h.onInstall || h.onUpgrade) && !plan.IDOf(o).IsCRD() {
			hooks = append(hooks, h)
		}
	}
	return hooks
}

func hasHooks(step *plan.Step) bool { return hooksIn(step, pre) != nil || hooksIn(step, post) != nil }

// HasHooks reports whether any component has a Helm hook.
func (s *Sync) HasHooks() bool { return slices.ContainsFunc(s.Steps, hasHooks) }

// UpgradeOnlyHooks names the Jobs and Pods that Helm would run on an upgrade, but not on an install.
func (s *Sync) UpgradeOnlyHooks() (names []string) {
	for _, step := range s.Steps {
		for _, h := range slices.Concat(hooksIn(step, pre), hooksIn(step, post)) {
			if !h.onInstall && h.runs() {
				names = append(names, plan.IDOf(h.Unstructured).String())
			}
		}
	}
	return slices.Compact(names)
}

// runs reports whether Helm waits for the hook to succeed.
func (h hook) runs() bool {
	id := plan.IDOf(h.Unstructured)
	return id.IsJob() || id.IsPod()
}

func isHook(o *unstructured.Unstructured) bool { return o.GetAnnotations()[hookAnnotation] != "" }

// withoutHookAnnotations returns a copy of o that no controller takes for a hook.
func withoutHookAnnotations(o *unstructured.Unstructured) *unstructured.Unstructured {
	o = o.DeepCopy()
	if annotations := o.GetAnnotations(); annotations != nil {
		maps.DeleteFunc(annotations, func(key, _ string) bool {
			return strings.HasPrefix(key, hookAnnotation) || strings.HasPrefix(key, argoHook)
		})
		o.SetAnnotations(annotations)
	}
	return o
}

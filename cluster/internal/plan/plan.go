// Package plan reads a bundle's objects and orders them into steps, which Apply, Flux or Argo CD then applies to a cluster. It also
// adapts the objects to a site: its registry, its facts and its generated certificates.
package plan

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/fluxcd/pkg/ssa/utils"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/problem"
)

// A Step is a component that has Kubernetes objects.
type Step struct {
	Name, Path string
	Objects    []*unstructured.Unstructured
	// Hooks holds the component's Helm hooks, in the order in which Helm runs them.
	Hooks []*unstructured.Unstructured
	// Needs holds the steps that this one depends on directly, or through components that have no objects.
	Needs []*Step
	// Blocked is true if the step cannot become healthy until a later step is applied, so that nothing may wait for it.
	Blocked bool

	// earlier holds all the steps that this one depends on, directly or not.
	earlier map[*Step]bool
}

// Follows reports whether s depends on other, directly or not.
func (s *Step) Follows(other *Step) bool { return s.earlier[other] }

// All returns the step's objects and hooks.
func (s *Step) All() []*unstructured.Unstructured { return slices.Concat(s.Objects, s.Hooks) }

// Objects returns the objects of all steps, without their hooks.
func Objects(steps []*Step) (objects []*unstructured.Unstructured) {
	for _, step := range steps {
		objects = append(objects, step.Objects...)
	}
	return objects
}

// All returns the objects and hooks of all steps.
func All(steps []*Step) (objects []*unstructured.Unstructured) {
	for _, step := range steps {
		objects = append(objects, step.All()...)
	}
	return objects
}

// StepsWithHooks returns a bundle's steps, each after those that it depends on. It returns an error if its images are not pinned.
func StepsWithHooks(b *bundle.Bundle) ([]*Step, error) {
	if b.Unpinned {
		return nil, problem.WithHints(
			problem.BadInputf("%s %s is a draft whose images are not pinned by digest, so it cannot be applied", b.Name, b.Version),
			problem.Hint{To: "pin them", Use: "PinnedBuild"})
	}
	var steps []*Step
	// stepsFor maps a component to its step or, if it has no objects, to the steps that it depends on.
	stepsFor := map[string][]*Step{}
	for _, c := range b.Components {
		var needs []*Step
		for _, name := range c.Needs {
			needed, ok := stepsFor[name]
			if !ok {
				return nil, problem.BadInputf("the bundle is damaged: %s needs %q, which does not come before it", c.Name, name)
			}
			for _, need := range needed {
				if !slices.Contains(needs, need) {
					needs = append(needs, need)
				}
			}
		}
		stepsFor[c.Name] = needs
		objects, err := ReadObjects(b, c)
		if err != nil {
			return nil, err
		}
		if c.Path == "" && objects == nil {
			continue
		}
		step := &Step{Name: c.Name, Path: c.Path, Objects: objects, Needs: needs, earlier: map[*Step]bool{}}
		for _, need := range needs {
			step.earlier[need] = true
			maps.Copy(step.earlier, need.earlier)
		}
		steps, stepsFor[c.Name] = append(steps, step), []*Step{step}
	}
	markBlocked(steps)
	for _, step := range steps {
		step.separateHooks()
	}
	return steps, nil
}

// ReadObjects returns a component's objects and hooks. Unlike StepsWithHooks, it accepts a bundle whose images are not pinned.
func ReadObjects(b *bundle.Bundle, c bundle.Component) ([]*unstructured.Unstructured, error) {
	var all []*unstructured.Unstructured
	for _, file := range []string{bundle.ObjectsFileName(c.Name), bundle.HooksFileName(c.Name)} {
		objects, err := utils.ReadObjects(bytes.NewReader(b.File(file)))
		if err != nil {
			return nil, problem.BadInputf("the bundle is damaged: %s: %w", file, err)
		}
		all = append(all, objects...)
	}
	return all, nil
}

// markBlocked finds the pods that refer to an object of a later step, as when an overlay mounts its own ConfigMap in CoreDNS. It marks
// the pod's step and every step between the two, because waiting for any of them would never end.
func markBlocked(steps []*Step) {
	suppliers := map[ID]*Step{}
	for _, step := range steps {
		for _, o := range step.Objects {
			suppliers[IDOf(o)] = step
		}
	}
	for _, step := range steps {
		// Nothing waits for a CronJob's pods, so they block nothing.
		for _, id := range referencesOf(step.Objects, PodOf) {
			supplier := suppliers[id]
			if supplier == nil || !supplier.Follows(step) {
				continue
			}
			for between := range supplier.earlier {
				between.Blocked = between.Blocked || between == step || between.Follows(step)
			}
		}
	}
}

// References returns the objects that the steps' pods refer to.
func References(steps []*Step) []ID { return referencesOf(All(steps), AnyPodOf) }

func referencesOf(objects []*unstructured.Unstructured, podOf func(*unstructured.Unstructured) *corev1.PodSpec) []ID {
	var ids []ID
	for _, o := range objects {
		if pod := podOf(o); pod != nil {
			ids = append(ids, references(o.GetNamespace(), pod)...)
		}
	}
	return ids
}

const (
	hookAnnotation   = "helm.sh/hook"
	weightAnnotation = "helm.sh/hook-weight"
	policyAnnotation = "helm.sh/hook-delete-policy"
)

// A DeletePolicy says when a hook's object is deleted.
type DeletePolicy string

// Helm's delete policies.
const (
	BeforeCreation DeletePolicy = "before-hook-creation"
	OnSuccess      DeletePolicy = "hook-succeeded"
	OnFailure      DeletePolicy = "hook-failed"
)

// separateHooks moves the step's hooks from Objects to Hooks.
func (s *Step) separateHooks() {
	s.Hooks = slices.DeleteFunc(slices.Clone(s.Objects), func(o *unstructured.Unstructured) bool { return !isHook(o) })
	s.Objects = slices.DeleteFunc(s.Objects, isHook)
	slices.SortStableFunc(s.Hooks, compareHooks)
}

// isHook reports whether an object is a Helm hook. A Namespace never is, because it is applied before every hook and never deleted.
func isHook(o *unstructured.Unstructured) bool {
	return o.GetAnnotations()[hookAnnotation] != "" && !IDOf(o).IsNamespace()
}

// HooksFor returns the step's hooks for an event such as "pre-install".
func (s *Step) HooksFor(event string) []*unstructured.Unstructured {
	return slices.DeleteFunc(slices.Clone(s.Hooks), func(o *unstructured.Unstructured) bool {
		return !annotationHas(o, hookAnnotation, event)
	})
}

// HasPolicy reports whether a hook has the given delete policy. A hook that names no policy has BeforeCreation.
func HasPolicy(hook *unstructured.Unstructured, policy DeletePolicy) bool {
	if _, named := hook.GetAnnotations()[policyAnnotation]; !named {
		return policy == BeforeCreation
	}
	return annotationHas(hook, policyAnnotation, string(policy))
}

func annotationHas(o *unstructured.Unstructured, annotation, value string) bool {
	values := strings.Split(o.GetAnnotations()[annotation], ",")
	return slices.ContainsFunc(values, func(v string) bool { return strings.EqualFold(strings.TrimSpace(v), value) })
}

func compareHooks(a, b *unstructured.Unstructured) int {
	return cmp.Or(
		cmp.Compare(weight(a), weight(b)),
		cmp.Compare(a.GetName(), b.GetName()),
		cmp.Compare(helmRank(a.GetKind()), helmRank(b.GetKind())),
		cmp.Compare(a.GetKind(), b.GetKind()),
	)
}

// weight returns a hook's weight. As in Helm, anything but a whole number counts as 0.
func weight(hook *unstructured.Unstructured) int {
	n, err := strconv.Atoi(hook.GetAnnotations()[weightAnnotation])
	if err != nil {
		return 0
	}
	return n
}

// helmRank returns a kind's position in Helm's install order. Kinds that Helm does not know come last.
func helmRank(kind string) int {
	order := strings.Fields(`PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange PodSecurityPolicy PodDisruptionBudget
		ServiceAccount Secret ConfigMap StorageClass PersistentVolume PersistentVolumeClaim CustomResourceDefinition
		ClusterRole ClusterRoleBinding Role RoleBinding Service DaemonSet Pod ReplicationController ReplicaSet Deployment
		HorizontalPodAutoscaler StatefulSet Job CronJob IngressClass Ingress APIService`)
	if i := slices.Index(order, kind); i >= 0 {
		return i
	}
	return len(order)
}

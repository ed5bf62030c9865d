package plan

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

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

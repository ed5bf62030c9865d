package health

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// HasNode reports whether any of the nodes could run a pod, once the node is ready.
func HasNode(pod *corev1.PodSpec, nodes []corev1.Node) bool {
	affinity := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: *pod})
	return slices.ContainsFunc(nodes, func(node corev1.Node) bool {
		matches, err := affinity.Match(&node)
		return (matches || err != nil) &&
			!slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return excludes(taint, pod) })
	})
}

func excludes(taint corev1.Taint, pod *corev1.PodSpec) bool {
	// These taints go away by themselves, once the network and the cloud controller are running.
	temporary := strings.HasPrefix(taint.Key, "node.kubernetes.io/") || taint.Key == "node.cloudprovider.kubernetes.io/uninitialized"
	return !temporary && taint.Effect != corev1.TaintEffectPreferNoSchedule &&
		!slices.ContainsFunc(pod.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Logger{}, &taint, true) })
}

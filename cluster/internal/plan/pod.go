package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// PodOf returns the spec of a Pod, or of a workload's pod template. It returns nil for other objects, and for a CronJob.
func PodOf(o *unstructured.Unstructured) *corev1.PodSpec {
	path := []string{"spec", "template", "spec"}
	if o.GetKind() == "Pod" {
		path = path[:1]
	}
	field, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...)
	spec, _ := field.(map[string]any)
	var pod corev1.PodSpec
	// A custom resource may have any shape there.
	if spec["containers"] == nil || runtime.DefaultUnstructuredConverter.FromUnstructured(spec, &pod) != nil {
		return nil
	}
	return &pod
}

// AnyPodOf is like PodOf, but also returns a CronJob's pod template.
func AnyPodOf(o *unstructured.Unstructured) *corev1.PodSpec {
	if job, ok := fieldAt(o.Object, []string{"spec", "jobTemplate"}).(map[string]any); ok {
		return PodOf(&unstructured.Unstructured{Object: job})
	}
	return PodOf(o)
}

// references returns the objects that a pod refers to. Some of the IDs have an empty name.
func references(namespace string, pod *corev1.PodSpec) []ID {
	ids := []ID{
		{Kind: "ServiceAccount", Namespace: namespace, Name: pod.ServiceAccountName},
		{Group: "scheduling.k8s.io", Kind: "PriorityClass", Name: pod.PriorityClassName},
	}
	if pod.RuntimeClassName != nil {
		ids = append(ids, ID{Group: "node.k8s.io", Kind: "RuntimeClass", Name: *pod.RuntimeClassName})
	}
	visitSources(pod, func(kind, name string, _ *bool, _ ...corev1.KeyToPath) {
		ids = append(ids, ID{Kind: kind, Namespace: namespace, Name: name})
	})
	return ids
}

// A sourceVisitor is given an object in a pod's namespace. For a Secret, it also gets whether it is optional, and the keys that are named.
type sourceVisitor func(kind, name string, optional *bool, items ...corev1.KeyToPath)

// visitSources visits the ConfigMaps, Secrets and claims that fill a pod's volumes and environment.
func visitSources(pod *corev1.PodSpec, visit sourceVisitor) {
	for _, volume := range pod.Volumes {
		switch {
		case volume.Secret != nil:
			visit("Secret", volume.Secret.SecretName, volume.Secret.Optional, volume.Secret.Items...)
		case volume.ConfigMap != nil:
			visit("ConfigMap", volume.ConfigMap.Name, nil)
		case volume.PersistentVolumeClaim != nil:
			visit("PersistentVolumeClaim", volume.PersistentVolumeClaim.ClaimName, nil)
		case volume.Projected != nil:
			for _, source := range volume.Projected.Sources {
				if source.ConfigMap != nil {
					visit("ConfigMap", source.ConfigMap.Name, nil)
				}
				if source.Secret != nil {
					visit("Secret", source.Secret.Name, source.Secret.Optional, source.Secret.Items...)
				}
			}
		}
	}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		visitEnv(container, visit)
	}
}

func visitEnv(container corev1.Container, visit sourceVisitor) {
	for _, from := range container.EnvFrom {
		if from.ConfigMapRef != nil {
			visit("ConfigMap", from.ConfigMapRef.Name, nil)
		}
		if from.SecretRef != nil {
			visit("Secret", from.SecretRef.Name, from.SecretRef.Optional)
		}
	}
	for _, variable := range container.Env {
		switch from := variable.ValueFrom; {
		case from == nil:
		case from.SecretKeyRef != nil:
			visit("Secret", from.SecretKeyRef.Name, from.SecretKeyRef.Optional, corev1.KeyToPath{Key: from.SecretKeyRef.Key})
		case from.ConfigMapKeyRef != nil:
			visit("ConfigMap", from.ConfigMapKeyRef.Name, nil)
		}
	}
}

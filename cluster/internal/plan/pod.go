package plan

import (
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
	add := func(kind, name string) { ids = append(ids, ID{Kind: kind, Namespace: namespace, Name: name}) }
	for _, volume := range pod.Volumes {
		volumeReferences(volume, add)
	}
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for _, container := range containers {
			envReferences(container, add)
		}
	}
	return ids
}

func volumeReferences(volume corev1.Volume, add func(kind, name string)) {
	switch {
	case volume.ConfigMap != nil:
		add("ConfigMap", volume.ConfigMap.Name)
	case volume.Secret != nil:
		add("Secret", volume.Secret.SecretName)
	case volume.PersistentVolumeClaim != nil:
		add("PersistentVolumeClaim", volume.PersistentVolumeClaim.ClaimName)
	case volume.Projected != nil:
		for _, source := range volume.Projected.Sources {
			if source.ConfigMap != nil {
				add("ConfigMap", source.ConfigMap.Name)
			}
			if source.Secret != nil {
				add("Secret", source.Secret.Name)
			}
		}
	}
}

func envReferences(container corev1.Container, add func(kind, name string)) {
	for _, from := range container.EnvFrom {
		if from.ConfigMapRef != nil {
			add("ConfigMap", from.ConfigMapRef.Name)
		}
		if from.SecretRef != nil {
			add("Secret", from.SecretRef.Name)
		}
	}
	for _, variable := range container.Env {
		from := variable.ValueFrom
		switch {
		case from == nil:
		case from.ConfigMapKeyRef != nil:
			add("ConfigMap", from.ConfigMapKeyRef.Name)
		case from.SecretKeyRef != nil:
			add("Secret", from.SecretKeyRef.Name)
		}
	}
}

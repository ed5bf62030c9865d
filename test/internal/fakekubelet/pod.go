package fakekubelet

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// setStatus gives a pod the status that it has once its containers have started or, if they run only once, ended.
func setStatus(pod *corev1.Pod, fail bool) {
	now, runsOnce := metav1.Now(), pod.Spec.RestartPolicy != corev1.RestartPolicyAlways
	phase, ready := corev1.PodRunning, corev1.ConditionFalse
	var state corev1.ContainerState
	switch {
	case runsOnce && fail:
		phase, state.Terminated = corev1.PodFailed, &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", FinishedAt: now}
	case runsOnce:
		phase, state.Terminated = corev1.PodSucceeded, &corev1.ContainerStateTerminated{Reason: "Completed", FinishedAt: now}
	case fail:
		state.Waiting = &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}
	default:
		ready, state.Running = corev1.ConditionTrue, &corev1.ContainerStateRunning{StartedAt: now}
	}
	pod.Status.Phase, pod.Status.StartTime, pod.Status.ContainerStatuses = phase, &now, nil
	pod.Status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: now},
		{Type: corev1.PodReady, Status: ready, LastTransitionTime: now},
	}
	for _, container := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, State: state, Ready: ready == corev1.ConditionTrue,
		})
	}
}

// An input is a ConfigMap or a Secret that a pod reads, or one key of it.
type input struct {
	secret    bool
	name, key string
	optional  *bool
}

func inputsOf(pod *corev1.Pod) []input {
	var inputs []input
	for _, volume := range pod.Spec.Volumes {
		if from := volume.ConfigMap; from != nil {
			inputs = append(inputs, input{name: from.Name, optional: from.Optional})
		}
		if from := volume.Secret; from != nil {
			inputs = append(inputs, input{secret: true, name: from.SecretName, optional: from.Optional})
		}
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		inputs = append(inputs, environmentOf(container)...)
	}
	return slices.DeleteFunc(inputs, func(in input) bool { return in.optional != nil && *in.optional })
}

func environmentOf(container corev1.Container) []input {
	var inputs []input
	for _, source := range container.EnvFrom {
		if from := source.ConfigMapRef; from != nil {
			inputs = append(inputs, input{name: from.Name, optional: from.Optional})
		}
		if from := source.SecretRef; from != nil {
			inputs = append(inputs, input{secret: true, name: from.Name, optional: from.Optional})
		}
	}
	for _, variable := range container.Env {
		if variable.ValueFrom == nil {
			continue
		}
		if from := variable.ValueFrom.ConfigMapKeyRef; from != nil {
			inputs = append(inputs, input{name: from.Name, key: from.Key, optional: from.Optional})
		}
		if from := variable.ValueFrom.SecretKeyRef; from != nil {
			inputs = append(inputs, input{secret: true, name: from.Name, key: from.Key, optional: from.Optional})
		}
	}
	return inputs
}

// hasInputs reports whether all that a pod reads exists. A real kubelet starts no container before that.
func (k *Kubelet) hasInputs(ctx context.Context, pod *corev1.Pod) bool {
	return !slices.ContainsFunc(inputsOf(pod), func(in input) bool {
		if in.secret {
			secret, err := k.client.CoreV1().Secrets(pod.Namespace).Get(ctx, in.name, metav1.GetOptions{})
			return err != nil || !hasKey(secret.Data, in.key)
		}
		configMap, err := k.client.CoreV1().ConfigMaps(pod.Namespace).Get(ctx, in.name, metav1.GetOptions{})
		return err != nil || !hasKey(configMap.Data, in.key)
	})
}

func hasKey[T any](data map[string]T, key string) bool {
	_, found := data[key]
	return found || key == ""
}

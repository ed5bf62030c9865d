package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/waybill-dev/waybill/bundle"
)

// UndeclaredSecrets returns the Secrets that the steps' pods need, but that the release does not contain, generate or declare.
func UndeclaredSecrets(b *bundle.Bundle, steps []*Step) []bundle.Secret {
	needed, supplied := map[bundle.SecretName]*bundle.Secret{}, map[bundle.SecretName]bool{}
	for _, s := range b.Secrets {
		supplied[bundle.SecretName{Namespace: s.Namespace, Name: s.Name}] = true
	}
	for _, g := range b.Generated {
		for _, s := range g.Secrets {
			supplied[s.SecretName] = true
		}
	}
	for _, step := range steps {
		for _, o := range step.All() {
			pod := cmp.Or(AnyPodOf(o), &corev1.PodSpec{})
			for _, name := range append(madeByHook(o, pod), secretMadeBy(o)) {
				supplied[bundle.SecretName{Namespace: o.GetNamespace(), Name: name}] = true
			}
			for name, keys := range secretsOf(pod) {
				full := bundle.SecretName{Namespace: o.GetNamespace(), Name: name}
				if needed[full] == nil {
					needed[full] = &bundle.Secret{
						Name: name, Namespace: full.Namespace, Component: step.Name, Description: IDOf(o).String() + " reads it.",
					}
				}
				needed[full].Keys = append(needed[full].Keys, keys...)
			}
		}
	}
	var secrets []bundle.Secret
	byName := func(a, b bundle.SecretName) int { return cmp.Compare(a.String(), b.String()) }
	for _, name := range slices.SortedFunc(maps.Keys(needed), byName) {
		if s := needed[name]; !supplied[name] && name.Name != "" {
			s.Keys = append([]string{}, slices.Compact(slices.Sorted(slices.Values(s.Keys)))...)
			secrets = append(secrets, *s)
		}
	}
	return secrets
}

// secretMadeBy returns the name of the Secret that an object is, or that a controller creates from it.
func secretMadeBy(o *unstructured.Unstructured) string {
	text := func(path ...string) string {
		value, _, _ := unstructured.NestedString(o.Object, path...)
		return value
	}
	switch o.GetKind() {
	case "Secret", "SealedSecret":
		return o.GetName()
	case "Certificate":
		return text("spec", "secretName")
	case "ExternalSecret":
		return cmp.Or(text("spec", "target", "name"), o.GetName())
	}
	return ""
}

// madeByHook returns the names of the Secrets that a hook may create: every word of its command line, except the Secrets that it reads.
func madeByHook(o *unstructured.Unstructured, pod *corev1.PodSpec) []string {
	if o.GetAnnotations()[hookAnnotation] == "" {
		return nil
	}
	var words []string
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		line := strings.Join(slices.Concat(container.Command, container.Args), " ")
		words = append(words, strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\n=\"'", r) })...)
	}
	reads := secretsOf(pod)
	return slices.DeleteFunc(words, func(word string) bool {
		_, isRead := reads[word]
		return isRead
	})
}

// secretsOf returns the Secrets that a pod requires, each with the keys that the pod names.
func secretsOf(pod *corev1.PodSpec) map[string][]string {
	secrets := map[string][]string{}
	add := func(kind, name string, optional *bool, items ...corev1.KeyToPath) {
		if kind != "Secret" || (optional != nil && *optional) {
			return
		}
		keys := secrets[name]
		for _, item := range items {
			keys = append(keys, item.Key)
		}
		secrets[name] = keys
	}
	visitSources(pod, add)
	for _, pull := range pod.ImagePullSecrets {
		add("Secret", pull.Name, nil)
	}
	for _, volume := range pod.Volumes {
		if volume.CSI != nil && volume.CSI.NodePublishSecretRef != nil {
			add("Secret", volume.CSI.NodePublishSecretRef.Name, nil)
		}
	}
	return secrets
}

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

// AllObjects returns all of a component's objects, including hooks. Unlike Steps, it accepts a bundle whose images are not pinned.
func AllObjects(b *bundle.Bundle, c bundle.Component) ([]*unstructured.Unstructured, error) {
	return readObjects(b, c, []func(string) string{bundle.ObjectsFileName, bundle.HooksFileName})
}

// UndeclaredSecrets returns the Secrets that the steps' pods need, but that the release does not contain, generate or declare.
func UndeclaredSecrets(b *bundle.Bundle, steps []*Step) []bundle.Secret {
	needed, supplied := map[bundle.SecretName]*bundle.Secret{}, map[bundle.SecretName]bool{}
	for _, name := range knownSecrets(b) {
		supplied[name] = true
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

func knownSecrets(b *bundle.Bundle) []bundle.SecretName {
	var names []bundle.SecretName
	for _, s := range b.Secrets {
		names = append(names, bundle.SecretName{Namespace: s.Namespace, Name: s.Name})
	}
	for _, g := range b.Generated {
		for _, s := range g.Secrets {
			names = append(names, s.SecretName)
		}
	}
	return names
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
	add := func(name string, optional *bool, items ...corev1.KeyToPath) {
		if optional != nil && *optional {
			return
		}
		keys := secrets[name]
		for _, item := range items {
			keys = append(keys, item.Key)
		}
		secrets[name] = keys
	}
	for _, pull := range pod.ImagePullSecrets {
		add(pull.Name, nil)
	}
	for _, volume := range pod.Volumes {
		if s := volume.Secret; s != nil {
			add(s.SecretName, s.Optional, s.Items...)
		}
		if volume.CSI != nil && volume.CSI.NodePublishSecretRef != nil {
			add(volume.CSI.NodePublishSecretRef.Name, nil)
		}
		for _, source := range cmp.Or(volume.Projected, &corev1.ProjectedVolumeSource{}).Sources {
			if s := source.Secret; s != nil {
				add(s.Name, s.Optional, s.Items...)
			}
		}
	}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, from := range container.EnvFrom {
			if s := from.SecretRef; s != nil {
				add(s.Name, s.Optional)
			}
		}
		for _, variable := range container.Env {
			if s := cmp.Or(variable.ValueFrom, &corev1.EnvVarSource{}).SecretKeyRef; s != nil {
				add(s.Name, s.Optional, corev1.KeyToPath{Key: s.Key})
			}
		}
	}
	return secrets
}

package cluster

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/cluster/internal/plan"
	"github.com/waybill-dev/waybill/event"
	"github.com/waybill-dev/waybill/problem"
)

// RequiredSecrets returns the Secrets that a cluster's operator must supply: first those that components declare, and then any others
// that a pod needs and the release does not contain.
func RequiredSecrets(b *bundle.Bundle) ([]bundle.Secret, error) {
	var steps []*plan.Step
	for _, c := range b.Components {
		objects, err := plan.ReadObjects(b, c)
		if err != nil {
			return nil, err
		}
		steps = append(steps, &plan.Step{Name: c.Name, Objects: objects})
	}
	return append(slices.Clip(b.Secrets), plan.UndeclaredSecrets(b, steps)...), nil
}

// AdaptSecrets changes a release's generated Secrets as Apply does before it writes them. It rewrites their image references to
// imagePrefix, unless that is empty, and keeps every value that the site's existing Secrets have. It sends a warning to observe
// for each Secret in which a kept value differs from the release.
func AdaptSecrets(b *bundle.Bundle, generated, existing []corev1.Secret, imagePrefix string, observe event.Observer) error {
	site, err := plan.NewSite(b, imagePrefix, nil)
	if err != nil {
		return err
	}
	for i := range generated {
		site.AdaptSecret(&generated[i])
	}
	for _, g := range b.Generated {
		for _, described := range g.Secrets {
			keepValues(findSecret(generated, described.SecretName), findSecret(existing, described.SecretName), described, observe)
		}
	}
	return nil
}

// findSecret returns the named Secret, or an empty one.
func findSecret(secrets []corev1.Secret, name bundle.SecretName) *corev1.Secret {
	i := slices.IndexFunc(secrets, func(s corev1.Secret) bool { return secretName(s) == name })
	if i < 0 {
		return &corev1.Secret{Data: map[string][]byte{}}
	}
	return &secrets[i]
}

// keepValues copies every value of the present Secret into a generated one, and records in an annotation how each key was generated. It
// warns if the release would have generated any of those values differently.
func keepValues(secret, present *corev1.Secret, described bundle.GeneratedSecret, observe event.Observer) {
	stamp, outdated := stampOf(described, present.Annotations[fingerprintsAnnotation], present.Data)
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, fingerprintsAnnotation, stamp)
	for key, value := range present.Data {
		// A key that is not random can be compared directly, and the user may have updated it by hand.
		if wanted, ok := secret.Data[key]; ok && !slices.Contains(described.Keys, key) {
			outdated = slices.DeleteFunc(outdated, func(other string) bool { return other == key })
			if !bytes.Equal(value, wanted) {
				outdated = append(outdated, key)
			}
		}
		secret.Data[key] = value
	}
	if len(outdated) == 0 {
		return
	}
	slices.Sort(outdated)
	observe.Send(problem.Warnf("", "the Secret %s is never overwritten, and differs from the release in %s; "+
		"to generate a key again, remove it from the Secret and run this again", described.SecretName, strings.Join(outdated, ", ")))
}

// fingerprintsAnnotation is set on a generated Secret. It holds the fingerprint that each key had when it was generated, as
// KEY=FINGERPRINT,….
const fingerprintsAnnotation = "waybill.dev/generated"

// stampOf returns the new value of the Secret's fingerprintsAnnotation, given its current value and the keys that the Secret already has.
// It also returns those existing keys that this release would generate differently.
func stampOf(s bundle.GeneratedSecret, annotation string, present map[string][]byte) (stamp string, outdated []string) {
	made := map[string]string{}
	for entry := range strings.SplitSeq(annotation, ",") {
		key, fingerprint, _ := strings.Cut(entry, "=")
		made[key] = fingerprint
	}
	var entries []string
	for _, key := range slices.Sorted(maps.Keys(s.Fingerprints)) {
		fingerprint := s.Fingerprints[key]
		if _, exists := present[key]; exists && made[key] != "" && made[key] != fingerprint {
			fingerprint, outdated = made[key], append(outdated, key)
		}
		entries = append(entries, key+"="+fingerprint)
	}
	return strings.Join(entries, ","), outdated
}

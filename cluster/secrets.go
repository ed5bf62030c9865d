package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/cluster/internal/plan"
	"github.com/waybill-dev/waybill/event"
	"github.com/waybill-dev/waybill/problem"
)

// A generatedSecret is a Secret that a chart generates, or the Secret that records the random values behind those.
type generatedSecret struct {
	corev1.Secret
	component string
	// described is nil for a record.
	described *bundle.GeneratedSecret
	// isRevised is set if the apply changes a secret fact in it.
	isRevised bool
}

func secretName(s corev1.Secret) bundle.SecretName {
	return bundle.SecretName{Namespace: s.Namespace, Name: s.Name}
}

func secretID(name bundle.SecretName) plan.ID {
	return plan.ID{Kind: "Secret", Namespace: name.Namespace, Name: name.Name}
}

// generateSecrets computes the generated Secrets from those that the cluster has, and puts the matching certificates into the release's
// manifests. It writes nothing to the cluster.
func (a *applier) generateSecrets(ctx context.Context) error {
	if len(a.bundle.Generated) == 0 {
		return nil
	}
	if a.GenerateSecrets == nil {
		return errors.New("the release's charts generate Secrets, but ApplyOptions.GenerateSecrets is not set")
	}
	secrets, err := a.GenerateSecrets(ctx, a.bundle, a.secretFacts.existing, a.secretFacts.values)
	if err != nil {
		return err
	}
	for _, g := range a.bundle.Generated {
		for _, s := range secrets {
			i := slices.IndexFunc(g.Secrets, func(d bundle.GeneratedSecret) bool { return d.SecretName == secretName(s) })
			if i >= 0 {
				a.generated = append(a.generated, generatedSecret{Secret: s, component: g.Component, described: &g.Secrets[i]})
			} else if secretName(s) == g.Record {
				a.generated = append(a.generated, generatedSecret{Secret: s, component: g.Component})
			}
		}
	}
	certificates, err := plan.NewCertificates(a.bundle, secrets)
	if err != nil {
		return err
	}
	for _, o := range plan.All(a.steps) {
		certificates.Fill(o)
	}
	return nil
}

// readGenerated returns the generated Secrets that the cluster has. If no record holds a certificate, as after an install by Helm, it is
// read from the live object and returned as part of the record.
func (a *applier) readGenerated(ctx context.Context) ([]corev1.Secret, error) {
	var existing []corev1.Secret
	read := func(name bundle.SecretName) (corev1.Secret, error) {
		s := corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}, Data: map[string][]byte{}}
		if err := a.client.Get(ctx, client.ObjectKeyFromObject(&s), &s); client.IgnoreNotFound(err) != nil {
			return s, fmt.Errorf("reading the Secret %s: %w", name, err)
		}
		return s, nil
	}
	for _, g := range a.bundle.Generated {
		for _, described := range g.Secrets {
			s, err := read(described.SecretName)
			if err != nil {
				return nil, err
			}
			existing = append(existing, s)
		}
		record, err := read(g.Record)
		if err != nil {
			return nil, err
		}
		record.StringData = map[string]string{}
		for _, c := range g.Certificates {
			if record.Data[c.Key] != nil {
				continue
			}
			record.StringData[c.Key], err = plan.ReadCertificate(ctx, a.client, c)
			if err != nil {
				return nil, fmt.Errorf("reading %s: %w", c, err)
			}
		}
		existing = append(existing, record)
	}
	return existing, nil
}

// checkImmutableSecrets refuses a change to an immutable Secret. The API server would too, but only after other Secrets have changed.
func (a *applier) checkImmutableSecrets(context.Context) error {
	for _, s := range a.generated {
		stored, wanted := findSecret(a.secretFacts.existing, secretName(s.Secret)), s.DeepCopy()
		if s.described == nil || stored.Immutable == nil || !*stored.Immutable {
			continue
		}
		a.secretFacts.merge(wanted, stored, *s.described, nil)
		if !maps.EqualFunc(wanted.Data, stored.Data, bytes.Equal) {
			return problem.Refusedf("%s: the Secret %s has to change, but is immutable; delete it, and apply again with its secret facts",
				s.component, secretName(s.Secret))
		}
	}
	return nil
}

// writeSecrets creates the generated Secrets that are missing. Each record is written before its Secrets, so that a crash loses no key.
// For the same reason, a Secret that loses a key comes last: its fact may be moving to another.
func (a *applier) writeSecrets(ctx context.Context) error {
	var first, last []generatedSecret
	for _, s := range a.generated {
		if s.described != nil && len(droppedKeys(findSecret(a.secretFacts.existing, secretName(s.Secret)), *s.described)) > 0 {
			last = append(last, s)
		} else {
			first = append(first, s)
		}
	}
	for _, s := range slices.Concat(first, last) {
		action, err := retryValue(ctx, a, func(ctx context.Context) (string, error) { return a.writeSecret(ctx, s) })
		if err != nil {
			return fmt.Errorf("%s: writing the Secret %s: %w", s.component, secretName(s.Secret), err)
		}
		a.emit(Change{Component: s.component, Object: secretID(secretName(s.Secret)).String(), Action: action})
	}
	return nil
}

// writeSecret adds the keys that a Secret lacks, and changes only the values that follow facts. A record, however, is replaced.
func (a *applier) writeSecret(ctx context.Context, s generatedSecret) (string, error) {
	var stored corev1.Secret
	err := a.client.Get(ctx, client.ObjectKeyFromObject(&s.Secret), &stored)
	if client.IgnoreNotFound(err) != nil {
		return "", err
	}
	if stored.DeletionTimestamp != nil {
		return "", errors.New("it is being deleted; apply again once it is gone")
	}
	action, wanted := actionCreated, s.DeepCopy()
	if s.described != nil {
		for _, key := range s.described.Keys {
			if value, exists := stored.Data[key]; exists && !bytes.Equal(value, wanted.Data[key]) {
				return "", problem.Refusedf("someone else has set its key %s meanwhile; apply again", key)
			}
		}
		a.secretFacts.merge(wanted, &stored, *s.described, a.emit)
	}
	if err == nil {
		if !s.update(&stored, wanted) {
			return actionUnchanged, nil
		}
		action = actionConfigured
	}
	switch {
	case a.DryRun:
		return action, nil
	case action == actionCreated:
		return action, a.client.Create(ctx, wanted)
	}
	return action, a.client.Update(ctx, &stored)
}

// update gives a stored Secret the wanted data, and reports whether it has changed. One that facts reach also gets the wanted metadata.
func (s generatedSecret) update(stored, wanted *corev1.Secret) bool {
	changed := !maps.EqualFunc(wanted.Data, stored.Data, bytes.Equal)
	stored.Data = wanted.Data
	if s.described != nil && (len(s.described.Facts) > 0 || stored.Annotations[factKeysAnnotation] != "") {
		before := stored.ObjectMeta
		stored.Labels = labels.Merge(stored.Labels, wanted.Labels)
		stored.Annotations = labels.Merge(stored.Annotations, wanted.Annotations)
		return changed || !maps.Equal(before.Labels, stored.Labels) || !maps.Equal(before.Annotations, stored.Annotations)
	}
	if stamp := wanted.Annotations[fingerprintsAnnotation]; stamp != "" {
		metav1.SetMetaDataAnnotation(&stored.ObjectMeta, fingerprintsAnnotation, stamp)
	}
	return changed
}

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

// A SecretGenerator returns the Secrets of a release that are made at the site, given those that exist and the site's facts.
// builder.GenerateSecrets is one.
type SecretGenerator func(context.Context, *bundle.Bundle, []corev1.Secret, map[string]string) ([]corev1.Secret, error)

// SecretsOptions configures Secrets. Generate is required.
type SecretsOptions struct {
	// Site needs only the facts that reach a Secret. Its ImagePullSecrets have no effect.
	Site
	// Existing holds the site's Secrets. Their generated values are kept, and so are the secret facts that Site does not give.
	Existing []corev1.Secret
	Generate SecretGenerator
	// Observe receives warnings and notes.
	Observe event.Observer
}

// Secrets returns the Secrets of a release that are made at the site, as Apply would write them.
func Secrets(ctx context.Context, b *bundle.Bundle, options SecretsOptions) ([]corev1.Secret, error) {
	site, err := plan.NewSite(b, options.withFile().ImagePrefix, nil)
	if err != nil {
		return nil, err
	}
	given := options.readFacts(b, true)
	facts, problems := given.forSecrets(options.Existing)
	needs := func(fact bundle.Fact) bool { return !fact.Secret && reachesSecret(b, fact.Name) }
	if err := report(slices.Concat(given.check(needs), given.undeclaredForPods(), problems), options.Observe); err != nil {
		return nil, err
	}
	secrets, err := options.Generate(ctx, b, options.Existing, facts.values)
	if err != nil {
		return nil, err
	}
	for i := range secrets {
		site.AdaptSecret(&secrets[i])
	}
	for _, described := range generatedSecrets(b) {
		name := described.SecretName
		facts.merge(findSecret(secrets, name), findSecret(options.Existing, name), described, options.Observe)
	}
	return secrets, nil
}

// reachesSecret reports whether a fact is in the data or the metadata of a Secret that is made at the site.
func reachesSecret(b *bundle.Bundle, name string) bool {
	for _, described := range generatedSecrets(b) {
		names := slices.Concat(slices.Collect(maps.Values(described.Facts))...)
		for _, slot := range b.Slots {
			if slot.Kind == "Secret" && slot.Namespace == described.Namespace && slot.Name == described.Name {
				names = append(names, slot.Facts...)
			}
		}
		if slices.Contains(names, name) {
			return true
		}
	}
	return false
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
	made := parsePairs(annotation)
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

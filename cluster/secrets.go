package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/cluster/internal/plan"
	"github.com/waybill-dev/waybill/problem"
)

// A generatedSecret is a Secret that a chart generates, or the Secret that records the random values behind those.
type generatedSecret struct {
	corev1.Secret
	component string
	// described is nil for a record.
	described *bundle.GeneratedSecret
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
	existing, err := retryValue(ctx, a, a.readGenerated)
	if err != nil {
		return err
	}
	secrets, err := a.GenerateSecrets(ctx, a.bundle, existing)
	if err != nil {
		return err
	}
	for _, g := range a.bundle.Generated {
		for _, s := range secrets {
			i := slices.IndexFunc(g.Secrets, func(d bundle.GeneratedSecret) bool { return d.SecretName == secretName(s) })
			if i >= 0 {
				a.generated = append(a.generated, generatedSecret{s, g.Component, &g.Secrets[i]})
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

// writeSecrets creates the generated Secrets that are missing. Each record is written before its Secrets, so that a crash loses no key.
func (a *applier) writeSecrets(ctx context.Context) error {
	for _, s := range a.generated {
		action, err := retryValue(ctx, a, func(ctx context.Context) (string, error) { return a.writeSecret(ctx, s) })
		if err != nil {
			return fmt.Errorf("%s: writing the Secret %s: %w", s.component, secretName(s.Secret), err)
		}
		a.emit(Change{Component: s.component, Object: secretID(secretName(s.Secret)).String(), Action: action})
	}
	return nil
}

// writeSecret adds the keys that a Secret lacks, and never changes an existing value. A record, however, is replaced.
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
		keepValues(wanted, &stored, *s.described, a.emit)
	}
	if err == nil {
		if maps.EqualFunc(wanted.Data, stored.Data, bytes.Equal) {
			return actionUnchanged, nil
		}
		if stamp := wanted.Annotations[fingerprintsAnnotation]; stamp != "" {
			metav1.SetMetaDataAnnotation(&stored.ObjectMeta, fingerprintsAnnotation, stamp)
		}
		action, stored.Data = actionConfigured, wanted.Data
	}
	switch {
	case a.DryRun:
		return action, nil
	case action == actionCreated:
		return action, a.client.Create(ctx, wanted)
	}
	return action, a.client.Update(ctx, &stored)
}

package cluster

import (
	"bytes"
	"crypto/rand"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// revisionsAnnotation is set on a Secret once an apply has changed a secret fact in it. It holds NAME=REVISION,…, where the revision is
// a random word. A pod's checksum takes that in place of the fact, since a checksum of the fact would let others guess it. The word is
// stored together with the new value, so an apply that was interrupted still restarts the pods when it runs again.
const revisionsAnnotation = "waybill.dev/revisions"

// reviseSecrets gives a new revision to each secret fact that the apply changes, and returns the revisions of all. A release's first
// apply has no pods to restart unless it replaces a value, so its checksums are those that GitOps and Helm would write.
func (a *applier) reviseSecrets(isFirst bool) map[string]string {
	all := map[string]string{}
	for i, s := range a.generated {
		if s.described == nil {
			continue
		}
		stored, wanted := findSecret(a.secretFacts.existing, secretName(s.Secret)), s.DeepCopy()
		a.secretFacts.merge(wanted, stored, *s.described, nil)
		revisions := parsePairs(stored.Annotations[revisionsAnnotation])
		for key, names := range s.described.Facts {
			before, exists := stored.Data[key]
			if bytes.Equal(before, wanted.Data[key]) || (!exists && isFirst) {
				continue
			}
			for _, name := range names {
				if a.secretFacts.changed[name] {
					revisions[name], a.generated[i].isRevised = rand.Text(), true
				}
			}
		}
		if a.generated[i].isRevised {
			metav1.SetMetaDataAnnotation(&a.generated[i].ObjectMeta, revisionsAnnotation, formatPairs(revisions))
		}
		for name, revision := range revisions {
			all[name] += revision
		}
	}
	return all
}

// revises reports whether the apply changes a secret fact in one of a component's Secrets.
func (a *applier) revises(component string) bool {
	return slices.ContainsFunc(a.generated, func(s generatedSecret) bool { return s.component == component && s.isRevised })
}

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

// secretFactsAnnotation is set on a Secret that secret facts reach. It lists those that were given, as NAME=KEY,…, where KEY is the key
// that holds just that fact, if there is one. A later run reads the fact back from there, so it is stored nowhere else.
const secretFactsAnnotation = "waybill.dev/secret-facts"

// factKeysAnnotation lists the keys of a Secret that follow facts, with commas between them. Such a key goes when a release drops it,
// or it would keep an old password for ever. Any other key stays, since nobody may be able to give its value again.
const factKeysAnnotation = "waybill.dev/fact-keys"

// secretFacts decides what the site's facts do to the Secrets that are made at the site.
type secretFacts struct {
	// values holds every fact that the Secrets can be made from, including the secret ones that were read back.
	values map[string]string
	// unknown marks the secret facts that have no value here. The keys that they reach stay as they are.
	unknown map[string]bool
	// changed marks the secret facts that were given, and that the Secrets are not known to have already.
	changed map[string]bool

	given    *factSet
	existing []corev1.Secret
}

// forSecrets completes the facts from the site's existing Secrets. It reports each secret fact that is needed and cannot be had.
func (f *factSet) forSecrets(existing []corev1.Secret) (*secretFacts, problem.List) {
	s := &secretFacts{values: maps.Clone(f.values), unknown: map[string]bool{}, changed: map[string]bool{}, given: f, existing: existing}
	secret := slices.DeleteFunc(slices.Clone(f.bundle.SiteFacts), isPublic)
	for _, fact := range secret {
		stored, wasGiven := s.readBack(fact)
		switch value, isGiven := f.values[fact.Name]; {
		case isGiven:
			s.changed[fact.Name] = stored == nil || value != string(stored)
		case stored != nil:
			s.values[fact.Name] = string(stored)
		default:
			s.unknown[fact.Name] = wasGiven || fact.Required() || f.unread[fact.Name] != nil
		}
	}
	var problems problem.List
	for _, fact := range secret {
		if reason, needed := s.needs(fact.Name); needed && !f.rejected[fact.Name] {
			problems.Add(f.missing(fact, reason)...)
			continue
		}
		for _, p := range f.unread[fact.Name] {
			problems.Add(problem.Warnf(p.Origin, "%s, so its Secrets keep the value that they have", p.Message))
		}
	}
	return s, problems
}

func generatedSecrets(b *bundle.Bundle) (secrets []bundle.GeneratedSecret) {
	for _, g := range b.Generated {
		secrets = append(secrets, g.Secrets...)
	}
	return secrets
}

// readBack returns a secret fact's value, if the existing Secrets hold it alone under a key and agree about it. wasGiven is false if
// they are known to have only its default.
func (s *secretFacts) readBack(fact bundle.Fact) (value []byte, wasGiven bool) {
	var values [][]byte
	for _, described := range generatedSecrets(s.given.bundle) {
		present := findSecret(s.existing, described.SecretName)
		annotation, isOurs := present.Annotations[secretFactsAnnotation]
		key, listed := parsePairs(annotation)[fact.Name]
		if stored, ok := present.Data[key]; ok {
			values = append(values, stored)
		}
		wasGiven = wasGiven || listed
		for key := range present.Data {
			wasGiven = wasGiven || (!isOurs && slices.Contains(described.Facts[key], fact.Name))
		}
	}
	values = slices.CompactFunc(values, bytes.Equal)
	if len(values) != 1 || fact.Check(string(values[0])) != nil {
		return nil, wasGiven
	}
	return values[0], wasGiven
}

// needs reports whether an unknown fact reaches a key that has to be written.
func (s *secretFacts) needs(name string) (reason string, needed bool) {
	if !s.unknown[name] {
		return "", false
	}
	for _, described := range generatedSecrets(s.given.bundle) {
		present := findSecret(s.existing, described.SecretName)
		_, outdated := stampOf(s.withFingerprints(described), present.Annotations[fingerprintsAnnotation], present.Data)
		for _, key := range slices.Sorted(maps.Keys(described.Facts)) {
			_, exists := present.Data[key]
			switch facts := described.Facts[key]; {
			case !slices.Contains(facts, name):
			case !exists:
				return "", true
			case slices.Contains(described.Keys, key):
			case slices.Contains(outdated, key) || anyMarked(s.changed, facts):
				return ", and the key " + key + " of the Secret " + described.String() + " cannot change without it", true
			}
		}
	}
	return "", false
}

func anyMarked(marks map[string]bool, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return marks[name] })
}

// withFingerprints returns the description with fingerprints that also change with the facts that are not secret.
func (s *secretFacts) withFingerprints(described bundle.GeneratedSecret) bundle.GeneratedSecret {
	described.Fingerprints = maps.Clone(described.Fingerprints)
	for key, fingerprint := range described.Fingerprints {
		if hash := plan.HashFacts(s.given.bundle, described.Facts[key], s.values); hash != "" {
			described.Fingerprints[key] = fingerprint + "." + hash
		}
	}
	return described
}

// follows reports whether a key is written again whenever it differs. A random value never is, and neither is the rest of its Secret,
// except for the keys that facts reach.
func (s *secretFacts) follows(described bundle.GeneratedSecret, key string) bool {
	facts, onlyHoldsFacts := described.Facts[key], len(described.Keys) == 0 && len(described.Facts) > 0
	return (len(facts) > 0 || onlyHoldsFacts) && !slices.Contains(described.Keys, key) && !anyMarked(s.unknown, facts)
}

// merge turns a Secret that was just generated into the one that the site should have, given the one that it has.
func (s *secretFacts) merge(secret, present *corev1.Secret, described bundle.GeneratedSecret, observe event.Observer) {
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	maps.DeleteFunc(secret.Data, func(key string, _ []byte) bool { return anyMarked(s.unknown, described.Facts[key]) })
	kept := present.DeepCopy()
	for _, key := range droppedKeys(present, described) {
		delete(kept.Data, key)
		observe.Send(problem.Notef("", "the Secret %s loses the key %s, which the release no longer has", described.SecretName, key))
	}
	var replaced []string
	for _, key := range slices.Sorted(maps.Keys(present.Data)) {
		if value, ok := secret.Data[key]; ok && s.follows(described, key) {
			delete(kept.Data, key)
			if !bytes.Equal(value, present.Data[key]) {
				replaced = append(replaced, key)
			}
		} else if slices.Contains(described.Keys, key) && anyMarked(s.changed, described.Facts[key]) {
			observe.Send(problem.Warnf("", "the key %s of the Secret %s is generated only once, so it does not follow its facts; "+
				"if they have changed, remove the key and run this again", key, described.SecretName))
		}
	}
	if replaced != nil {
		observe.Send(problem.Notef("", "the Secret %s changes in %s; restart the pods that read it only when they start, "+
			"unless an apply does so through their checksums",
			described.SecretName, strings.Join(replaced, ", ")))
	}
	keepValues(secret, kept, s.withFingerprints(described), observe)
	s.annotate(secret, present, described)
	isGenerated := func(key string) bool { return slices.Contains(described.Keys, key) }
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(described.Facts)), isGenerated)
	if len(keys) > 0 || present.Annotations[factKeysAnnotation] != "" {
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, factKeysAnnotation, strings.Join(keys, ","))
	}
}

// droppedKeys returns the keys of a Secret that followed facts in an earlier release, and that this one does not have.
func droppedKeys(present *corev1.Secret, described bundle.GeneratedSecret) []string {
	return slices.DeleteFunc(strings.Split(present.Annotations[factKeysAnnotation], ","), func(key string) bool {
		_, exists := present.Data[key]
		return !exists || described.Fingerprints[key] != ""
	})
}

// annotate sets a Secret's secretFactsAnnotation.
func (s *secretFacts) annotate(secret, present *corev1.Secret, described bundle.GeneratedSecret) {
	earlier, holders, isReached := parsePairs(present.Annotations[secretFactsAnnotation]), map[string]string{}, false
	for _, key := range slices.Sorted(maps.Keys(described.Facts)) {
		for _, name := range described.Facts[key] {
			fact, _ := s.given.bundle.SiteFact(name)
			value, isKnown := s.values[name]
			isReached = isReached || fact.Secret
			switch {
			case s.unknown[name]:
				holders[name] = earlier[name]
			case !fact.Secret || !isKnown:
			case string(secret.Data[key]) == value:
				holders[name] = key
			case holders[name] == "":
				holders[name] = "" // it is listed even if no key holds it alone
			}
		}
	}
	if isReached {
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, secretFactsAnnotation, formatPairs(holders))
	}
}

// parsePairs reads an annotation of the form A=B,C=D.
func parsePairs(annotation string) map[string]string {
	pairs := map[string]string{}
	for entry := range strings.SplitSeq(annotation, ",") {
		if name, value, _ := strings.Cut(entry, "="); name != "" {
			pairs[name] = value
		}
	}
	return pairs
}

// formatPairs is the reverse of parsePairs.
func formatPairs(pairs map[string]string) string {
	var entries []string
	for _, name := range slices.Sorted(maps.Keys(pairs)) {
		entries = append(entries, name+"="+pairs[name])
	}
	return strings.Join(entries, ",")
}

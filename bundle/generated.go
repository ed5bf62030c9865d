package bundle

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// Generated describes what a component's chart generates: passwords, keys and certificates.
// They are made at the site, once, from the files under generated/COMPONENT/.
type Generated struct {
	Component string            `json:"component"`
	Secrets   []GeneratedSecret `json:"secrets"`
	// Certificates are left out of their objects under manifests/.
	Certificates []GeneratedCertificate `json:"certificates,omitempty"`
	// Record is the Secret that holds the Certificates' values, and what else cannot
	// be read back from the Secrets. A site has it only if there is such a thing.
	Record SecretName `json:"record"`
}

// A SecretName names a Secret.
type SecretName struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (n SecretName) String() string { return n.Namespace + "/" + n.Name }

// A GeneratedSecret is a Secret that is made at the site.
type GeneratedSecret struct {
	SecretName
	// Keys are those whose values are generated.
	Keys []string `json:"keys"`
	// Fingerprints has an entry for every key. It changes with the key's value or, for a
	// generated one, with how that is made: the names in a certificate, or the URL around a password.
	Fingerprints map[string]string `json:"fingerprints"`
}

// FingerprintsAnnotation holds, on a generated Secret, the fingerprint under which each key was made, as KEY=FINGERPRINT,….
const FingerprintsAnnotation = "waybill.dev/generated"

// Stamp returns the FingerprintsAnnotation for the Secret, given its present one and the keys that it has already.
// It also returns those of these keys that this release would make differently.
func (s GeneratedSecret) Stamp(annotation string, present map[string][]byte) (stamp string, outdated []string) {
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

// A GeneratedCertificate is a field, such as a webhook's caBundle, that must agree with a generated Secret.
type GeneratedCertificate struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
	// Path holds keys and list indexes, and ends in a key.
	Path []string `json:"path"`
	// Key is where the record holds the field's text.
	Key string `json:"key"`
}

func (c GeneratedCertificate) String() string {
	return strings.Join(c.Path, ".") + " of " + path.Join(c.Kind, c.Namespace, c.Name)
}

func checkGenerated(g Generated) error {
	if !namePattern.MatchString(g.Component) || len(g.Secrets) == 0 {
		return fmt.Errorf("%q is not a component that generates Secrets", g.Component)
	}
	for _, c := range g.Certificates {
		if len(c.Path) == 0 {
			return fmt.Errorf("component %s: a generated certificate has no path", g.Component)
		}
	}
	return nil
}

package bundle

import (
	"fmt"
	"path"
	"strings"
)

// Generated describes the passwords, keys and certificates that a component's chart generates. They are not in the bundle: they are
// generated once at the site, from the files under generated/COMPONENT/.
type Generated struct {
	Component string            `json:"component"`
	Secrets   []GeneratedSecret `json:"secrets"`
	// Certificates lists the fields that are left out of the objects under manifests/, and filled in at the site.
	Certificates []GeneratedCertificate `json:"certificates,omitempty"`
	// Record is the Secret that stores the values of the Certificates, and any other generated value that cannot be read back from the
	// Secrets. It exists at a site only if there are such values.
	Record SecretName `json:"record"`
}

// A SecretName names a Secret.
type SecretName struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (n SecretName) String() string { return n.Namespace + "/" + n.Name }

// A GeneratedSecret is a Secret that is generated at the site.
type GeneratedSecret struct {
	SecretName
	// Keys are those whose values are generated.
	Keys []string `json:"keys"`
	// Fingerprints has an entry for every key. The entry changes with the key's value or, for a generated key, with how the value is
	// generated, such as the names in a certificate or the URL around a password.
	Fingerprints map[string]string `json:"fingerprints"`
}

// A GeneratedCertificate is a field, such as a webhook's caBundle, that must agree with a generated Secret.
type GeneratedCertificate struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
	// Path holds keys and list indexes, and ends in a key.
	Path []string `json:"path"`
	// Key is the key of the Record Secret that holds the field's value.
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

// Package gitops writes the objects through which Flux or Argo CD sync a release.
package gitops

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/cluster/internal/plan"
)

// A Sync is a release, and how one cluster gets it.
type Sync struct {
	Bundle *bundle.Bundle
	Steps  []*plan.Step
	Site   *plan.Site
	Facts  plan.Facts
	// Certificates are those that the site has generated.
	Certificates plan.Certificates
	// Rollout is the nodes' desired state, or nil.
	Rollout *unstructured.Unstructured

	// Namespace is that of the controller's objects.
	Namespace string
	// BundleURL and ChartURL are repositories, written oci://HOST/PATH.
	BundleURL, ChartURL  string
	Insecure             bool
	PullSecret, CASecret string
	// Keys holds public keys as PEM. Issuer and Subject are patterns for a keyless signer.
	Keys            []string
	Issuer, Subject string
	// Project is Argo CD's.
	Project string
}

type object struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Metadata   metadata          `json:"metadata"`
	Spec       any               `json:"spec,omitempty"`
	Data       map[string]string `json:"data,omitempty"`
	StringData map[string]string `json:"stringData,omitempty"`
}

type metadata struct {
	Name        string            `json:"name"`
	Namespace   string            `json:"namespace,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Finalizers  []string          `json:"finalizers,omitempty"`
}

// A stream is YAML documents. It keeps its first error.
type stream struct {
	text []byte
	err  error
}

func (s *Sync) newStream() *stream {
	text := fmt.Appendf(nil, "# %s %s, written by `waybill gitops`. Run it again for the next release.\n", s.Bundle.Name, s.Bundle.Version)
	if len(s.Bundle.Generated) > 0 {
		text = append(text, "# These Secrets must exist first. `waybill secrets` makes them.\n"...)
	}
	for _, g := range s.Bundle.Generated {
		for _, secret := range g.Secrets {
			text = fmt.Appendf(text, "#   %q\n", secret.SecretName)
		}
	}
	return &stream{text: text}
}

func (s *stream) add(o any) { s.text = append(append(s.text, "---\n"...), s.yaml(o)...) }

func (s *stream) yaml(value any) string {
	text, err := yaml.Marshal(value)
	s.err = cmp.Or(s.err, err)
	return string(text)
}

func (s *Sync) factsIn(namespace string) object {
	return object{APIVersion: "v1", Kind: "ConfigMap", Metadata: metadata{Name: bundle.FactsConfigMap, Namespace: namespace}, Data: s.Facts[namespace]}
}

// name returns the name of a step's object, which both controllers also use as a label's value.
func (s *Sync) name(step *plan.Step) string {
	const limit = 63
	name := s.Bundle.Name + "-" + step.Name
	if len(name) <= limit {
		return name
	}
	suffix := fmt.Sprintf("-%x", sha256.Sum256([]byte(name)))[:9]
	return strings.TrimRight(name[:limit-len(suffix)], "-") + suffix
}

func annotate(o *unstructured.Unstructured, added map[string]string) {
	annotations := o.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	maps.Copy(annotations, added)
	o.SetAnnotations(annotations)
}

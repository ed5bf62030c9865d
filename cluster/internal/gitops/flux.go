package gitops

import (
	"fmt"

	"github.com/waybill-dev/waybill/cluster/internal/plan"
)

const (
	fluxInterval = "10m"
	// Day 0 has many steps that fail once and work a moment later.
	fluxRetryInterval = "30s"
	fluxTimeout       = "10m"

	fluxPrune = "kustomize.toolkit.fluxcd.io/prune"
)

type reference struct {
	Kind string `json:"kind,omitempty"`
	Name string `json:"name"`
}

func optional(name string) *reference {
	if name == "" {
		return nil
	}
	return &reference{Name: name}
}

type repositorySpec struct {
	Interval string `json:"interval"`
	URL      string `json:"url"`
	Ref      struct {
		Digest string `json:"digest"`
	} `json:"ref"`
	LayerSelector *layerSelector `json:"layerSelector,omitempty"`
	Insecure      bool           `json:"insecure,omitempty"`
	SecretRef     *reference     `json:"secretRef,omitempty"`
	CertSecretRef *reference     `json:"certSecretRef,omitempty"`
	Verify        *verification  `json:"verify,omitempty"`
}

type layerSelector struct {
	MediaType string `json:"mediaType"`
	Operation string `json:"operation"`
}

type verification struct {
	Provider          string     `json:"provider"`
	SecretRef         *reference `json:"secretRef,omitempty"`
	MatchOIDCIdentity []identity `json:"matchOIDCIdentity,omitempty"`
}

type identity struct {
	Issuer  string `json:"issuer"`
	Subject string `json:"subject"`
}

type kustomizationSpec struct {
	Interval      string      `json:"interval"`
	RetryInterval string      `json:"retryInterval"`
	Timeout       string      `json:"timeout"`
	SourceRef     reference   `json:"sourceRef"`
	Path          string      `json:"path"`
	DependsOn     []reference `json:"dependsOn,omitempty"`
	Prune         bool        `json:"prune"`
	Wait          bool        `json:"wait"`
	Images        []image     `json:"images,omitempty"`
	Patches       []patch     `json:"patches"`
}

type image struct {
	Name    string `json:"name"`
	NewName string `json:"newName"`
}

// Flux returns an OCIRepository, and a Kustomization for each step.
func (s *Sync) Flux() ([]byte, error) {
	out := s.newStream()
	s.addFluxFacts(out)
	source := s.addRepository(out, s.BundleURL, s.Bundle.Digest.String(), nil)
	for _, step := range s.Steps {
		moves, patches := out.adapt(s, step)
		spec := kustomizationSpec{
			Interval: fluxInterval, RetryInterval: fluxRetryInterval, Timeout: fluxTimeout,
			SourceRef: source, Path: "./" + step.Path, Prune: true, Wait: !step.Blocked,
			Patches: append(patches, out.protect(map[string]string{fluxPrune: "disabled"})),
		}
		for _, need := range step.Needs {
			spec.DependsOn = append(spec.DependsOn, reference{Name: s.name(need)})
		}
		for _, move := range moves {
			spec.Images = append(spec.Images, image{Name: move.From, NewName: move.To})
		}
		out.add(object{
			APIVersion: "kustomize.toolkit.fluxcd.io/v1", Kind: "Kustomization",
			Metadata: metadata{Name: s.name(step), Namespace: s.Namespace}, Spec: spec,
		})
	}
	if s.Rollout != nil {
		out.add(s.Rollout)
	}
	return out.text, out.err
}

// addFluxFacts adds the facts, with any namespace that they would otherwise be
// refused for. Flux only creates that, so the release's own Namespace can replace it.
func (s *Sync) addFluxFacts(out *stream) {
	for _, name := range s.Facts.Namespaces() {
		if !plan.IsBuiltinNamespace(name) && name != s.Namespace {
			namespace := plan.NewNamespace(name)
			annotate(namespace, map[string]string{fluxPrune: "disabled", "kustomize.toolkit.fluxcd.io/ssa": "IfNotPresent"})
			out.add(namespace)
		}
		out.add(s.factsIn(name))
	}
}

func (s *Sync) addRepository(out *stream, url, digest string, layer *layerSelector) reference {
	spec := repositorySpec{
		Interval: fluxInterval, URL: url, LayerSelector: layer, Insecure: s.Insecure,
		SecretRef: optional(s.PullSecret), CertSecretRef: optional(s.CASecret),
	}
	spec.Ref.Digest = digest
	switch {
	case len(s.Keys) > 0:
		secret := object{
			APIVersion: "v1", Kind: "Secret", StringData: map[string]string{},
			Metadata: metadata{Name: s.Bundle.Name + "-cosign-keys", Namespace: s.Namespace},
		}
		for i, key := range s.Keys {
			secret.StringData[fmt.Sprintf("key-%d.pub", i+1)] = key
		}
		out.add(secret)
		spec.Verify = &verification{Provider: "cosign", SecretRef: optional(secret.Metadata.Name)}
	case s.Issuer != "":
		spec.Verify = &verification{Provider: "cosign", MatchOIDCIdentity: []identity{{s.Issuer, s.Subject}}}
	}
	source := reference{Kind: "OCIRepository", Name: s.Bundle.Name}
	out.add(object{APIVersion: "source.toolkit.fluxcd.io/v1", Kind: source.Kind, Metadata: metadata{Name: source.Name, Namespace: s.Namespace}, Spec: spec})
	return source
}

package gitops

import (
	"strconv"

	"github.com/waybill-dev/waybill/cluster/internal/plan"
)

type applicationSpec struct {
	Project string `json:"project"`
	Source  struct {
		RepoURL        string `json:"repoURL"`
		TargetRevision string `json:"targetRevision"`
		Path           string `json:"path"`
		Kustomize      struct {
			Images  []string `json:"images,omitempty"`
			Patches []patch  `json:"patches"`
		} `json:"kustomize"`
	} `json:"source"`
	Destination struct {
		Server string `json:"server"`
	} `json:"destination"`
	SyncPolicy struct {
		Automated struct {
			Prune    bool `json:"prune"`
			SelfHeal bool `json:"selfHeal"`
		} `json:"automated"`
		SyncOptions []string `json:"syncOptions"`
		Retry       struct {
			Limit int `json:"limit"`
		} `json:"retry"`
	} `json:"syncPolicy"`
}

func wave(n int) map[string]string {
	return map[string]string{"argocd.argoproj.io/sync-wave": strconv.Itoa(n)}
}

func argoKeep() map[string]string {
	return map[string]string{
		"argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
		// Without this, what is kept leaves its Application out of sync for good.
		"argocd.argoproj.io/compare-options": "IgnoreExtraneous",
	}
}

// ArgoCD returns an Application for each step, in sync waves.
func (s *Sync) ArgoCD() ([]byte, error) {
	out := s.newStream()
	moved := s.addArgoFacts(out)
	// With credentials, the user's own Secret has to say this.
	if s.Insecure && s.PullSecret == "" {
		out.add(object{
			APIVersion: "v1", Kind: "Secret",
			Metadata: metadata{
				Name: s.Bundle.Name + "-repository", Namespace: s.Namespace, Annotations: wave(-1),
				Labels: map[string]string{"argocd.argoproj.io/secret-type": "repository"},
			},
			StringData: map[string]string{"type": "oci", "url": s.BundleURL, "insecureOCIForceHttp": "true"},
		})
	}
	waves, last := argoWaves(s.Steps), 0
	for _, step := range s.Steps {
		last = max(last, waves[step])
		out.add(object{
			APIVersion: "argoproj.io/v1alpha1", Kind: "Application", Spec: s.application(out, step, moved[step]),
			Metadata: metadata{
				Name: s.name(step), Namespace: s.Namespace, Annotations: wave(waves[step]),
				// A component that the release drops takes its objects with it.
				Finalizers: []string{"resources-finalizer.argocd.argoproj.io"},
			},
		})
	}
	if s.Rollout != nil {
		annotate(s.Rollout, wave(last+1))
		out.add(s.Rollout)
	}
	return out.text, out.err
}

// argoWaves puts each step in the wave after those it needs. A wave waits for
// the health of all in it, so a starved step goes with the last that follows it.
func argoWaves(steps []*plan.Step) map[*plan.Step]int {
	waves := map[*plan.Step]int{}
	for _, step := range steps {
		for _, need := range step.Needs {
			waves[step] = max(waves[step], waves[need]+1)
		}
	}
	for _, step := range steps {
		for _, later := range steps {
			if step.Blocked && later.Follows(step) {
				waves[step] = max(waves[step], waves[later])
			}
		}
	}
	// What follows a step that was put off does not go before it.
	for _, step := range steps {
		for _, need := range step.Needs {
			waves[step] = max(waves[step], waves[need])
		}
	}
	return waves
}

// addArgoFacts adds the facts, and the namespaces that they need. Argo CD wants one
// owner for an object, so it returns the patches that take those out of their steps.
func (s *Sync) addArgoFacts(out *stream) map[*plan.Step][]patch {
	moved := map[*plan.Step][]patch{}
	for _, name := range s.Facts.Namespaces() {
		if !plan.IsBuiltinNamespace(name) && name != s.Namespace {
			namespace := plan.NewNamespace(name)
			if own, step := plan.FindNamespace(s.Steps, name); own != nil {
				moved[step] = append(moved[step], patch{
					Target: targetOf(plan.IDOf(own)),
					Patch:  "$patch: delete\n" + out.yaml(namespace),
				})
				namespace = own.DeepCopy()
			}
			annotate(namespace, argoKeep())
			annotate(namespace, wave(-1))
			out.add(namespace)
		}
		facts := s.factsIn(name)
		facts.Metadata.Annotations = wave(-1)
		out.add(facts)
	}
	return moved
}

func (s *Sync) application(out *stream, step *plan.Step, removals []patch) applicationSpec {
	spec := applicationSpec{Project: s.Project}
	source, policy := &spec.Source, &spec.SyncPolicy
	source.RepoURL, source.TargetRevision, source.Path = s.BundleURL, s.Bundle.Digest.String(), step.Path
	moves, patches := out.adapt(s, step)
	for _, move := range moves {
		source.Kustomize.Images = append(source.Kustomize.Images, move.From+"="+move.To)
	}
	source.Kustomize.Patches = append(append(patches, out.protect(argoKeep())), removals...)
	spec.Destination.Server = "https://kubernetes.default.svc"
	policy.Automated.Prune, policy.Automated.SelfHeal = true, true
	// A large CRD does not fit the annotation of a client-side apply.
	policy.SyncOptions = []string{"ServerSideApply=true"}
	// Where waves do not wait for health, a step may fail until an earlier one is up.
	policy.Retry.Limit = 20
	return spec
}

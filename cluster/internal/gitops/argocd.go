package gitops

import (
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/waybill-dev/waybill/cluster/internal/plan"
	"github.com/waybill-dev/waybill/problem"
)

const (
	argoWave    = "argocd.argoproj.io/sync-wave"
	argoOptions = "argocd.argoproj.io/sync-options"
	argoHook    = "argocd.argoproj.io/hook"

	// Each level of the components' order has a range of waves: its CRDs, its pre-hooks, its objects in the middle, and its post-hooks.
	wavesPerLevel = 1000
	objectsWave   = wavesPerLevel / 2
)

type applicationSpec struct {
	Project     string              `json:"project"`
	Sources     []applicationSource `json:"sources"`
	Destination struct {
		Server string `json:"server"`
	} `json:"destination"`
	IgnoreDifferences    []ignoredFields `json:"ignoreDifferences,omitempty"`
	RevisionHistoryLimit int             `json:"revisionHistoryLimit"`
	SyncPolicy           struct {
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

type applicationSource struct {
	RepoURL        string `json:"repoURL"`
	TargetRevision string `json:"targetRevision"`
	Path           string `json:"path"`
	Kustomize      struct {
		Images  []string `json:"images,omitempty"`
		Patches []patch  `json:"patches"`
	} `json:"kustomize"`
}

// An argoWriter writes one Application. It has a source for each component, and one more for the objects that are not in the bundle.
type argoWriter struct {
	*writer
	spec     applicationSpec
	embedded []*unstructured.Unstructured
}

func wave(n int) map[string]string { return map[string]string{argoWave: strconv.Itoa(n)} }

func argoKeep() map[string]string {
	return map[string]string{
		argoOptions: "Prune=false,Delete=false",
		// Without this, an object that is kept leaves its Application out of sync for good.
		"argocd.argoproj.io/compare-options": "IgnoreExtraneous",
	}
}

// ArgoCD returns the Application that syncs the release, in waves.
func (s *Sync) ArgoCD() ([]byte, error) {
	w := &argoWriter{writer: s.newWriter()}
	if len(s.Steps) == 0 {
		return w.rolloutOnly()
	}
	// With credentials, the user's own Secret has to say this.
	if s.Insecure && s.PullSecret == "" {
		w.add("Lets Argo CD reach the registry without TLS.", object{
			APIVersion: "v1", Kind: "Secret",
			Metadata: metadata{
				Name: s.Bundle.Name + "-repository", Namespace: s.Namespace, Annotations: wave(-1),
				Labels: map[string]string{"argocd.argoproj.io/secret-type": "repository"},
			},
			StringData: map[string]string{"type": "oci", "url": s.BundleURL, "insecureOCIForceHttp": "true"},
		})
	}
	order := w.upgradeOrder()
	if s.FirstSync {
		// No control plane has to go first, and an early step may only become healthy with a late one, such as a storage driver.
		order.early, order.late = s.Steps, nil
	}
	w.embedAt(-1, annotate(argoKeep(), slices.Concat(w.namespaces(), w.facts())...))
	next := w.addSteps(0, order.early)
	w.embedAt(next, slices.Concat(order.desired, order.gate))
	next = w.addSteps(next+wavesPerLevel, order.late)
	w.embedAt(next, order.addonsReady)
	path, patches := w.embed(w.embedded)
	w.addSource(path, nil, patches)

	w.spec.Project, w.spec.Destination.Server = s.Project, "https://kubernetes.default.svc"
	policy := &w.spec.SyncPolicy
	policy.Automated.Prune, policy.Automated.SelfHeal, policy.Retry.Limit = true, true, -1
	policy.SyncOptions = []string{
		"ServerSideApply=true",             // A large CRD does not fit the annotation of a client-side apply.
		"SkipDryRunOnMissingResource=true", // An operator of an earlier wave may install its own CRDs.
		"PruneLast=true",
		"RespectIgnoreDifferences=true",
	}
	// Argo CD copies the sources into the operation, the status and the history, and an object holds at most 1.5 MiB.
	const maxSources = 240 << 10
	if size := len(w.json(w.spec.Sources)); size > maxSources {
		return nil, problem.BadInputf("the release's hooks and the site's patches take %d KiB, and an Application has room for %d; "+
			"split the release, or build it with the site's image prefix", size>>10, maxSources>>10)
	}
	w.spec.RevisionHistoryLimit = 1
	w.add("Syncs the whole release. Nothing is applied until Argo CD has pulled it.", object{
		APIVersion: "argoproj.io/v1alpha1", Kind: "Application", Spec: w.spec,
		Metadata: metadata{
			Name: w.name(""), Namespace: s.Namespace, Finalizers: []string{"resources-finalizer.argocd.argoproj.io"},
			// Replacing an Application ends its running sync, which would otherwise wait for an unhealthy release for ever.
			Annotations: map[string]string{argoOptions: "Replace=true"},
		},
	})
	return w.text, w.err
}

func (w *argoWriter) embedAt(n int, objects []*unstructured.Unstructured) {
	w.embedded = append(w.embedded, annotate(wave(n), objects...)...)
}

// addSteps adds steps in the waves from first on, and returns the first wave of the level after them.
func (w *argoWriter) addSteps(first int, steps []*plan.Step) (next int) {
	next = first
	levels := levelsOf(steps)
	for _, step := range steps {
		base := first + levels[step]*wavesPerLevel
		next = max(next, base+wavesPerLevel)
		moves, edits := w.adapt(step.Objects)
		patches := slices.Concat(dropHooksAndNamespaces(step.All()), edits, w.protect(step, argoKeep()))
		patches = append(patches, w.annotationPatch(target{}, wave(base+objectsWave)))
		if hooksIn(step, pre) != nil {
			patches = append(patches, w.annotationPatch(target{Kind: "CustomResourceDefinition"}, wave(base)))
		}
		w.addSource(step.Path, moves, append(patches, w.addHooks(step, base)...))
	}
	return next
}

func (w *argoWriter) addSource(path string, moves []plan.Move, patches []patch) {
	source := applicationSource{RepoURL: w.BundleURL, TargetRevision: w.Bundle.Digest.String(), Path: path}
	for _, move := range moves {
		source.Kustomize.Images = append(source.Kustomize.Images, move.From+"="+move.To)
	}
	source.Kustomize.Patches = patches
	w.spec.Sources = append(w.spec.Sources, source)
}

// levelsOf puts each step one level after the given steps that it needs. A wave waits for
// the health of everything in it, so a blocked step shares the level of the last step that follows it.
func levelsOf(steps []*plan.Step) map[*plan.Step]int {
	levels := map[*plan.Step]int{}
	for _, step := range steps {
		for _, need := range step.Needs {
			if slices.Contains(steps, need) {
				levels[step] = max(levels[step], levels[need]+1)
			}
		}
	}
	for _, step := range steps {
		for _, later := range steps {
			if step.Blocked && later.Follows(step) {
				levels[step] = max(levels[step], levels[later])
			}
		}
	}
	// A step does not go before a blocked step that it needs.
	for _, step := range steps {
		for _, need := range step.Needs {
			levels[step] = max(levels[step], levels[need])
		}
	}
	return levels
}

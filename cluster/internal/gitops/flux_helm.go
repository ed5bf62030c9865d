package gitops

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/waybill-dev/waybill/cluster/internal/plan"
)

// helmTimeout limits each hook, and the wait for a component's objects.
const helmTimeout = "10m"

type helmReleaseSpec struct {
	Interval           string                     `json:"interval"`
	Timeout            string                     `json:"timeout"`
	ChartRef           reference                  `json:"chartRef"`
	Install            helmAction                 `json:"install"`
	Upgrade            helmAction                 `json:"upgrade"`
	ValuesFrom         []reference                `json:"valuesFrom"`
	Values             map[string]componentValues `json:"values"`
	CommonMetadata     commonMetadata             `json:"commonMetadata,omitzero"`
	PostRenderStrategy string                     `json:"postRenderStrategy"`
	PostRenderers      []postRenderer             `json:"postRenderers"`
}

type helmAction struct {
	CRDs         string       `json:"crds"`
	DisableHooks bool         `json:"disableHooks,omitempty"`
	DisableWait  bool         `json:"disableWait,omitempty"`
	Strategy     helmStrategy `json:"strategy"`
	Remediation  remediation  `json:"remediation,omitzero"`
}

type helmStrategy struct {
	Name          string `json:"name"`
	RetryInterval string `json:"retryInterval,omitempty"`
}

type remediation struct {
	Retries int `json:"retries"`
}

type componentValues struct {
	Enabled bool `json:"enabled"`
}

type globalValues struct {
	ImagePrefix      string   `json:"imagePrefix,omitempty"`
	ImagePullSecrets []string `json:"imagePullSecrets,omitempty"`
}

type postRenderer struct {
	Kustomize struct {
		Patches []patch `json:"patches"`
	} `json:"kustomize"`
}

// chartValues returns the ConfigMap with the values that all HelmReleases share: the site's settings, and every component switched off.
func (w *fluxWriter) chartValues() *unstructured.Unstructured {
	off := map[string]componentValues{}
	for _, step := range w.Steps {
		off[step.Name] = componentValues{}
	}
	global := map[string]globalValues{"global": {w.Site.Prefix, w.Site.PullSecrets}}
	return w.configMap(w.Namespace, w.chartValuesName(), map[string]string{"values.yaml": w.yaml(global) + w.yaml(off)})
}

func (w *fluxWriter) chartValuesName() string { return w.name(".values." + w.shortDigest()) }

// helmSpec returns the spec of a HelmRelease that renders one component of the chart, and then patches it.
func (w *fluxWriter) helmSpec(step *plan.Step, crds string, patches []patch) helmReleaseSpec {
	var renderer postRenderer
	renderer.Kustomize.Patches = patches
	return helmReleaseSpec{
		Interval: fluxInterval, Timeout: helmTimeout, ChartRef: w.chart,
		ValuesFrom: []reference{{Kind: "ConfigMap", Name: w.chartValuesName()}},
		Values:     map[string]componentValues{step.Name: {Enabled: true}},
		// A failed install is uninstalled, which deletes no object, and installed again. Retried as an upgrade, it would skip its hooks.
		Install: helmAction{
			CRDs: crds, DisableHooks: w.NoHooks, Strategy: helmStrategy{Name: "RemediateOnFailure"}, Remediation: remediation{Retries: -1},
		},
		Upgrade: helmAction{
			CRDs: crds, DisableHooks: w.NoHooks, Strategy: helmStrategy{Name: "RetryOnFailure", RetryInterval: fluxRetryInterval},
		},
		PostRenderers: []postRenderer{renderer},
	}
}

func (w *fluxWriter) helmRelease(suffix string, spec helmReleaseSpec) *unstructured.Unstructured {
	return w.unstructured(object{
		APIVersion: "helm.toolkit.fluxcd.io/v2", Kind: "HelmRelease", Metadata: metadata{Name: w.name(suffix), Namespace: w.Namespace}, Spec: spec,
	})
}

// addHelmStep adds a Kustomization that applies a step's HelmRelease, and returns it.
func (w *fluxWriter) addHelmStep(step *plan.Step, owner *pruner, after []string) []string {
	// Helm alone never upgrades CRDs.
	spec := w.helmSpec(step, "CreateReplace", w.protect(step, map[string]string{fluxPrune: "disabled"}))
	spec.Install.DisableWait, spec.Upgrade.DisableWait = step.Blocked, step.Blocked
	spec.PostRenderStrategy = "nohooks"
	// Helm would delete an object that has moved to another component. So it deletes none, and the pruner does.
	spec.CommonMetadata = w.ownedBy(owner.name)
	spec.CommonMetadata.Annotations = map[string]string{policyAnnotation: "keep"}
	return w.addEmbedded("-"+step.Name, "Installs the component "+step.Name+" with Helm.", after, w.helmRelease("-"+step.Name, spec))
}

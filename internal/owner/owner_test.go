package owner

import "testing"

func TestOf(t *testing.T) {
	type text = map[string]string
	helm := text{"meta.helm.sh/release-name": "shop", "meta.helm.sh/release-namespace": "web"}
	instance := text{"app.kubernetes.io/instance": "shop"}
	for name, c := range map[string]struct {
		Metadata
		want Owner
	}{
		"nobody":          {Metadata{Labels: text{"app.kubernetes.io/managed-by": "Helm"}}, Owner{}},
		"Helm":            {Metadata{Labels: instance, Annotations: helm, Managers: []string{"helm"}}, Owner{Helm, "web", "shop"}},
		"a Kustomization": {Metadata{Labels: text{kustomizationName: "apps", kustomizationNamespace: "flux"}}, Owner{Flux, "flux", "apps"}},
		"a HelmRelease":   {Metadata{Labels: text{helmReleaseName: "shop"}, Annotations: helm}, Owner{Flux, "", "shop"}},
		"a tracking ID":   {Metadata{Annotations: text{argoTrackingID: "shop:apps/Deployment:web/shop"}}, Owner{ArgoCD, "", "shop"}},
		"Argo CD's label": {Metadata{Labels: instance, Managers: []string{"argocd-controller"}}, Owner{ArgoCD, "", "shop"}},
		"a chart's label": {Metadata{Labels: instance, Managers: []string{"kubectl"}}, Owner{}},
		"no managers":     {Metadata{Labels: instance}, Owner{ArgoCD, "", "shop"}},
	} {
		if got := Of(c.Metadata); got != c.want {
			t.Errorf("%s: got %#v, want %#v", name, got, c.want)
		}
	}
}

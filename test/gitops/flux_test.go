package gitops

import (
	"io"
	"log"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"github.com/fluxcd/pkg/oci"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/crane"
	memory "github.com/google/go-containerregistry/pkg/registry"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/cluster"
	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/rollout"
	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/flux"
	"github.com/waybill-dev/waybill/test/internal/shop"
)

// publish builds a release file, mirrors it to a loopback registry, and returns the bundle's repository.
func publish(t *testing.T, file string) (*built.Release, string) {
	t.Helper()
	result, err := builder.New(builder.Options{Source: built.Source{}}).Build(t.Context(), []builder.Input{{File: file}}, builder.Resolve)
	check(t, err)
	dir := t.TempDir()
	check(t, registry.WriteFolder(t.Context(), dir, result.Releases[0].Bundle, result.Releases[0].Chart))
	client, err := registry.New(registry.Options{Keychain: authn.NewMultiKeychain()})
	check(t, err)
	release, err := client.Open(t.Context(), dir)
	check(t, err)
	defer release.Close()
	server := httptest.NewServer(memory.New(memory.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	prefix := "oci://" + server.Listener.Addr().String() + "/k8s"
	_, err = client.Mirror(t.Context(), []*registry.Release{release}, prefix, registry.MirrorOptions{NoImages: true})
	check(t, err)
	return &built.Release{Bundle: release.Bundle}, prefix + "/" + release.Repository()
}

func pull(t *testing.T, objects []*unstructured.Unstructured, to string, options ...oci.PullOption) {
	t.Helper()
	source := strictly[*sourcev1.OCIRepository](t, objects)[0].Spec
	address := strings.TrimPrefix(source.URL, "oci://") + "@" + source.Reference.Digest
	_, err := oci.NewClient([]crane.Option{crane.WithAuth(authn.Anonymous)}).Pull(t.Context(), address, to, options...)
	check(t, err)
}

func buildAll(t *testing.T, root string, objects []*unstructured.Unstructured) []*unstructured.Unstructured {
	t.Helper()
	var all []*unstructured.Unstructured
	for _, kustomization := range ofKind(objects, "Kustomization") {
		some, err := flux.Build(root, kustomization)
		check(t, err)
		all = append(all, some...)
	}
	return all
}

func TestFluxPullsAndBuildsTheRelease(t *testing.T) {
	for name, file := range map[string]string{
		"shop":      shop.Write(t, "shop", nil),
		"openstack": filepath.Join(built.Root(t), "examples", "openstack.yaml"),
	} {
		t.Run(name, func(t *testing.T) {
			r, repository := publish(t, file)
			for prefix, want := range map[string][]*unstructured.Unstructured{"": r.Objects(t), sitePrefix: atSite(t, r)} {
				objects := generate(t, r, cluster.GitOpsOptions{For: cluster.Flux, Repository: repository, Site: cluster.Site{ImagePrefix: prefix}})
				root := t.TempDir()
				pull(t, objects, root)
				got := buildAll(t, root, objects)
				unprotect(t, got, "kustomize.toolkit.fluxcd.io/prune", "disabled")
				if diff := cmp.Diff(byName(want), byName(got)); diff != "" {
					t.Errorf("with the prefix %q:\n%s", prefix, diff)
				}
			}
		})
	}
}

func TestEveryOptionDecodesStrictly(t *testing.T) {
	r := shop.Build(t, "shop", nil)
	for _, controller := range []cluster.Controller{cluster.Flux, cluster.FluxHelm} {
		options := cluster.GitOpsOptions{
			For: controller, Namespace: "platform", PlainHTTP: true, PullSecret: "login", CASecret: "authority", Keys: []string{"one", "two"},
			Site:    cluster.Site{ImagePrefix: sitePrefix, ImagePullSecrets: []string{"site"}},
			Rollout: new(rollout.NewDesired("oci://"+sitePrefix+"/shop-bundle", r.Digest.String(), &r.Metadata)),
		}
		objects := generate(t, r, options)
		source, keys := strictly[*sourcev1.OCIRepository](t, objects)[0], strictly[*corev1.Secret](t, objects)[0]
		if s := source.Spec; source.Namespace != "platform" || !s.Insecure || s.SecretRef.Name != "login" || s.CertSecretRef.Name != "authority" ||
			s.Verify.Provider != "cosign" || s.Verify.SecretRef.Name != keys.Name || keys.Namespace != "platform" {
			t.Errorf("%s: the source is %s", controller, asJSON(t, source))
		}
		if diff := cmp.Diff(map[string]string{"key-1.pub": "one", "key-2.pub": "two"}, keys.StringData); diff != "" {
			t.Error(diff)
		}
		if desired := byName(objects)["ConfigMap/kube-system/waybill-rollout"]; !strings.Contains(asJSON(t, desired), r.Digest.String()) {
			t.Errorf("%s: the desired state is %v", controller, desired)
		}

		options.Keys, options.Issuer, options.Subject = nil, "^issuer$", "^subject$"
		verify := strictly[*sourcev1.OCIRepository](t, generate(t, r, options))[0].Spec.Verify
		if want := (sourcev1.OIDCIdentityMatch{Issuer: "^issuer$", Subject: "^subject$"}); verify.SecretRef != nil || verify.MatchOIDCIdentity[0] != want {
			t.Errorf("%s: keyless, it verifies with %+v", controller, verify)
		}
	}
}

func TestOrderHoldsThroughAComponentWithNoObjects(t *testing.T) {
	got := map[string]string{}
	for _, k := range strictly[*kustomizev1.Kustomization](t, generate(t, shop.Build(t, "shop", nil), cluster.GitOpsOptions{For: cluster.Flux})) {
		if got[k.Name] = asJSON(t, k.Spec.DependsOn); !k.Spec.Wait || !k.Spec.Prune {
			t.Errorf("%s does not wait or prune", k.Name)
		}
	}
	if diff := cmp.Diff(map[string]string{"shop-operator": "null", "shop-web": `[{"name":"shop-operator"}]`}, got); diff != "" {
		t.Error(diff)
	}
}

func TestFluxDoesNotWaitForAPodThatReadsALaterComponent(t *testing.T) {
	waits := map[string]bool{}
	for _, k := range strictly[*kustomizev1.Kustomization](t, generate(t, shop.Build(t, "shop", shop.StarvingOverlay()), cluster.GitOpsOptions{For: cluster.Flux})) {
		waits[k.Name] = k.Spec.Wait
	}
	if diff := cmp.Diff(map[string]bool{"shop-operator": false, "shop-web": false, "shop-overlay-site": true}, waits); diff != "" {
		t.Error(diff)
	}
}

func TestFactsComeWithTheirNamespaceAndStayText(t *testing.T) {
	r := shop.Build(t, "shop", nil)
	for _, value := range []string{"1.30", "no", "0x10", "null", "a: b # c", `{{ "x" }}`, "--- é'\"\\", "2026-01-02"} {
		objects := generate(t, r, cluster.GitOpsOptions{For: cluster.Flux, Site: cluster.Site{Facts: map[string]string{"region": value}}})
		if facts := strictly[*corev1.ConfigMap](t, objects)[0]; facts.Namespace != "shop" || facts.Data["region"] != value {
			t.Errorf("%q became %s", value, asJSON(t, facts))
		}
		if first := objects[0]; first.GetKind() != "Namespace" || first.GetAnnotations()["kustomize.toolkit.fluxcd.io/ssa"] != "IfNotPresent" {
			t.Fatalf("the first object is %s", asJSON(t, first))
		}
	}
}

func TestAPatchFailsOnAnotherRelease(t *testing.T) {
	objects := generate(t, shop.Build(t, "shop", nil), cluster.GitOpsOptions{For: cluster.Flux, Site: cluster.Site{ImagePrefix: sitePrefix}})
	next := shop.Build(t, "shop", map[string]string{"web/templates/extra.yaml": shop.ConfigMap("jobs.v1", `job.yaml: "retries: 4"`)})
	if _, err := flux.Build(flux.Extract(t, next.Bundle), ofKind(objects, "Kustomization")[1]); err == nil || !strings.Contains(err.Error(), "test") {
		t.Errorf("the old patch on the new release gives %v", err)
	}
}

func TestLongNamesFitALabel(t *testing.T) {
	names := map[string]bool{}
	for _, k := range ofKind(generate(t, shop.Build(t, strings.Repeat("a", 53), shop.StarvingOverlay()), cluster.GitOpsOptions{For: cluster.Flux}), "Kustomization") {
		if names[k.GetName()] = true; len(k.GetName()) > 63 {
			t.Errorf("%s is too long", k.GetName())
		}
	}
	if len(names) != 3 {
		t.Errorf("the names are %v", names)
	}
}

func TestTheHelmReleaseGivesWhatTheKustomizationsDo(t *testing.T) {
	r, repository := publish(t, shop.Write(t, "shop", nil))
	options := cluster.GitOpsOptions{
		For: cluster.FluxHelm, Repository: repository, Site: cluster.Site{ImagePrefix: sitePrefix, ImagePullSecrets: []string{"site", "own"}},
	}
	objects, archive := generate(t, r, options), filepath.Join(t.TempDir(), "chart.tgz")
	pull(t, objects, archive, oci.WithPullLayerType(oci.LayerTypeStatic))
	chart, err := loader.Load(archive)
	check(t, err)
	release := strictly[*helmv2.HelmRelease](t, objects)[0]
	values, err := chartutil.ToRenderValues(chart, release.GetValues(), chartutil.ReleaseOptions{Name: release.Name}, nil)
	check(t, err)
	rendered, err := engine.Render(chart, values)
	check(t, err)
	var stream string
	for _, text := range rendered {
		stream += "\n---\n" + text
	}
	for _, crd := range chart.CRDObjects() {
		stream += "\n---\n" + string(crd.File.Data)
	}
	// The post-renderer is a kustomization over what Helm rendered.
	postRenderer := &unstructured.Unstructured{}
	check(t, postRenderer.UnmarshalJSON([]byte(`{"kind":"Kustomization","spec":`+asJSON(t, release.Spec.PostRenderers[0].Kustomize)+`}`)))
	got, err := flux.Build(built.Tree(t, map[string]string{"all.yaml": stream}), postRenderer)
	check(t, err)
	unprotect(t, got, "helm.sh/resource-policy", "keep")

	options.For = cluster.Flux
	want := buildAll(t, flux.Extract(t, r.Bundle), generate(t, r, options))
	unprotect(t, want, "kustomize.toolkit.fluxcd.io/prune", "disabled")
	// The bundle's own Namespaces carry Helm's annotation already.
	unprotect(t, slices.DeleteFunc(slices.Clone(want), func(o *unstructured.Unstructured) bool { return o.GetKind() != "Namespace" }), "helm.sh/resource-policy", "keep")
	if diff := cmp.Diff(byName(want), byName(got)); diff != "" {
		t.Error(diff)
	}
	if web := asJSON(t, byName(got)["Deployment/shop/web"]); !strings.Contains(web, `"imagePullSecrets":[{"name":"own"},{"name":"site"}]`) {
		t.Errorf("the pod lacks the site's pull secret: %s", web)
	}
}

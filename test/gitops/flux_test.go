package gitops

import (
	"io"
	"log"
	"maps"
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
	"helm.sh/helm/v3/pkg/chartutil"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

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
	return &built.Release{Bundle: release.Bundle}, prefix + "/" + release.Bundle.Repository()
}

func pull(t *testing.T, objects []*unstructured.Unstructured, to string) {
	t.Helper()
	source := strictly[*sourcev1.OCIRepository](t, objects)[0].Spec
	address := strings.TrimPrefix(source.URL, "oci://") + "@" + source.Reference.Digest
	_, err := oci.NewClient([]crane.Option{crane.WithAuth(authn.Anonymous)}).Pull(t.Context(), address, to)
	check(t, err)
}

// buildAll returns the release's own objects among those that a file makes Flux apply.
func buildAll(t *testing.T, root string, file []*unstructured.Unstructured) []*unstructured.Unstructured {
	t.Helper()
	return slices.DeleteFunc(flux.AppliesAll(t, root, file), func(o *unstructured.Unstructured) bool {
		return o.GetNamespace() == "flux-system" || o.GetName() == "waybill-facts" ||
			strings.HasSuffix(o.GetName(), "-waits-for-control-plane")
	})
}

// kustomizations returns a file's Kustomizations by name.
func kustomizations(t *testing.T, file []*unstructured.Unstructured) map[string]kustomizev1.KustomizationSpec {
	t.Helper()
	specs := map[string]kustomizev1.KustomizationSpec{}
	for _, k := range strictly[*kustomizev1.Kustomization](t, file) {
		specs[k.Name] = k.Spec
	}
	return specs
}

// before returns the Kustomizations that one waits for, directly or not.
func before(specs map[string]kustomizev1.KustomizationSpec, name string) map[string]bool {
	names := map[string]bool{}
	for _, need := range specs[name].DependsOn {
		names[need.Name] = true
		maps.Copy(names, before(specs, need.Name))
	}
	return names
}

func TestFluxPullsAndBuildsTheRelease(t *testing.T) {
	for name, file := range map[string]string{
		"shop":      shop.Write(t, "shop", nil),
		"openstack": filepath.Join(built.Root(t), "examples", "openstack.yaml"),
	} {
		t.Run(name, func(t *testing.T) {
			r, repository := publish(t, file)
			for prefix, want := range map[string][]*unstructured.Unstructured{"": r.Objects(t), sitePrefix: atSite(t, r)} {
				objects := generate(
					t,
					r,
					cluster.GitOpsOptions{For: cluster.Flux, Repository: repository, Site: cluster.Site{ImagePrefix: prefix}},
				)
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
			For:        controller,
			Namespace:  "platform",
			PlainHTTP:  true,
			PullSecret: "login",
			CASecret:   "authority",
			Keys:       []string{"one", "two"},
			Site:       cluster.Site{ImagePrefix: sitePrefix, ImagePullSecrets: []string{"site"}},
			Rollout:    new(rollout.NewDesired("oci://"+sitePrefix+"/shop-bundle", r.Bundle, "")),
		}
		objects := generate(t, r, options)
		source, keys := strictly[*sourcev1.OCIRepository](t, objects)[0], strictly[*corev1.Secret](t, objects)[0]
		s := source.Spec
		if source.Namespace != "platform" || !s.Insecure || s.SecretRef.Name != "login" || s.CertSecretRef.Name != "authority" ||
			s.Verify.Provider != "cosign" || s.Verify.SecretRef.Name != keys.Name ||
			keys.Namespace != "platform" {
			t.Errorf("%s: the source is %s", controller, asJSON(t, source))
		}
		if diff := cmp.Diff(map[string]string{"key-1.pub": "one", "key-2.pub": "two"}, keys.StringData); diff != "" {
			t.Error(diff)
		}
		embedded := slices.DeleteFunc(flux.AppliesAll(t, flux.Extract(t, r.Bundle), objects), func(o *unstructured.Unstructured) bool {
			return o.GetKind() == "Cart" || o.GetKind() == "CustomResourceDefinition"
		})
		if releases := strictly[*helmv2.HelmRelease](t, embedded); (len(releases) == 2) != (controller == cluster.FluxHelm) {
			t.Errorf("%s: there are %d HelmReleases", controller, len(releases))
		}
		if desired := byName(embedded)["ConfigMap/kube-system/waybill-rollout"]; !strings.Contains(asJSON(t, desired), r.Digest.String()) {
			t.Errorf("%s: the desired state is %v", controller, desired)
		}

		options.Keys, options.Issuer, options.Subject = nil, "^issuer$", "^subject$"
		verify := strictly[*sourcev1.OCIRepository](t, generate(t, r, options))[0].Spec.Verify
		if want := (sourcev1.OIDCIdentityMatch{Issuer: "^issuer$", Subject: "^subject$"}); verify.SecretRef != nil ||
			verify.MatchOIDCIdentity[0] != want {
			t.Errorf("%s: keyless, it verifies with %+v", controller, verify)
		}
	}
}

func TestOrderHoldsThroughAComponentWithNoObjects(t *testing.T) {
	specs := kustomizations(t, generate(t, shop.Build(t, "shop", nil), cluster.GitOpsOptions{For: cluster.Flux}))
	if !before(specs, "shop-web")["shop-operator"] || !specs["shop-operator"].Wait {
		t.Errorf("web does not wait for operator: %+v", specs)
	}
}

func TestFluxDoesNotWaitForAPodThatReadsALaterComponent(t *testing.T) {
	specs := kustomizations(t, generate(t, shop.Build(t, "shop", shop.StarvingOverlay()), cluster.GitOpsOptions{For: cluster.Flux}))
	for name, want := range map[string]bool{"shop-operator": false, "shop-web": false, "shop-overlay-site": true} {
		if spec, ok := specs[name]; !ok || spec.Wait != want {
			t.Errorf("%s is %+v", name, spec)
		}
	}
}

func TestFactsComeWithTheirNamespaceAndStayText(t *testing.T) {
	r := shop.Build(t, "shop", nil)
	for _, value := range []string{"1.30", "no", "0x10", "null", "a: b # c", `{{ "x" }}`, "--- é'\"\\", "2026-01-02"} {
		objects := generate(t, r, cluster.GitOpsOptions{For: cluster.Flux, Site: cluster.Site{Facts: map[string]string{"region": value}}})
		applied := flux.AppliesAll(t, flux.Extract(t, r.Bundle), objects)
		if facts := strictly[*corev1.ConfigMap](t, applied[:2])[0]; facts.Namespace != "shop" || facts.Data["region"] != value {
			t.Errorf("%q became %s", value, asJSON(t, facts))
		}
		if first := applied[0]; first.GetKind() != "Namespace" {
			t.Fatalf("the first object is %s", asJSON(t, first))
		}
	}
}

func TestAPatchFailsOnAnotherRelease(t *testing.T) {
	objects := generate(
		t,
		shop.Build(t, "shop", nil),
		cluster.GitOpsOptions{For: cluster.Flux, Site: cluster.Site{ImagePrefix: sitePrefix}},
	)
	next := shop.Build(t, "shop", map[string]string{"web/templates/extra.yaml": shop.ConfigMap("jobs.v1", `job.yaml: "retries: 4"`)})
	_, err := flux.Build(flux.Extract(t, next.Bundle), byName(objects)["Kustomization/flux-system/shop-web"])
	if err == nil || !strings.Contains(err.Error(), "test") {
		t.Errorf("the old patch on the new release gives %v", err)
	}
}

func TestLongNamesFitALabel(t *testing.T) {
	file := generate(t, shop.Build(t, strings.Repeat("a", 53), shop.StarvingOverlay()), cluster.GitOpsOptions{For: cluster.FluxHelm})
	for _, o := range file {
		if problems := validation.IsValidLabelValue(o.GetName()); problems != nil {
			t.Errorf("%s: %v", o.GetName(), problems)
		}
	}
	if len(byName(file)) != len(file) {
		t.Errorf("two objects have one name: %v", slices.Sorted(maps.Keys(byName(file))))
	}
}

func TestTheHelmReleasesGiveWhatTheKustomizationsDo(t *testing.T) {
	r := shop.Build(t, "shop", nil)
	options := cluster.GitOpsOptions{
		For:  cluster.FluxHelm,
		Site: cluster.Site{ImagePrefix: sitePrefix, ImagePullSecrets: []string{"site", "own"}},
	}
	root := flux.Extract(t, r.Bundle)
	embedded := flux.AppliesAll(t, root, generate(t, r, options))
	var got []*unstructured.Unstructured
	for _, release := range strictly[*helmv2.HelmRelease](t, embedded) {
		shared, _, _ := unstructured.NestedString(
			byName(embedded)["ConfigMap/flux-system/"+release.Spec.ValuesFrom[0].Name].Object,
			"data",
			"values.yaml",
		)
		values, err := chartutil.ReadValues([]byte(shared))
		check(t, err)
		got = append(got, renderWith(t, r, chartutil.MergeTables(release.GetValues(), values), true)...)
	}
	options.For = cluster.Flux
	want := buildAll(t, root, generate(t, r, options))
	unprotect(t, want, "kustomize.toolkit.fluxcd.io/prune", "disabled")
	if diff := cmp.Diff(byName(want), byName(got)); diff != "" {
		t.Error(diff)
	}
	if web := asJSON(t, byName(got)["Deployment/shop/web"]); !strings.Contains(web, `"imagePullSecrets":[{"name":"own"},{"name":"site"}]`) {
		t.Errorf("the pod lacks the site's pull secret: %s", web)
	}
}

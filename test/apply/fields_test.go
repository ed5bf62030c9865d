package apply_test

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/waybill-dev/waybill/cluster"
)

func (s *site) wantIn(name, part string, want bool) {
	s.t.Helper()
	o := s.get(name)
	o.SetManagedFields(nil)
	text, err := json.Marshal(o)
	if err != nil || strings.Contains(string(text), part) != want {
		s.t.Errorf("%s has %q: want %t\n%s", name, part, want, text)
	}
}

func TestSiteIsRemembered(t *testing.T) {
	const prefixed, secret = `"site.example/k8s/images.example.com/team/app:1@`, `"imagePullSecrets":[{"name":"site"}]`
	web := func(version string) release { return app(version, deployment("web", "", "args: [v"+version+"]")) }
	for _, format := range []int{1, 2} {
		onSite(t, func(s *site) {
			s.apply(web("1"), options{Site: cluster.Site{ImagePrefix: "oci://site.example/k8s/", ImagePullSecrets: []string{"site"}}})
			if format == 1 {
				s.inventoryOfFormat1("shop", standInDigest, "apps/Deployment/default/web")
			}
			for _, c := range []struct {
				options
				prefixed, secret bool
			}{
				{options{}, true, true},
				{options{ClearImagePrefix: true, DryRun: true}, true, true},
				{options{ClearImagePullSecrets: true}, true, false},
				{options{}, true, false},
				{options{ClearImagePrefix: true}, false, false},
				{options{}, false, false},
			} {
				s.apply(web("2"), c.options)
				s.wantIn("Deployment/web", prefixed, c.prefixed)
				s.wantIn("Deployment/web", secret, c.secret)
			}
		})
	}
}

func TestPlaceholdersAreLeftToOthers(t *testing.T) {
	pem := func(name string) string {
		return base64.StdEncoding.EncodeToString([]byte("-----BEGIN CERTIFICATE-----\n" + name))
	}
	for name, c := range map[string]struct{ apiVersion, kind, body, placeholder string }{
		"a Secret's key":    {"v1", "Secret", `data: {key: %q}`, ""},
		"a ConfigMap's key": {"v1", "ConfigMap", `data: {key: %q}`, ""},
		"a webhook": {
			"admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration",
			`webhooks: [{name: a, clientConfig: {caBundle: %q}}]`, "Cg==",
		},
		"a CRD": {
			"apiextensions.k8s.io/v1", "CustomResourceDefinition", `spec: {conversion: {webhook: {clientConfig: {caBundle: %q}}}}`, "Cg==",
		},
		"a custom resource": {"example.com/v1", "Cart", `spec: {tls: {caBundle: %q}}`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			onSite(t, func(s *site) {
				s.create("operator", crd("Cart", "Namespaced", ""))
				apply := func(version, value string) {
					s.apply(app(version, object(c.apiVersion, c.kind, "it, labels: {version: v"+version+"}", fmt.Sprintf(c.body, value))),
						options{})
				}
				apply("1", c.placeholder)
				s.patch(c.kind+"/it", fmt.Sprintf(c.body, pem("filled")))
				for _, version := range []string{"1", "2"} {
					apply(version, c.placeholder)
					s.wantIn(c.kind+"/it", pem("filled"), true)
				}
				// A real value wins, and the release can take its own value back.
				apply("3", pem("ours"))
				s.wantIn(c.kind+"/it", pem("ours"), true)
				apply("4", c.placeholder)
				s.wantIn(c.kind+"/it", pem("ours"), false)
			})
		})
	}
}

func TestAggregatedRulesStay(t *testing.T) {
	onSite(t, func(s *site) {
		r := app("1", object("rbac.authorization.k8s.io/v1", "ClusterRole", "view",
			"aggregationRule: {clusterRoleSelectors: [{}]}\nrules: []"))
		s.apply(r, options{})
		s.patch("ClusterRole/view", "rules: [{verbs: [get]}]")
		s.apply(r, options{}).says("unchanged ClusterRole/view")
	})
}

func TestReplicas(t *testing.T) {
	autoscaler := object("autoscaling/v2", "HorizontalPodAutoscaler", "web", "spec: {scaleTargetRef: {kind: Deployment, name: web}}")
	onSite(t, func(s *site) {
		want := func(n int64, spec string, more ...string) {
			t.Helper()
			s.apply(app("1", append(more, deployment("web", spec, ""))...), options{NoWait: true})
			s.equal("the replicas", s.field("Deployment/web", "spec.replicas"), n)
		}
		want(3, "replicas: 3")
		s.patch("Deployment/web", "spec: {replicas: 9}")
		want(3, "replicas: 3")

		// The release hands the count to an autoscaler of its own.
		want(3, "", autoscaler)
		s.patch("Deployment/web", "spec: {replicas: 9}")
		want(9, "", autoscaler)
		want(9, "replicas: 3", autoscaler)
		want(3, "replicas: 3")

		s.create("someone", autoscaler)
		s.patch("Deployment/web", "spec: {replicas: 9}")
		want(9, "replicas: 3")
		want(0, "replicas: 0")
	})
}

func TestNothingToChangeCostsFewRequestsAndDriftIsRepaired(t *testing.T) {
	onSite(t, func(s *site) {
		var objects []string
		for i := range 30 {
			name := fmt.Sprint("o", i)
			objects = append(objects, configMap(name, "key: value"), deployment(name, "replicas: 2", ""),
				object("v1", "Secret", name, "stringData: {key: a}"))
		}
		var requests, writes atomic.Int32
		s.cluster.Intercept = func(r *http.Request) error {
			if strings.Contains(r.URL.Path, "/namespaces/default/") {
				requests.Add(1)
				if r.Method != http.MethodGet {
					writes.Add(1)
				}
			}
			return nil
		}
		r := app("1", objects...)
		s.apply(r, options{})
		requests.Store(0)
		writes.Store(0)
		s.apply(r, options{})
		if requests.Load() > 6 || writes.Load() > 0 {
			t.Errorf("%d objects took %d requests, of which %d wrote", len(objects), requests.Load(), writes.Load())
		}

		s.patch("ConfigMap/o1", "data: {key: edited}")
		s.patch("ConfigMap/o2", "metadata: {labels: null}")
		s.patch("Secret/o3", "data: {key: Yg==}")
		s.patch("Deployment/o4", "spec: {replicas: 0}")
		s.delete("ConfigMap/o5")
		s.patch("ConfigMap/o6", "data: {added: by-another}")
		s.apply(r, options{}).says("configured ConfigMap/default/o1 ", "configured ConfigMap/default/o2 ", "configured Secret/default/o3 ",
			"configured Deployment/default/o4 ", "created ConfigMap/default/o5 ", "unchanged ConfigMap/default/o6 ")
		s.equal("the edited key", s.field("ConfigMap/o1", "data.key"), "value")
	})
}

func TestApplyBringsBackAConversionWebhook(t *testing.T) {
	onSite(t, func(s *site) {
		r := func(version string, carts ...string) release {
			r := app(version, crd("Cart", "Namespaced", ""), deployment("webhook", "", ""))
			r.components = append(r.components, component{name: "carts"})
			for _, name := range carts {
				r.components[1].objects += object("example.com/v1", "Cart", name, "")
			}
			return r
		}
		s.apply(r("1", "a", "b"), options{})
		s.delete("Deployment/webhook")
		s.cluster.Intercept = func(r *http.Request) error {
			if strings.Contains(r.URL.Path, "/default/carts") && s.find("Deployment/webhook") == nil {
				return apierrors.NewInternalError(errors.New("conversion webhook failed"))
			}
			return nil
		}
		s.apply(r("2", "a"), options{}).says("created Deployment/default/webhook", "unchanged Cart/default/a", "pruned Cart/default/b")
	})
}

package apply_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/waybill-dev/waybill/cluster"
	"github.com/waybill-dev/waybill/test/errkind"
)

const (
	helmMarks = "annotations: {meta.helm.sh/release-name: old, meta.helm.sh/release-namespace: default}"
	skipAuth  = `env: [{name: SKIP_AUTH, value: "1"}]`
)

func (s *site) variables(name string) any {
	s.t.Helper()
	containers, _ := s.field(name, "spec.template.spec.containers").([]any)
	container, _ := containers[0].(map[string]any)
	return container["env"]
}

func TestAdoption(t *testing.T) {
	for owner, c := range map[string]struct{ manager, marks string }{
		"the Helm release default/old": {"terraform-provider-helm", helmMarks},
		"Flux (apps)":                  {"kustomize-controller", "labels: {kustomize.toolkit.fluxcd.io/name: apps}"},
		"Argo CD (shop)": {
			"argocd-controller", `annotations: {argocd.argoproj.io/tracking-id: "shop:apps/Deployment:default/web"}`,
		},
		"Argo CD (by-label)": {"argocd-controller", "labels: {app.kubernetes.io/instance: by-label}"},
	} {
		t.Run(owner, func(t *testing.T) {
			onSite(t, func(s *site) {
				s.create(c.manager, deployment("web, "+c.marks, "", skipAuth))
				s.takeEvents()
				for _, o := range []options{{}, {Force: true}, {DryRun: true}} {
					s.refuse(hooked("1"), o, errkind.Refused, owner+" owns Deployment/default/web")
				}
				s.apply(hooked("1"), options{Adopt: true, DryRun: true}).says("adopted from " + owner)
				s.wantEvents()
				s.wantGone("ConfigMap/waybill-inventory-shop")

				s.apply(hooked("1"), options{Adopt: true}).says("configured Deployment/default/web adopted from " + owner)
				s.wantEvents(ran("pre-upgrade", "post-upgrade")...)
				s.equal("the variables", s.variables("Deployment/web"), nil)
				s.equal("the labels", s.get("Deployment/web").GetLabels(), map[string]string{"waybill.dev/release": "shop"})
				s.apply(hooked("1"), options{}).says("unchanged Deployment/default/web")
			})
		})
	}
}

func TestAdoptionKeepsWhatTheReleaseOnlyHoldsAPlaceFor(t *testing.T) {
	onSite(t, func(s *site) {
		s.create("helm", object("v1", "Secret", "login, "+helmMarks, "data: {password: c2VjcmV0, old: eA==}"))
		for _, version := range []string{"1", "2"} {
			s.apply(app(version, object("v1", "Secret", "login, labels: {version: v"+version+"}", `data: {password: ""}`)),
				options{Adopt: true})
			s.equal("the data", s.field("Secret/login", "data"), map[string]any{"password": "c2VjcmV0"})
		}
	})
}

func TestMarksInAManifestAreNoOwner(t *testing.T) {
	onSite(t, func(s *site) {
		s.create("kubectl", configMap("unowned, labels: {app.kubernetes.io/instance: a}", ""))
		for _, version := range []string{"1", "2"} {
			s.apply(app(version, configMap("exported, "+helmMarks, ""), configMap("unowned", "")), options{})
		}
		s.apply(app("3"), options{}).says("pruned ConfigMap/default/exported")
	})
}

func TestObjectThatAnotherHasTakenIsNotPruned(t *testing.T) {
	onSite(t, func(s *site) {
		s.apply(app("1", configMap("a", ""), configMap("b", "")), options{})
		s.patch("ConfigMap/a", "metadata: {"+helmMarks+"}")
		s.apply(app("1", configMap("b", "")).named("other"), options{Adopt: true, Namespace: "default"})
		s.apply(app("2"), options{}).says("kept ConfigMap/default/a the Helm release", "kept ConfigMap/default/b the release other")
	})
}

type helmRecord struct {
	Namespace string           `json:"namespace"`
	Manifest  string           `json:"manifest"`
	Hooks     []map[string]any `json:"hooks"`
	Config    map[string]any   `json:"config"`
}

func TestAdoptionRewritesHelmsRecord(t *testing.T) {
	onSite(t, func(s *site) {
		const namespaceless = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: login}\n"
		upgrade, rest := map[string]any{"events": []any{"pre-upgrade"}}, configMap("left", "")
		record := helmRecord{
			Namespace: "default", Config: map[string]any{"password": "kept"},
			Manifest: claim("data") + namespaceless + deployment("web", "", "") + rest,
			Hooks:    []map[string]any{{"events": []any{"pre-delete"}}, upgrade},
		}
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		s.check(errors.Join(json.NewEncoder(writer).Encode(record), writer.Close()))
		twice := base64.StdEncoding.EncodeToString([]byte(base64.StdEncoding.EncodeToString(packed.Bytes())))
		s.create("helm", object("v1", "Secret", "record, labels: {owner: helm, name: old}", "data: {release: "+twice+"}"))
		s.create("helm", claim("data, "+helmMarks)+deployment("web, "+helmMarks, "", ""))

		s.apply(app("1", claim("data"), deployment("web", "", "envFrom: [{secretRef: {name: login}}]")), options{Adopt: true})
		stored, _ := s.field("Secret/record", "data.release").(string)
		decode := func(r io.Reader) io.Reader { return base64.NewDecoder(base64.StdEncoding, r) }
		reader, err := gzip.NewReader(decode(decode(strings.NewReader(stored))))
		s.check(err)
		var got helmRecord
		s.check(json.NewDecoder(reader).Decode(&got))
		record.Manifest, record.Hooks = rest, []map[string]any{upgrade}
		s.equal("Helm's record", got, record)
	})
}

func TestRenamedRelease(t *testing.T) {
	site1 := cluster.Site{ImagePrefix: "site.example/k8s"}
	for name, o := range map[string]options{"recognised": {Adopt: true}, "named": {RenamedFrom: "old"}} {
		t.Run(name, func(t *testing.T) {
			onSite(t, func(s *site) {
				s.apply(app("1", deployment("web", "", skipAuth), configMap("dropped", ""), claim("data")).named("old"),
					options{Site: site1})
				s.takeEvents()
				s.refuse(hooked("2"), options{}, errkind.Refused, "the release old owns Deployment/default/web")
				s.refuse(hooked("2"), options{RenamedFrom: "typo"}, errkind.BadInput, "no inventory")
				dry := o
				dry.DryRun = true
				s.apply(hooked("2"), dry).says("pruned ConfigMap/default/dropped")
				s.wantEvents()

				s.apply(hooked("2"), o).says("pods pull from site.example/k8s", "pruned ConfigMap/default/dropped",
					"ran Job/default/pre-upgrade")
				s.equal("the variables", s.variables("Deployment/web"), nil)
				s.wantGone("ConfigMap/waybill-inventory-old")
				s.apply(hooked("2"), o).says("unchanged Deployment/default/web")
				s.apply(app("3"), deleting("default/data")).says("pruned Deployment/default/web",
					"pruned PersistentVolumeClaim/default/data")
			})
		})
	}
}

func TestRenameThatIsCutShort(t *testing.T) {
	onSite(t, func(s *site) {
		s.apply(app("1", deployment("web", "", ""), configMap("dropped", "")).named("old"), options{})
		s.cluster.Intercept = func(r *http.Request) error {
			if r.Method == http.MethodDelete {
				return errors.New("killed")
			}
			return nil
		}
		renamed := app("2", deployment("web", "", ""))
		s.refuse(renamed, options{Adopt: true}, errkind.Failed, "killed")
		s.cluster.Intercept = nil
		s.apply(renamed, options{}).says("pruned ConfigMap/default/dropped")
		s.wantGone("ConfigMap/waybill-inventory-old")
	})
}

func TestAdoptionLeavesAReleaseItsOtherObjects(t *testing.T) {
	for _, own := range []string{configMap("own", ""), deployment("own", "", "")} {
		onSite(t, func(s *site) {
			s.apply(app("1", configMap("shared", "old: x"), own).named("first"), options{})
			s.takeEvents()
			s.apply(app("1", configMap("shared", "new: x")), options{Adopt: true}).says("the release first keeps its 1 other objects")
			s.equal("the data", s.field("ConfigMap/shared", "data"), map[string]any{"new": "x"})
			s.refuse(app("1", configMap("shared", "old: x"), own).named("first"), options{}, errkind.Refused, "the release shop owns")
			s.apply(app("2", own).named("first"), options{})
			s.wantEvents()
			s.apply(app("2"), options{})
			s.wantEvents("-shared")
		})
	}
}

func TestNamespacesAndCRDsAreShared(t *testing.T) {
	onSite(t, func(s *site) {
		s.create("helm", object("v1", "Namespace", "web, "+helmMarks, ""))
		common := []string{
			object("v1", "Namespace", "web, annotations: {helm.sh/resource-policy: keep}", ""), crd("Cart", "Namespaced", ""),
		}
		s.apply(app("1", common...).named("first"), options{})
		for range 2 {
			s.apply(app("1", common...), options{}).says("skipped Namespace/web the Helm release",
				"skipped CustomResourceDefinition/carts.example.com")
		}
		changed := app("2", crd("Cart", "Namespaced", "conversion: {strategy: Webhook}"))
		s.refuse(changed, options{}, errkind.Refused, "the release first owns CustomResourceDefinition")
		s.apply(changed, options{Adopt: true}).says("configured CustomResourceDefinition")
	})
}

func TestTwoReleasesCreateOneObject(t *testing.T) {
	onSite(t, func(s *site) {
		// The rival comes between the survey and the write.
		var once sync.Once
		s.cluster.Intercept = func(r *http.Request) error {
			if r.Method == http.MethodPatch && r.URL.Query().Get("fieldManager") == "kubectl-waybill-shop" {
				once.Do(func() {
					if err := s.try(context.Background(), app("1", configMap("contested", "by: rival")).named("rival"),
						options{}).err; err != nil {
						t.Error(err)
					}
				})
			}
			return nil
		}
		s.refuse(app("1", configMap("contested", "by: shop")), options{}, errkind.Refused, "the release rival has taken")
		s.equal("the value", s.field("ConfigMap/contested", "data.by"), "rival")
	})
}

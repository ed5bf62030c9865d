//go:build e2e

package cluster

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/waybill-dev/waybill/cluster"
	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/shop"
)

// plain builds a release of some objects in the namespace default.
func plain(t *testing.T, name, objects string) *built.Release {
	t.Helper()
	return shop.Build(t, name, map[string]string{
		"release.yaml": "apiVersion: waybill.dev/v1\nkind: Release\nname: $NAME\nversion: 2.0.0\nbase: none\n" +
			"components: [{name: plain, manifests: ./plain, namespace: default}]\n",
		"plain/objects.yaml": objects,
	})
}

func testPrune(t *testing.T, s *server) {
	s.apply(t, shop.Build(t, "prune", map[string]string{
		"web/templates/more.yaml": shop.ConfigMap("remade", "") + shop.ConfigMap("kept", ""),
	}), cluster.ApplyOptions{})
	remade, kept := s.configMap(t, "prune", "remade"), s.configMap(t, "prune", "kept")
	remade.SetLabels(nil)
	kept.SetAnnotations(map[string]string{"helm.sh/resource-policy": "keep"})
	check(t, s.objects.Update(t.Context(), remade))
	check(t, s.objects.Update(t.Context(), kept))

	next := plain(t, "prune", shop.ConfigMap("prune", ""))
	s.apply(t, next, cluster.ApplyOptions{NoPrune: true})
	if s.deployment(t, "prune", "web") == nil {
		t.Fatal("it pruned although told not to")
	}
	s.apply(t, next, cluster.ApplyOptions{}).says(t, "pruned Cart/prune/first", "kept Namespace/prune",
		"kept CustomResourceDefinition/carts.prune.example.com")
	if s.deployment(t, "prune", "web") != nil || s.deployment(t, "prune", "operator") != nil ||
		s.get(t, "prune.example.com/v1", "Cart", "prune", "first") != nil {
		t.Error("a dropped object is still there")
	}
	for _, o := range []*unstructured.Unstructured{
		s.get(t, "v1", "Namespace", "", "prune"),
		s.get(t, "apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "carts.prune.example.com"),
		s.configMap(t, "prune", "remade"), s.configMap(t, "prune", "kept"), s.configMap(t, "prune", "waybill-facts"),
	} {
		if o == nil || o.GetDeletionTimestamp() != nil {
			t.Errorf("what must stay is gone or going: %v", o)
		}
	}
}

func testPruneAfterFailure(t *testing.T, s *server) {
	good := plain(t, "failed", shop.ConfigMap("failed-old", ""))
	s.apply(t, good, cluster.ApplyOptions{})
	bad := plain(t, "failed", shop.ConfigMap("failed-new", "")+shop.Deployment("failed", "dnsPolicy: Wrong"))
	wantError(t, s.begin(t.Context(), bad, cluster.ApplyOptions{}).wait(), "dnsPolicy")
	if s.configMap(t, "default", "failed-old") == nil || s.configMap(t, "default", "failed-new") == nil {
		t.Fatal("the failed component must be half applied, and not pruned")
	}
	s.apply(t, good, cluster.ApplyOptions{}).says(t, "pruned ConfigMap/default/failed-new")
}

func testSharedObject(t *testing.T, s *server) {
	s.apply(t, plain(t, "first", shop.ConfigMap("shared", "old: x")+shop.ConfigMap("first", "")), cluster.ApplyOptions{})
	second := plain(t, "second", shop.ConfigMap("shared", "new: x"))
	wantError(t, s.begin(t.Context(), second, cluster.ApplyOptions{}).wait(), "the release first owns ConfigMap/default/shared")
	s.apply(t, second, cluster.ApplyOptions{Adopt: true})
	s.apply(t, plain(t, "first", shop.ConfigMap("first", "")), cluster.ApplyOptions{})
	if data, _, _ := unstructured.NestedStringMap(s.configMap(t, "default", "shared").Object, "data"); len(data) != 1 || data["new"] == "" {
		t.Errorf("the adopted object holds %v", data)
	}
}

func testNewerInventory(t *testing.T, s *server) {
	s.apply(t, plain(t, "newer", shop.ConfigMap("newer-1", "")), cluster.ApplyOptions{Namespace: "kube-public"})
	stored := s.configMap(t, "kube-public", "waybill-inventory-newer")
	check(t, unstructured.SetNestedField(stored.Object, `{"format":3}`, "data", "inventory.json"))
	check(t, s.objects.Update(t.Context(), stored))
	wantError(t, s.begin(t.Context(), plain(t, "newer", shop.ConfigMap("newer-2", "")),
		cluster.ApplyOptions{Namespace: "kube-public"}).wait(), "upgrade Waybill")
	if s.configMap(t, "default", "newer-2") != nil {
		t.Error("it applied all the same")
	}
}

func testImmutable(t *testing.T, s *server) {
	s.apply(t, plain(t, "fixed", shop.Deployment("fixed", "")), cluster.ApplyOptions{})
	uid, force := s.deployment(t, "default", "fixed").GetUID(), cluster.ApplyOptions{Force: true, NoWait: true}
	wantError(t, s.begin(t.Context(), plain(t, "fixed", shop.Deployment("fixed", "dnsPolicy: Wrong")), force).wait(), "dnsPolicy")
	changed := plain(t, "fixed", strings.ReplaceAll(shop.Deployment("fixed", ""), "app:", "name:"))
	wantError(t, s.begin(t.Context(), changed, cluster.ApplyOptions{}).wait(), "use Force")
	both := plain(t, "fixed", strings.ReplaceAll(shop.Deployment("fixed", "dnsPolicy: Wrong"), "app:", "name:"))
	wantError(t, s.begin(t.Context(), both, force).wait(), "dnsPolicy")
	if live := s.deployment(t, "default", "fixed"); live == nil || live.GetUID() != uid {
		t.Fatal("it was deleted for an object that cannot replace it")
	}
	s.apply(t, changed, force).says(t, "created Deployment/default/fixed")
}

func testDryRun(t *testing.T, s *server) {
	r, dry := shop.Build(t, "dry", nil), cluster.ApplyOptions{DryRun: true}
	s.apply(t, r, dry).says(t, "created Namespace/dry", "created ConfigMap/dry/waybill-facts", "created Cart/dry/first",
		"created Deployment/dry/web")
	if s.get(t, "v1", "Namespace", "", "dry") != nil || s.configMap(t, "kube-system", "waybill-inventory-dry") != nil {
		t.Fatal("a dry run wrote something")
	}
	s.apply(t, r, cluster.ApplyOptions{})
	next := shop.Build(t, "dry", map[string]string{"web/templates/extra.yaml": "", "web/templates/web.yaml": shop.Deployment("web", "")})
	s.apply(t, next, dry).says(t, "configured Deployment/dry/web", "pruned ConfigMap/dry/jobs.v1", "unchanged Deployment/dry/operator")
	if s.configMap(t, "dry", "jobs.v1") == nil || s.deployment(t, "dry", "web").GetGeneration() != 1 {
		t.Error("a dry run changed something")
	}
}

func testNullFields(t *testing.T, s *server) {
	const schema = `properties: {spec: {type: object, properties: {login: {type: object}, values: {type: object, nullable: true},
    ports: {type: array, items: {type: object, properties: {name: {type: string}}}}}}}`
	r := plain(t, "nulls", strings.Replace(definition("Note", "notes"), "x-kubernetes-preserve-unknown-fields: true", schema, 1)+
		"---\napiVersion: cafe.example.com/v1\nkind: Note\nmetadata: {name: a}\nspec: {login: null, values: null, ports: [{name: null}]}\n")
	s.apply(t, r, cluster.ApplyOptions{})
	s.apply(t, r, cluster.ApplyOptions{}).says(t, "unchanged Note/default/a")
	if got := fmt.Sprint(s.get(t, "cafe.example.com/v1", "Note", "default", "a").Object["spec"]); got != "map[ports:[map[]] values:<nil>]" {
		t.Errorf("the spec is %s", got)
	}
}

//go:build e2e

package cluster

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fluxcd/pkg/ssa/utils"
	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/cluster"
	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/flux"
	"github.com/waybill-dev/waybill/test/internal/shop"
	"github.com/waybill-dev/waybill/test/internal/tool"
)

// TestDayZero runs the program twice at once on a cluster with no nodes, with the built-in addons, and hands over to Flux.
func TestDayZero(t *testing.T) {
	s, waybill, dir := start(t), tool.Build(t, "waybill"), t.TempDir()
	input := builder.Input{File: filepath.Join(built.Root(t), "examples", "openstack.yaml"), Set: []string{
		"kube_tag=" + built.KubeTag, "monitoring_enabled=true",
	}}
	result, err := builder.New(builder.Options{Source: built.Source{}}).Build(t.Context(), []builder.Input{input}, builder.Resolve)
	check(t, err)
	check(t, registry.WriteFolder(t.Context(), dir, result.Releases[0].Bundle, result.Releases[0].Chart))
	r, err := built.Input(t, input)
	check(t, err)
	site := cluster.Site{Facts: map[string]string{}, ImagePrefix: "site.example/k8s"}
	args := []string{"apply", dir, "--kubeconfig", s.Kubeconfig, "--image-prefix", site.ImagePrefix}
	for _, fact := range r.Facts {
		site.Facts[fact.Name] = "some"
		args = append(args, "--fact", fact.Name+"=some")
	}

	var output strings.Builder
	other := tool.Command(t, waybill, args...)
	other.Stdout, other.Stderr = &output, &output
	check(t, other.Start())
	own := tool.Output(t, tool.Command(t, waybill, args...))
	if err := other.Wait(); err != nil || !strings.Contains(output.String(), "no nodes yet") ||
		!strings.Contains(output.String(), "openstack-credentials") {
		t.Fatalf("%v\n%s", err, &output)
	}
	t.Log(&output)
	if n := strings.Count(own+output.String(), "created     Deployment/kube-system/coredns\n"); n != 1 {
		t.Errorf("CoreDNS was created %d times", n)
	}

	var report struct{ Changes []cluster.Change }
	check(t, json.Unmarshal([]byte(tool.Output(t, tool.Command(t, waybill, append(args, "-o", "json")...))), &report))
	for _, change := range report.Changes {
		if change.Action != "unchanged" {
			t.Errorf("a third apply: %+v", change)
		}
	}
	if len(report.Changes) < len(r.Objects(t)) {
		t.Errorf("it reports %d of %d objects", len(report.Changes), len(r.Objects(t)))
	}
	s.takeOver(t, r, site)
}

// TestArgoCDBuild does what Argo CD's repository server does with an Application: it runs kustomize.
func TestArgoCDBuild(t *testing.T) {
	r := shop.Build(t, "shop", nil)
	generate := func(controller cluster.Controller) []*unstructured.Unstructured {
		const repository = "oci://site.example/shop-bundle"
		text, err := cluster.GitOps(r.Bundle, cluster.GitOpsOptions{For: controller, Repository: repository, Site: cluster.Site{
			Facts: map[string]string{"region": "north"}, ImagePrefix: "site.example:5000/k8s", ImagePullSecrets: []string{"site"},
		}})
		check(t, err)
		return built.Decode(t, text)
	}
	got, want := map[string]map[string]any{}, map[string]map[string]any{}
	sources, _, _ := unstructured.NestedSlice(generate(cluster.ArgoCD)[0].Object, "spec", "sources")
	for _, source := range sources {
		for _, o := range buildAsArgoCD(t, flux.Extract(t, r.Bundle), source.(map[string]any)) {
			name, kept := o.GetKind()+"/"+o.GetName(), o.GetAnnotations()["argocd.argoproj.io/sync-options"] == "Prune=false,Delete=false"
			mustKeep := o.GetKind() == "Namespace" || o.GetKind() == "CustomResourceDefinition" || o.GetName() == "waybill-facts"
			if got[name] != nil || kept != mustKeep {
				t.Errorf("%s is in two sources, or has the wrong annotations: %v", name, o.GetAnnotations())
			}
			o.SetAnnotations(nil)
			got[name] = o.Object
		}
	}
	for _, o := range flux.AppliesAll(t, flux.Extract(t, r.Bundle), generate(cluster.Flux)) {
		o.SetAnnotations(nil)
		if o.GetNamespace() != "flux-system" {
			want[o.GetKind()+"/"+o.GetName()] = o.Object
		}
	}
	if diff := cmp.Diff(want, got); diff != "" || len(got) == 0 {
		t.Errorf("Argo CD's objects differ from Flux's:\n%s", diff)
	}
}

func buildAsArgoCD(t *testing.T, root string, source map[string]any) []*unstructured.Unstructured {
	path, _, _ := unstructured.NestedString(source, "path")
	images, _, _ := unstructured.NestedStringSlice(source, "kustomize", "images")
	patches, _, _ := unstructured.NestedSlice(source, "kustomize", "patches")
	dir := filepath.Join(root, path)
	if images != nil {
		edit := tool.Command(t, tool.Path(t, tool.Main, "kustomize"), append([]string{"edit", "set", "image"}, images...)...)
		edit.Dir = dir
		tool.Output(t, edit)
	}
	file := filepath.Join(dir, "kustomization.yaml")
	text, err := os.ReadFile(file)
	check(t, err)
	added, err := yaml.Marshal(map[string]any{"patches": patches})
	check(t, err)
	check(t, os.WriteFile(file, append(text, added...), 0o600))
	// Argo CD expands a List, as Flux's reader does.
	objects, err := utils.ReadObjects(strings.NewReader(tool.Run(t, tool.Main, "kustomize", "build", dir)))
	check(t, err)
	return objects
}

func TestExampleWorkflows(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join(built.Root(t), "examples", "workflows", "*.yaml"))
	if len(files) == 0 {
		t.Fatal("there are no workflows")
	}
	tool.Run(t, tool.Main, "actionlint", files...)
}

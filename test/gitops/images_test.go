package gitops

import (
	"bytes"
	"encoding/base64"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/cluster"
	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/flux"
)

const namesEverywhere = `apiVersion: v1
kind: Pod
metadata:
  name: p
  annotations: {example.com/sidecar: "up.example.com/sidecar:1"}
spec:
  containers:
    - name: main
      image: up.example.com/main:1
      args: [--agent-image-repository=org/agent, --agent-image-tag=v2, "--extra=logs:up.example.com/logs:1"]
---
apiVersion: example.com/v1
kind: Driver
metadata: {name: d, namespace: default}
spec:
  a: {repository: up.example.com/vendor, image: card, version: "7.2"}
  b: {registry: "up.example.com:5000", repository: team, name: tool, tag: v1}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: c}
data:
  a.yaml: |
    # {{ not a template }}
    registry: docker.io
    first: {image: "busybox:1"}
    second: {image: "org/second:1"}
    whole: up.example.com/whole:1
    inner: "{\"repository\":\"up.example.com/inner\",\"tag\":\"v3\"}"
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: drivers.example.com}
spec:
  versions:
    - name: v1
      schema: {openAPIV3Schema: {properties: {image: {type: string, default: "up.example.com/default:1"}}}}
---
apiVersion: v1
kind: Secret
metadata: {name: s}
data:
  config: `

// The judge is a build for the site's prefix: however a release gets to the site, its objects must be the same.
func TestEveryNameFollowsTheSitesPrefix(t *testing.T) {
	secret := base64.StdEncoding.EncodeToString(
		[]byte("a: {image: org/in-secret:1}\nb: {repository: org/split-in-secret, tag: v1} # \"é\"\n"),
	)
	dir := built.Tree(t, map[string]string{
		"release.yaml": built.Header + "base: none\ncomponents: [{manifests: app.yaml}]\nallow: [{object: Secret/s, risk: secret-data}]\n",
		"app.yaml":     namesEverywhere + secret + "\n",
	})
	build := func(prefix, layout string) *built.Release {
		in := builder.Input{File: filepath.Join(dir, "release.yaml")}
		if prefix != "" {
			in.Set = []string{"container_infra_prefix=" + prefix, "container_infra_layout=" + layout}
		}
		r, err := built.Input(t, in)
		check(t, err)
		return r
	}
	for _, c := range []struct{ prefix, layout string }{{"", "path"}, {"first.example.com/a", "path"}, {"first.example.com", "flat"}} {
		r, want := build(c.prefix, c.layout), build(sitePrefix, c.layout).Objects(t)
		if text := asJSON(t, want); len(r.Images) != 13 || strings.Contains(text, `"up.example.com`) || strings.Contains(text, secret) {
			t.Fatalf("of %d images, some are still upstream: %s", len(r.Images), text)
		}
		got := buildAll(
			t,
			flux.Extract(t, r.Bundle),
			generate(t, r, cluster.GitOpsOptions{For: cluster.Flux, Site: cluster.Site{ImagePrefix: sitePrefix}}),
		)
		unprotect(t, got, "kustomize.toolkit.fluxcd.io/prune", "disabled")
		if diff := cmp.Diff(byName(want), byName(got)); diff != "" {
			t.Errorf("%v, through Flux:\n%s", c, diff)
		}
		// Helm does not render crds/.
		isCRD := func(o *unstructured.Unstructured) bool { return o.GetKind() == "CustomResourceDefinition" }
		for prefix, want := range map[string][]*unstructured.Unstructured{sitePrefix + "/": want, "": r.Objects(t)} {
			if diff := cmp.Diff(byName(slices.DeleteFunc(want, isCRD)), byName(renderChart(t, r, prefix))); diff != "" {
				t.Errorf("%v, through the chart with the prefix %q:\n%s", c, prefix, diff)
			}
		}
	}
}

func renderChart(t *testing.T, r *built.Release, imagePrefix string) []*unstructured.Unstructured {
	t.Helper()
	return renderWith(t, r, map[string]any{"global": map[string]any{"imagePrefix": imagePrefix}}, false)
}

func renderWith(t *testing.T, r *built.Release, given map[string]any, withCRDs bool) (objects []*unstructured.Unstructured) {
	t.Helper()
	chart, err := loader.LoadArchive(bytes.NewReader(r.Chart))
	check(t, err)
	check(t, chartutil.ProcessDependenciesWithMerge(chart, given))
	values, err := chartutil.ToRenderValues(chart, given, chartutil.ReleaseOptions{Name: "any"}, nil)
	check(t, err)
	rendered, err := engine.Render(chart, values)
	check(t, err)
	for _, text := range rendered {
		objects = append(objects, built.Decode(t, []byte(text))...)
	}
	for _, crd := range chart.CRDObjects() {
		if withCRDs {
			objects = append(objects, built.Decode(t, crd.File.Data)...)
		}
	}
	return objects
}

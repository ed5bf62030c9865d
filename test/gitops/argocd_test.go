package gitops

import (
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/waybill-dev/waybill/cluster"
	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/flux"
	"github.com/waybill-dev/waybill/test/internal/shop"
)

func sourcesOf(t *testing.T, file []*unstructured.Unstructured) (sources []map[string]any) {
	t.Helper()
	applications := ofKind(file, "Application")
	if len(applications) != 1 {
		t.Fatalf("there are %d Applications", len(applications))
	}
	list, _, _ := unstructured.NestedSlice(applications[0].Object, "spec", "sources")
	for _, source := range list {
		sources = append(sources, source.(map[string]any))
	}
	return sources
}

// syncedByArgoCD builds the Application's sources, and returns their objects by KIND/NAME. It does not rename images.
func syncedByArgoCD(t *testing.T, r *built.Release, options cluster.GitOpsOptions) map[string]*unstructured.Unstructured {
	t.Helper()
	options.For = cluster.ArgoCD
	root, found := flux.Extract(t, r.Bundle), map[string]*unstructured.Unstructured{}
	for _, source := range sourcesOf(t, generate(t, r, options)) {
		patches, _, _ := unstructured.NestedSlice(source, "kustomize", "patches")
		objects, err := flux.Build(
			root,
			&unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"path": source["path"], "patches": patches}}},
		)
		check(t, err)
		for _, o := range objects {
			found[o.GetKind()+"/"+o.GetName()] = o
		}
	}
	return found
}

func waves(t *testing.T, r *built.Release, options cluster.GitOpsOptions) map[string]int {
	t.Helper()
	found := map[string]int{}
	for name, o := range syncedByArgoCD(t, r, options) {
		wave, err := strconv.Atoi(o.GetAnnotations()["argocd.argoproj.io/sync-wave"])
		check(t, err)
		found[name] = wave
	}
	return found
}

// wantOrder checks that each of the objects is in a later wave than the one before.
func wantOrder(t *testing.T, waves map[string]int, names ...string) {
	t.Helper()
	for i, name := range names {
		if wave, ok := waves[name]; !ok || (i > 0 && wave <= waves[names[i-1]]) {
			t.Errorf("%s is missing or too early: %v", name, waves)
		}
	}
}

func TestArgoCDGetsAnArtifactThatItAccepts(t *testing.T) {
	r, repository := publish(t, shop.Write(t, "shop", nil))
	objects := generate(t, r, cluster.GitOpsOptions{For: cluster.ArgoCD, Repository: repository, PlainHTTP: true})
	for _, source := range sourcesOf(t, objects) {
		field := func(name string) string { return source[name].(string) }
		if field("repoURL") != repository || field("targetRevision") != r.Digest.String() ||
			r.File(field("path")+"/kustomization.yaml") == nil {
			t.Errorf("the source is wrong in %s", asJSON(t, source))
		}
		text, err := crane.Manifest(
			strings.TrimPrefix(field("repoURL"), "oci://")+"@"+field("targetRevision"),
			crane.WithAuth(authn.Anonymous),
		)
		check(t, err)
		manifest, err := v1.ParseManifest(strings.NewReader(string(text)))
		check(t, err)
		// Argo CD 3.1.0 takes no index, and exactly one layer of a type that it knows.
		if manifest.MediaType != types.OCIManifestSchema1 || len(manifest.Layers) != 1 || manifest.Layers[0].MediaType != types.OCILayer {
			t.Errorf("the manifest is %s", text)
		}
	}
	got, _, _ := unstructured.NestedStringMap(ofKind(objects, "Secret")[0].Object, "stringData")
	if diff := cmp.Diff(map[string]string{"type": "oci", "url": repository, "insecureOCIForceHttp": "true"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestWaves(t *testing.T) {
	wantOrder(t, waves(t, shop.Build(t, "shop", nil), cluster.GitOpsOptions{}), "Namespace/shop", "Deployment/operator", "Deployment/web")
	got := waves(t, shop.Build(t, "shop", shop.StarvingOverlay()), cluster.GitOpsOptions{})
	if got["Deployment/operator"] != got["ConfigMap/site"] || got["Deployment/web"] != got["ConfigMap/site"] {
		t.Errorf("a pod's wave waits for it before the wave of its ConfigMap: %v", got)
	}
}

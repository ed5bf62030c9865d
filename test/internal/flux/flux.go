// Package flux does with Flux's own libraries what its controllers do with a Kustomization.
package flux

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/fluxcd/pkg/kustomize"
	"github.com/fluxcd/pkg/ssa/utils"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/waybill-dev/waybill/bundle"
)

// Extract writes a bundle's files into a temporary folder, and returns it.
func Extract(t testing.TB, b *bundle.Bundle) string {
	t.Helper()
	root := t.TempDir()
	for name, content := range b.Files() {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o700))
		check(t, os.WriteFile(filepath.Join(root, name), content, 0o600))
	}
	return root
}

// Build returns the objects of a Kustomization whose source is in root.
func Build(root string, kustomization *unstructured.Unstructured) ([]*unstructured.Unstructured, error) {
	path, _, err := unstructured.NestedString(kustomization.Object, "spec", "path")
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(root, path)
	// Flux writes its patches into the folder's own file.
	file := filepath.Join(dir, "kustomization.yaml")
	if original, err := os.ReadFile(file); err == nil {
		defer os.WriteFile(file, original, 0o600) //nolint:errcheck // the next build would fail
	}
	if _, err := kustomize.NewGenerator(root, *kustomization).WriteFile(dir); err != nil {
		return nil, err
	}
	resources, err := kustomize.SecureBuild(root, dir, false)
	if err != nil {
		return nil, err
	}
	text, err := resources.AsYaml()
	if err != nil {
		return nil, err
	}
	return utils.ReadObjects(bytes.NewReader(text))
}

// Applies returns the objects that a Kustomization writes. It leaves out those that it only lists, so as to prune them later.
func Applies(t testing.TB, root string, kustomization *unstructured.Unstructured) []*unstructured.Unstructured {
	t.Helper()
	objects, err := Build(root, kustomization)
	check(t, err)
	return slices.DeleteFunc(objects, func(o *unstructured.Unstructured) bool {
		apply := o.GetAnnotations()["kustomize.toolkit.fluxcd.io/ssa"]
		return apply == "Ignore" || apply == "IfNotPresent"
	})
}

// AppliesAll returns the objects that the Kustomizations in a file write, in their order.
func AppliesAll(t testing.TB, root string, file []*unstructured.Unstructured) (all []*unstructured.Unstructured) {
	t.Helper()
	for _, o := range file {
		if o.GetKind() == "Kustomization" {
			all = append(all, Applies(t, root, o)...)
		}
	}
	return all
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

package builds_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/test/internal/built"
)

// everyKindOfFile returns a release at sites/oslo/release.yaml that names every kind of file, most of them above its own folder.
func everyKindOfFile() fstest.MapFS {
	tree := fstest.MapFS{"links/web": {Mode: fs.ModeSymlink, Data: []byte("../kustomize/web")}}
	for name, content := range (files{
		"sites/oslo/release.yaml": bare + `extends: [../../base.yaml]
overlays: [../../patch]
components:
  - {chart: ../../charts/app, valuesFiles: [values.yaml]}
  - {manifests: ../../plain}
  - {kustomize: ../../links/web}
  - {chart: "oci://charts.example.com/remote", version: 1.0.0}
`,
		"sites/oslo/values.yaml":            "greeting: hei\n",
		"base.yaml":                         built.Header + "images: [a.example.com/extra:1]\n",
		"charts/app/Chart.yaml":             appChart + "dependencies: [{name: sub, version: 1.0.0, repository: 'file://../sub'}]\n",
		"charts/app/.helmignore":            "ignored.yaml\n",
		"charts/app/templates/ignored.yaml": configMap("ignored", "a: b"),
		"charts/app/templates/app.yaml":     configMap("app", "greeting: {{ .Values.greeting }}"),
		"charts/sub/Chart.yaml":             "apiVersion: v2\nname: sub\nversion: 1.0.0\n",
		"charts/sub/templates/sub.yaml":     configMap("sub", "a: b"),
		"plain/nested/plain.yaml":           deployment("plain", "a.example.com/plain:1"),
		"kustomize/web/kustomization.yaml":  "resources: [../base]\n",
		"kustomize/base/kustomization.yaml": "resources: [web.yaml]\n",
		"kustomize/base/web.yaml":           deployment("web", "a.example.com/web:1"),
		"patch/kustomization.yaml":          overlayHead + "resources: [added.yaml]\n",
		"patch/added.yaml":                  configMap("added", "a: b"),
	}) {
		tree[name] = &fstest.MapFile{Data: []byte(content)}
	}
	return tree
}

func TestATreeInMemoryBuildsToTheSameDigestAsOnDisk(t *testing.T) {
	t.Parallel()
	const file = "sites/oslo/release.yaml"
	tree := everyKindOfFile()
	remote := chartArchive(t, "remote", "1.0.0", "remote")
	online := builder.New(builder.Options{Source: chartSource{charts: map[string][]byte{"oci://charts.example.com/remote 1.0.0": remote}}})
	locked, err := online.Lock(t.Context(), []builder.Input{{FS: tree, File: file}}, builder.LockOptions{Vendor: true})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "a lock and a chart to write", len(locked.Files), 2)
	for name, content := range locked.Files {
		tree[filepath.ToSlash(name)] = &fstest.MapFile{Data: content}
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}

	// With no Source, the pins and the remote chart can only come from the tree.
	offline := builder.New(builder.Options{})
	digests := map[string]bool{}
	for _, in := range []builder.Input{
		{File: filepath.Join(dir, file)}, {FS: tree, File: file}, {FS: tree, File: "/" + file}, {FS: os.DirFS(dir), File: file},
	} {
		result, err := offline.Build(t.Context(), []builder.Input{in}, builder.Locked)
		if err != nil {
			t.Fatalf("%T %s: %v", in.FS, in.File, err)
		}
		equal(t, "components", len(result.Releases[0].Metadata.Components), 5)
		equal(t, "images", len(result.Releases[0].Metadata.Images), 3)
		digests[result.Releases[0].Bundle.Digest().String()] = true
	}
	equal(t, "different digests", len(digests), 1)
}

func TestNoPathLeadsOutOfATree(t *testing.T) {
	t.Parallel()
	dir := built.Tree(t, files{"outside.yaml": configMap("outside", "a: b"), "tree/empty": ""})
	for _, name := range []string{"../outside.yaml", filepath.Join(dir, "outside.yaml")} {
		release := strings.NewReader(bare + "components: [{manifests: '" + name + "'}]\n")
		_, err := built.Input(t, builder.Input{FS: os.DirFS(filepath.Join(dir, "tree")), File: "-", Stdin: release})
		wantErrors(t, err, `stdin:6: .*outside.yaml does not exist`)
	}
}

func TestInputsInDifferentTreesShareNoLock(t *testing.T) {
	t.Parallel()
	var inputs []builder.Input
	for _, image := range []string{"a.example.com/x:1", "a.example.com/y:1"} {
		tree := fstest.MapFS{"release.yaml": {Data: []byte(bare + "images: [" + image + "]\n")}}
		inputs = append(inputs, builder.Input{FS: tree, File: "release.yaml"})
	}
	_, err := builder.New(builder.Options{Source: built.Source{}}).Lock(t.Context(), inputs, builder.LockOptions{})
	wantErrors(t, err, `release.lock: .*different file systems`)
}

package builds_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/internal/artifact"
	"github.com/waybill-dev/waybill/test/errkind"
	"github.com/waybill-dev/waybill/test/internal/built"
)

// chartArchive packs a chart whose one ConfigMap holds its value `word`.
func chartArchive(t *testing.T, name, version, word string) []byte {
	t.Helper()
	archive, _, err := artifact.Tarball(map[string][]byte{
		name + "/Chart.yaml":       []byte("apiVersion: v2\nname: " + name + "\nversion: " + version + "\n"),
		name + "/values.yaml":      []byte("word: " + word + "\n"),
		name + "/templates/c.yaml": []byte(configMap("{{ .Chart.Name }}", "word: {{ .Values.word }}")),
	})
	if err != nil {
		t.Fatal(err)
	}
	return archive
}

func TestEveryLocalFormOfComponent(t *testing.T) {
	r := build(t, files{
		"release.yaml": bare + `components:
  - {chart: ./folder, namespace: shop, valuesFiles: [values.yaml], values: {b: inline, sub: {word: parent}}, switch: shop}
  - {chart: packed-1.0.0.tgz, needs: [plain]}
  - {kustomize: ./overlays/prod}
  - {name: plain, manifests: ./plain}
  - {path: single.yaml}
`,
		"values.yaml": "a: file\nb: file\n",
		"folder/Chart.yaml": "apiVersion: v2\nname: folder\nversion: 2.0.0\ndependencies:\n" +
			"- {name: sub, version: 1.0.0, repository: file://../sub}\n",
		"folder/values.yaml": "a: chart\nb: chart\nc: chart\n",
		"folder/templates/c.yaml": configMap("folder", "all: {{ .Values.a }} {{ .Values.b }} {{ .Values.c }} {{ .Release.Namespace }} "+
			`{{ .Capabilities.KubeVersion }} {{ .Capabilities.APIVersions.Has "policy/v1/PodDisruptionBudget" }} {{ `+
			`.Capabilities.APIVersions.Has "policy/v1beta1" }}`),
		"folder/templates/NOTES.txt":    "not an object",
		"folder/.helmignore":            "ignored.yaml\n",
		"folder/templates/ignored.yaml": "{{ fail }}",
		"sub/Chart.yaml":                "apiVersion: v2\nname: sub\nversion: 1.0.0\n",
		"sub/templates/c.yaml":          configMap("sub", "word: {{ .Values.word }}"),
		"packed-1.0.0.tgz":              string(chartArchive(t, "packed", "1.0.0", "packed")),
		"overlays/prod/kustomization.yaml": "resources: [../base]\nnamePrefix: prod-\n" +
			"configMapGenerator: [{name: g, files: [k=g.txt], options: {disableNameSuffixHash: true}}]\n",
		"overlays/prod/g.txt":              "generated",
		"overlays/base/kustomization.yaml": "resources: [c.yaml]\n",
		"overlays/base/c.yaml":             configMap("base", "a: b"),
		"plain/deep/list.json": `{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": ` +
			`"ServiceAccount", "metadata": {"name": "s"}}]}`,
		"plain/README.md": "not an object",
		"single.yaml":     "\ufeff" + strings.ReplaceAll("---\n"+configMap("single", "a: b")+"---\n", "\n", "\r\n"),
	}, "kube_tag=v1.30.2")
	equal(t, "objects", objectNames(t, r), []string{
		"Namespace/shop", "ConfigMap/shop/folder", "ConfigMap/shop/sub", "ServiceAccount/default/s", "ConfigMap/default/packed",
		"ConfigMap/default/prod-base", "ConfigMap/default/prod-g", "ConfigMap/default/single",
	})
	equal(t, "values", configValue(t, r, "folder", "all"), "file inline chart shop v1.30.2 true false")
	equal(t, "the dependency's values", configValue(t, r, "sub", "word"), "parent")
	equal(t, "the switch", r.Labels["shop"], "true")
}

// chartSource serves archives by "source version".
type chartSource struct {
	built.Source
	charts map[string][]byte
}

func (s chartSource) FetchChart(_ context.Context, source, version string) ([]byte, error) {
	if archive, ok := s.charts[source+" "+version]; ok {
		return archive, nil
	}
	return nil, fs.ErrNotExist
}

func write(t *testing.T, result *builder.Result, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	for path, content := range result.Files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestRemoteChartsAreLockedCachedAndVendored(t *testing.T) {
	in := []builder.Input{input(t, files{
		"release.yaml": bare + `components:
  - {chart: "oci://r.example.com/charts/one", version: 1.0.0}
  - {name: two, chart: "https://charts.example.com/stable", version: 2.0.0}
  - {name: twin, chart: "https://charts.example.com/stable", version: 2.0.0}
  - {chart: ./app}
`,
		"app/Chart.yaml": appChart + "dependencies: [{name: three, version: ^3, repository: 'https://charts.example.com/stable/'}]\n",
	})}
	source := chartSource{charts: map[string][]byte{
		"oci://r.example.com/charts/one 1.0.0":         chartArchive(t, "one", "1.0.0", "first"),
		"https://charts.example.com/stable/two 2.0.0":  chartArchive(t, "two", "2.0.0", "first"),
		"https://charts.example.com/stable/twin 2.0.0": chartArchive(t, "twin", "2.0.0", "first"),
		"https://charts.example.com/stable/three ^3":   chartArchive(t, "three", "3.1.0", "first"),
	}}
	cache := t.TempDir()
	first, err := builder.New(builder.Options{Source: source, CacheDir: cache}).Build(t.Context(), in, builder.Resolve)
	write(t, first, err)
	wantMatch(t, string(first.Files[lockOf(in[0])]), `version: \^3\n  resolved: 3.1.0\n  digest: sha256:`)

	sameDigest := func(options builder.Options) {
		t.Helper()
		again, err := builder.New(options).Build(t.Context(), in, builder.Locked)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, "digest", again.Releases[0].Bundle.Digest(), first.Releases[0].Bundle.Digest())
	}
	sameDigest(builder.Options{CacheDir: cache})

	source.charts["oci://r.example.com/charts/one 1.0.0"] = chartArchive(t, "one", "1.0.0", "changed")
	_, err = builder.New(builder.Options{Source: source}).Build(t.Context(), in, builder.Locked)
	equal(t, "exit code for a chart that changed at its source", errkind.Of(err), errkind.Refused)

	vendored, err := builder.New(builder.Options{CacheDir: cache}).Lock(t.Context(), in, builder.LockOptions{Vendor: true})
	write(t, vendored, err)
	equal(t, "vendored charts", len(vendored.Files), 4)
	sameDigest(builder.Options{})

	updated, err := builder.New(builder.Options{Source: source}).Lock(t.Context(), in, builder.LockOptions{Update: true})
	write(t, updated, err)
	equal(t, "after an update: the lock and a chart to write, and a chart to remove", []int{len(updated.Files), len(updated.Obsolete)},
		[]int{2, 1})
}

func TestEntriesThatCannotBeLoaded(t *testing.T) {
	for entry, want := range map[string]string{
		`{name: x}`:                        `needs exactly one source`,
		`{path: gone}`:                     `gone does not exist`,
		`{chart: "oci://r.example.com/x"}`: `has no version`,
		`{chart: "oci://r.example.com/x", version: 1}`:  `does not exist`,
		`{chart: "https://u:p@r.example.com/x.tgz"}`:    `holds credentials`,
		`{kustomize: "https://example.com/x"}`:          `is remote`,
		`{manifests: c.yaml, values: {a: b}}`:           `only a chart takes values`,
		`{chart: app, version: 9.9.9}`:                  `does not have the version 9.9.9`,
		`{chart: app, values: {count: many}}`:           `do not fit its schema.*count`,
		`{chart: app}, {name: app, manifests: c.yaml}`:  `component named app already`,
		`{manifests: app}`:                              `is a Helm chart`,
		`{manifests: notes.yaml}`:                       `notes.yaml:1: .*not a Kubernetes object`,
		`{chart: app, values: {count: 1, broken: yes}}`: `templates/c.yaml:1.*no good`,
	} {
		t.Run(entry, func(t *testing.T) {
			refused(t, app(files{
				"release.yaml": bare + "components: [" + entry + "]\n", "c.yaml": configMap("c", "a: b"), "notes.yaml": "a: b",
				"app/values.schema.json": `{"properties": {"count": {"type": "integer"}}}`,
				"app/templates/c.yaml":   `{{ if .Values.broken }}{{ fail "no good" }}{{ end }}`,
			}), want)
		})
	}
}

func TestAnEmptyFileOfManifestsIsReported(t *testing.T) {
	r := build(t, files{"release.yaml": bare + "components: [{manifests: export.yaml}]\n", "export.yaml": ""})
	wantProblems(t, r.Problems, `export.yaml: warning: it holds no object`)
}

func TestARemoteArchiveIsCheckedAgainstItsEntry(t *testing.T) {
	const url = "https://charts.example.com/web-app-1.0.0.tgz"
	withHosts, _, err := artifact.Tarball(map[string][]byte{
		"app/Chart.yaml": []byte(appChart), "app/component.yaml": []byte(componentHead),
	})
	if err != nil {
		t.Fatal(err)
	}
	plain := chartArchive(t, "web-app", "1.0.0", "a")
	b := builder.New(builder.Options{
		Source: chartSource{charts: map[string][]byte{url + " ": plain, url + " 9.9.9": plain, url + " 1.0.0": withHosts}},
	})
	try := func(more string) (*builder.Result, error) {
		return b.Build(t.Context(), []builder.Input{input(t,
			files{"release.yaml": bare + "components: [{chart: '" + url + "'" + more + "}]\n"})}, builder.Resolve)
	}
	result, err := try("")
	write(t, result, err)
	equal(t, "name", result.Releases[0].Metadata.Components[0].Name, "web-app")
	_, err = try(", version: 9.9.9")
	wantErrors(t, err, `has the version 1.0.0, not 9.9.9`)
	_, err = try(", version: 1.0.0")
	wantErrors(t, err, `has a component.yaml.*helm pull`)
}

func TestComponentsThatShareANamespace(t *testing.T) {
	r := build(t, files{
		"release.yaml": bare + "components: [{manifests: b.yaml, namespace: both}, {manifests: c.yaml, namespace: both}]\n",
		"b.yaml":       configMap("b", "a: b"), "c.yaml": configMap("c", "a: b"),
	})
	equal(t, "c's needs", r.Components[1].Needs, []string{"b"})
	withoutB := build(t, files{
		"release.yaml": bare + "components: [{chart: c.tgz, values: {b: {enabled: false}}}]\n", "c.tgz": string(r.Chart),
	})
	equal(t, "the chart without b", objectNames(t, withoutB), []string{"Namespace/both", "ConfigMap/both/c"})
}

// A template that trims the line break after --- leaves the next text on the separator's line, which Helm accepts.
func TestDocumentsAreSeparatedAsInHelm(t *testing.T) {
	for _, separator := range []string{"---# a comment\n", "---", "--- ", "--- # a comment\r\n", "---\n---#\n"} {
		t.Run(separator, func(t *testing.T) {
			r := build(t, app(files{"app/templates/c.yaml": separator + configMap("a", "v: one") + separator + configMap("b", "v: two")}))
			equal(t, "first", configValue(t, r, "a", "v"), "one")
			equal(t, "second", configValue(t, r, "b", "v"), "two")
		})
	}
}

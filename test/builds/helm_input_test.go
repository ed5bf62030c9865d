package builds_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/internal/artifact"
	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/hostfiles"
)

// packed returns the .tgz of a chart's files.
func packed(t *testing.T, chart files) string {
	t.Helper()
	inFolder := map[string][]byte{}
	for name, content := range chart {
		inFolder["chart/"+name] = []byte(content)
	}
	archive, _, err := artifact.Tarball(inFolder)
	if err != nil {
		t.Fatal(err)
	}
	return string(archive)
}

func under(dir string, tree files) files {
	moved := files{}
	for name, content := range tree {
		moved[dir+"/"+name] = content
	}
	return moved
}

// awkwardData is content that a reader of text would change.
func awkwardData() files {
	return files{
		"answer.http": "HTTP/1.1 503 Busy\r\n\r\nbusy\r\n", "old-mac.txt": "a\rb\r", "wide.json": "\xff\xfe{\x00}\x00",
		"dos.bat": "exit\r\n\x1a", "latin.conf": "# caf\xe9\nx\n", "settings.yaml": "a: b\r\n",
	}
}

func TestAChartsDataFilesKeepTheirBytes(t *testing.T) {
	chart := under("files", awkwardData())
	chart["Chart.yaml"] = appChart
	chart["files/marked.txt"] = "\ufeffHelm drops the mark"
	chart["templates/_text.tpl"] = "{{ define \"text\" }}a\r\nb{{ end }}"
	chart["templates/c.yaml"] = configMap("c", `included: {{ include "text" . | quote }}`) +
		"{{ range $name, $_ := .Files.Glob \"files/*\" }}\n  {{ base $name }}: {{ $.Files.Get $name | b64enc }}{{ end }}"
	fromFolder := build(t, app(under("app", chart)))
	for name, content := range awkwardData() {
		equal(t, name, configValue(t, fromFolder, "c", name), base64.StdEncoding.EncodeToString([]byte(content)))
	}
	equal(t, "a byte order mark", configValue(t, fromFolder, "c", "marked.txt"),
		base64.StdEncoding.EncodeToString([]byte("Helm drops the mark")))
	equal(t, "a template's text", configValue(t, fromFolder, "c", "included"), "a\r\nb")
	fromArchive := build(t, files{"release.yaml": bare + "components: [{chart: app.tgz}]\n", "app.tgz": packed(t, chart)})
	equal(t, "the digest from a .tgz", fromArchive.Digest, fromFolder.Digest)
}

func TestHostTemplatesGetUnixLineEndsAndHostFilesKeepTheirs(t *testing.T) {
	chart := files{
		"Chart.yaml": appChart,
		"component.yaml": componentHead +
			"hostFiles: [{path: /etc/a.conf, template: host/a.conf}, {path: /etc/b.http, file: host/b.http}]\n",
		"host/a.conf": "a\r\n{{ include \"b\" . }}\r\n", "host/_b.tpl": "{{ define \"b\" }}b\r\nc{{ end }}", "host/b.http": "a\r\nb\r\n",
	}
	for _, tree := range []files{
		app(under("app", chart)), {"release.yaml": bare + "components: [{chart: a.tgz}]\n", "a.tgz": packed(t, chart)},
	} {
		host := hostfiles.Fill(t, build(t, tree), "worker", nil)
		equal(t, "the template", host.Text("/etc/a.conf"), "a\nb\nc\n")
		equal(t, "the file", host.Text("/etc/b.http"), "a\r\nb\r\n")
	}
}

// valuesSeen returns the JSON of the values that a template sees.
func valuesSeen(t *testing.T, chartValues string, valuesFiles ...string) string {
	t.Helper()
	tree := app(files{"app/values.yaml": chartValues, "app/templates/c.yaml": configMap("c", "all: {{ toJson .Values | quote }}")})
	var names []string
	for i, content := range valuesFiles {
		names = append(names, fmt.Sprint(i, ".yaml"))
		tree[names[i]] = content
	}
	tree["release.yaml"] = bare + "components: [{chart: app, valuesFiles: [" + strings.Join(names, ", ") + "]}]\n"
	return configValue(t, build(t, tree), "c", "all")
}

func TestValuesAreReadAsHelmReadsThem(t *testing.T) {
	for name, c := range map[string]struct {
		chart string
		files []string
		want  string
	}{
		"documents in a file": {
			"a: 0\nz: 0", []string{"a: 1\nm: {x: 1, k: 1}\n---\n# none\n---\nm: {x: 2}"}, `{"a":1,"m":{"k":1,"x":2},"z":0}`,
		},
		"documents in the chart": {
			"---\na: 1\nm: {x: 1, k: 1}\n--- # more\r\nm: {x: 2}\nb: |\n  text\n", nil, `{"a":1,"b":"text\n","m":{"k":1,"x":2}}`,
		},
		"old line ends":          {"a: 1\r---\ra: 2\r", nil, `{"a":2}`},
		"a file merges as one":   {"", []string{"m: {a: 1}", "m: null\n---\nm: {b: 2}"}, `{"m":{"a":1,"b":2}}`},
		"null removes a default": {"a: 1\nb: 1\nm: {c: 1, d: 1}", []string{"a: 2\n---\na:\nm: {c: }"}, `{"b":1,"m":{"d":1}}`},
		"empty files":            {"a: 1", []string{"", "# nothing\n", "---\n", "null"}, `{"a":1}`},
		"a repeated key":         {"", []string{"m: {a: 1}\nm: {b: 2}"}, `{"m":{"b":2}}`},
		"a merge key after a key": {
			"", []string{"b: &b {k: 1}\nearly: {<<: *b, k: 2}\nlate: {k: 2, <<: *b}"}, `{"b":{"k":1},"early":{"k":2},"late":{"k":1}}`,
		},
		"folded text": {"", []string{"a: >\n  one\n    two\n  three\n"}, `{"a":"one\n  two\nthree\n"}`},
	} {
		t.Run(name, func(t *testing.T) { equal(t, "values", valuesSeen(t, c.chart, c.files...), c.want) })
	}
}

// sigs.k8s.io/yaml is the parser that Helm gives a values file to.
func TestAnyValuesFileMeansWhatItMeansToHelm(t *testing.T) {
	scalars := rapid.SampledFrom([]string{
		"yes", "'yes'", "Off", "0644", "0o17", "1e3", "1_000", "1.10", "0x1F", "12:30", "2001-12-14", "2001-12-14T21:59:43Z", `"a\r\n"`,
		"!!str 5",
		"''", "[a, {b: 1}]", "{t: 2001-12-14T21:59:43Z}", "*base", "{<<: *base, k: 2}", "{k: 2, <<: [*base, {k: 3, j: 3}]}", "a # b",
		"a\n  b\n\n  c",
		"|\n  a\n\n", "|+\n  a\n\n", "|2\n    a\n  b", ">\n  a\n    b\n  c", ">-\n\n  a\n\n  b", "|\n  a\n  \tb ", "9007199254740993",
		"[{a: }]", "'<<'",
	})
	rapid.Check(t, func(r *rapid.T) {
		text := "base: &base {k: 1}\n"
		for _, value := range rapid.SliceOfN(scalars, 1, 8).Draw(r, "values") {
			text += rapid.SampledFrom([]string{"a", "b", "c", "d", "on", "1"}).Draw(r, "key") + ": " + value + "\n"
		}
		var parsed map[string]any
		if err := yaml.Unmarshal([]byte(text), &parsed); err != nil {
			r.Fatal(err)
		}
		want, _ := json.Marshal(parsed)
		if got := valuesSeen(t, "", text); got != string(want) {
			r.Fatalf("%s\ngot  %s\nwant %s", text, got, want)
		}
	})
}

func TestASubchartsValuesMayHaveSeveralDocuments(t *testing.T) {
	r := build(t, app(files{"app/charts/sub-1.0.0.tgz": packed(t, files{
		"Chart.yaml": "{apiVersion: v2, name: sub, version: 1.0.0}", "values.yaml": "word: first\n---\nword: second\n",
		"templates/c.yaml": configMap("sub", "word: {{ .Values.word }}"),
	})}))
	equal(t, "word", configValue(t, r, "sub", "word"), "second")
}

func TestObjectsKeepTheLastValueOfAKeyAsKubectlDoes(t *testing.T) {
	r := build(t, app(files{"app/templates/c.yaml": configMap("c", "k: own\n  <<: {k: merged}") + "---\n" +
		strings.Replace(deployment("web", "r.example.com/live:1"), "name: main,", "name: main, image: r.example.com/dead:1,", 1)}))
	equal(t, "k", configValue(t, r, "c", "k"), "merged")
	equal(t, "images", len(r.Images), 1)
}

func buildFrom(t *testing.T, source builder.Source, in builder.Input) (*built.Release, string) {
	t.Helper()
	result, err := builder.New(builder.Options{Source: source}).Build(t.Context(), []builder.Input{in}, builder.Resolve)
	write(t, result, err)
	b, err := result.Releases[0].Bundle.Read()
	if err != nil {
		t.Fatal(err)
	}
	return &built.Release{Bundle: b, Problems: result.Problems}, string(result.Files[lockOf(in)])
}

func TestEachAliasGetsItsOwnVersion(t *testing.T) {
	const repository = "https://charts.example.com"
	one, two := chartArchive(t, "db", "1.0.0", "one"), chartArchive(t, "db", "2.0.0", "two")
	source := chartSource{charts: map[string][]byte{
		repository + "/db 1.0.0": one, repository + "/db 2.0.0": two, repository + "/db >=1": two, "@team/db 1.0.0": one,
		"@team/db >=1": two,
	}}
	listing := func(from, newest string) string {
		return fmt.Sprintf("dependencies:\n- {name: db, alias: new, version: %q, repository: %q}\n"+
			"- {name: db, alias: old, version: 1.0.0, repository: %[2]q}\n",
			newest, from)
	}
	chartLock := strings.NewReplacer(" alias: new,", "", " alias: old,", "").Replace(listing(repository, "2.0.0"))
	for name, more := range map[string]files{
		"ranges that overlap": {"app/Chart.yaml": appChart + listing(repository, ">=1")},
		"Chart.lock":          {"app/Chart.yaml": appChart + listing(repository, ">0"), "app/Chart.lock": chartLock},
		"one of them held":    {"app/Chart.yaml": appChart + listing(repository, "2.0.0"), "app/charts/db-1.0.0.tgz": string(one)},
		"requirements.yaml": {
			"app/Chart.yaml": "{name: app, version: 1.0.0}", "app/requirements.yaml": listing(repository, ">0"),
			"app/requirements.lock": chartLock,
		},
		"@name":             {"app/Chart.yaml": appChart + listing("@team", ">=1")},
		"alias:name":        {"app/Chart.yaml": appChart + listing("alias:team", ">=1")},
		"@name and its URL": {"app/Chart.yaml": appChart + listing("@unknown", ">0"), "app/Chart.lock": chartLock},
	} {
		t.Run(name, func(t *testing.T) {
			for range 8 { // Helm loads subcharts in a map's order
				r, _ := buildFrom(t, source, input(t, app(more)))
				equal(t, "words", configValue(t, r, "old", "word")+" "+configValue(t, r, "new", "word"), "one two")
			}
		})
	}
	refused(t, app(files{
		"app/Chart.yaml": appChart + "dependencies: [{name: db, alias: other, version: 2.0.0, repository: 'file://../db'}]\n",
		"db/Chart.yaml":  "{apiVersion: v2, name: db, version: 1.0.0}",
	}), `depends on db 2.0.0 under an alias, but .*db has db 1.0.0`)
}

func TestLinksInAChartAreFollowed(t *testing.T) {
	in := input(t,
		app(files{"shared/c.yaml": configMap("c", "a: b"), "shared/notes.bak": "{{ fail }}", "app/.helmignore": "\ufeff*.bak\r\n"}))
	if err := os.Symlink("../shared", filepath.Join(filepath.Dir(in.File), "app", "templates")); err != nil {
		t.Fatal(err)
	}
	r, _ := buildFrom(t, built.Source{}, in)
	equal(t, "objects", objectNames(t, r), []string{"ConfigMap/default/c"})
}

func TestKindsWhoseCRDIsElsewhere(t *testing.T) {
	var objects strings.Builder
	for _, kind := range []string{
		"postgresql.cnpg.io/v1 Cluster", "cluster.x-k8s.io/v1beta1 ClusterClass", "example.com/v1 ClusterIssuer", "example.com/v1 Node",
		"cert-manager.io/v1 ClusterIssuer", "kyverno.io/v1 ClusterPolicy", "rbac.authorization.k8s.io/v1 ClusterRole",
	} {
		apiVersion, kind, _ := strings.Cut(kind, " ")
		fmt.Fprintf(&objects, "---\n{apiVersion: %s, kind: %s, metadata: {name: a}}\n", apiVersion, kind)
	}
	r := build(t,
		app(files{"release.yaml": bare + "components: [{chart: app, namespace: shop}]\n", "app/templates/all.yaml": objects.String()}))
	equal(t, "objects", objectNames(t, r), []string{
		"Namespace/shop", "ClusterRole/a", "Cluster/shop/a", "ClusterClass/shop/a", "ClusterIssuer/a", "ClusterIssuer/shop/a",
		"ClusterPolicy/a", "Node/shop/a",
	})
}

//go:build e2e

// Package chart_test judges bundles and charts with stock helm, kustomize and crane.
package chart_test

import (
	"encoding/json"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/tool"
	"github.com/waybill-dev/waybill/test/standin"
)

func helms() []string { return []string{tool.Main, tool.Previous} }

func TestHelmLintsEveryComponent(t *testing.T) {
	root := built.Root(t)
	charts, _ := filepath.Glob(filepath.Join(root, "charts", "*", "Chart.yaml"))
	args := []string{"lint", "--strict", filepath.Join(root, "examples", "billing", "chart")}
	for _, chart := range charts {
		args = append(args, filepath.Dir(chart))
	}
	for _, helm := range helms() {
		if out := tool.Run(t, helm, "helm", args...); len(charts) == 0 || !strings.Contains(out, " 0 chart(s) failed") {
			t.Error(out)
		}
	}
}

// A published is a release in the reference registry, with its files in dir.
type published struct {
	bundle.Metadata
	prefix, dir, archive string
}

func publish(t *testing.T, waybill, file, prefix string, args ...string) *published {
	t.Helper()
	upstream := httptest.NewServer(standin.New(standin.Options{}))
	defer upstream.Close()
	run := func(args ...string) []byte { return []byte(tool.Output(t, tool.Command(t, waybill, args...))) }
	work, from := t.TempDir(), "--images-from=oci://"+upstream.Listener.Addr().String()+"/up"
	var result struct {
		Releases []struct{ Path, Chart string }
	}
	args = append([]string{"build", file, from, "--out", work, "--lock", filepath.Join(work, "lock"), "-o", "json"}, args...)
	if err := json.Unmarshal(run(args...), &result); err != nil {
		t.Fatal(err)
	}
	p := &published{prefix: prefix, dir: filepath.Join(work, "files"), archive: result.Releases[0].Chart}
	if err := json.Unmarshal(run("inspect", result.Releases[0].Path, "-o", "json"), &p.Metadata); err != nil {
		t.Fatal(err)
	}
	run("mirror", result.Releases[0].Path, "--to", "oci://"+prefix, from)
	run("extract", "oci://"+prefix+"/"+p.Repository()+":"+p.Version, p.dir)
	return p
}

func byName(t *testing.T, stream string) map[string]*unstructured.Unstructured {
	t.Helper()
	// Helm 4 prints what it pulled before the objects.
	stream = regexp.MustCompile(`\A(Pulled: .*\n|Digest: .*\n)*`).ReplaceAllString(stream, "")
	objects := map[string]*unstructured.Unstructured{}
	for _, o := range built.Decode(t, []byte(stream)) {
		objects[o.GetAPIVersion()+" "+o.GetKind()+" "+o.GetNamespace()+"/"+o.GetName()] = o
	}
	return objects
}

func (p *published) template(t *testing.T, helm string, args ...string) string {
	t.Helper()
	return tool.Run(t, helm, "helm", append([]string{
		"template", "any-name", "oci://" + p.prefix + "/" + p.Name, "--version", p.Version, "--plain-http", "--include-crds",
	}, args...)...)
}

func (p *published) checkChartEqualsManifests(t *testing.T) {
	t.Helper()
	want := byName(t, tool.Run(t, tool.Main, "kustomize", "build", filepath.Join(p.dir, "manifests")))
	for _, helm := range helms() {
		tool.Run(t, helm, "helm", "lint", "--strict", p.archive)
		if diff := cmp.Diff(want, byName(t, p.template(t, helm))); diff != "" || len(want) == 0 {
			t.Errorf("%s helm (-kustomize +helm):\n%s", helm, diff)
		}
	}
}

// anyImage matches far more than Waybill's own search does: any image field, and any host/path:tag.
var anyImage = regexp.MustCompile(
	`(?m)\bimage: "?([^\s"]+)|(?:^|[\s"'=])([a-z0-9-]+(?:\.[a-z0-9-]+)+(?::\d+)?/[\w./-]+:\w[\w.-]*(?:@sha256:\w+)?)`,
)

func (p *published) checkImages(t *testing.T) {
	t.Helper()
	found := map[string]bool{}
	for _, group := range p.NodeGroups {
		for _, f := range group.Files {
			if f.FromImage != nil {
				found[f.FromImage.Image] = true
			}
		}
	}
	err := fs.WalkDir(os.DirFS(p.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.Contains(name, "/") {
			return err
		}
		text, err := os.ReadFile(filepath.Join(p.dir, name))
		for _, m := range anyImage.FindAllStringSubmatch(string(text), -1) {
			found[m[1]+m[2]] = true
		}
		return err
	})
	if err != nil || len(found) == 0 {
		t.Fatalf("found %d images: %v", len(found), err)
	}
	for _, image := range p.Images {
		found[image.Reference] = true
	}
	for reference := range found {
		name, digest, _ := strings.Cut(reference, "@")
		if !strings.HasPrefix(name, p.prefix+"/") || digest == "" {
			t.Errorf("%s is not pinned under %s", reference, p.prefix)
			continue
		}
		if got := strings.TrimSpace(tool.Run(t, tool.Main, "crane", "digest", name)); got != digest {
			t.Errorf("crane finds %s at %s, want %s", got, name, digest)
		}
		tool.Run(t, tool.Main, "crane", "validate", "--remote", reference)
	}
	tool.Run(t, tool.Main, "crane", "validate", "--remote", p.prefix+"/"+p.Repository()+":"+p.Version)
}

func TestExamplesThroughTheReferenceRegistry(t *testing.T) {
	waybill, registry := tool.Build(t, "waybill"), tool.Registry(t)
	for _, file := range built.Examples(t) {
		t.Run(filepath.Base(file), func(t *testing.T) {
			prefix := registry + "/" + strings.TrimSuffix(filepath.Base(file), ".yaml")
			p := publish(t, waybill, file, prefix, "--set", "container_infra_prefix="+prefix)
			p.checkChartEqualsManifests(t)
			p.checkImages(t)
		})
	}
	t.Run("remote charts", func(t *testing.T) { testRemoteCharts(t, waybill, registry) })
	t.Run("values", func(t *testing.T) {
		testChartValues(t, publish(t, waybill, "testdata/awkward.yaml", registry+"/awkward"))
	})
}

// testRemoteCharts takes the charts that stock helm scaffolds, from where stock helm publishes them.
func testRemoteCharts(t *testing.T, waybill, registry string) {
	dir := t.TempDir()
	repository := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer repository.Close()
	for _, name := range []string{"pushed", "indexed"} {
		tool.Run(t, tool.Main, "helm", "create", filepath.Join(dir, name))
		tool.Run(t, tool.Main, "helm", "package", filepath.Join(dir, name), "--destination", dir)
	}
	tool.Run(t, tool.Main, "helm", "push", filepath.Join(dir, "pushed-0.1.0.tgz"), "oci://"+registry+"/charts", "--plain-http")
	tool.Run(t, tool.Main, "helm", "repo", "index", dir)
	release := built.Tree(t, map[string]string{"r.yaml": built.Header + "base: none\ncomponents:\n" +
		"- {chart: 'oci://" + registry + "/charts/pushed', version: 0.1.0, namespace: one}\n" +
		"- {chart: '" + repository.URL + "', name: indexed, version: '~0.1', values: {image: {tag: '2'}}}\n"})
	p := publish(t, waybill, filepath.Join(release, "r.yaml"), registry+"/remote", "--set", "container_infra_prefix="+registry+"/remote")
	p.checkChartEqualsManifests(t)
	p.checkImages(t)
	if len(p.Images) != 2 {
		t.Errorf("got %v, want each chart's image, and none from a test hook", p.Images)
	}
}

func testChartValues(t *testing.T, p *published) {
	p.checkChartEqualsManifests(t)
	for _, helm := range helms() {
		text := p.template(
			t,
			helm,
			"--set",
			"global.imagePrefix="+p.prefix,
			"--set",
			"global.imagePullSecrets={site}",
			"--set",
			"crds.enabled=false",
		)
		images := regexp.MustCompile(`[\w.:/-]+@sha256:\w+`).FindAllString(strings.ReplaceAll(text, `\n`, " "), -1)
		for _, image := range images {
			if !strings.HasPrefix(image, p.prefix+"/") {
				t.Fatalf("%s is not under the prefix", image)
			}
			tool.Run(t, tool.Main, "crane", "manifest", image)
		}
		objects, secrets := byName(t, text), map[string][]any{}
		for _, o := range objects {
			if list, ok, _ := unstructured.NestedSlice(o.Object, "spec", "imagePullSecrets"); ok {
				secrets[o.GetName()] = list
			}
		}
		site, own := map[string]any{"name": "site"}, map[string]any{"name": "own"}
		if diff := cmp.Diff(
			map[string][]any{"plain": {site}, "private": {own, site}},
			secrets,
		); diff != "" || len(images) != 4 ||
			len(objects) != 3 {
			t.Errorf("%d images in %d objects, and pull secrets (-want +got):\n%s", len(images), len(objects), diff)
		}
		for _, bad := range []string{"global.imagePrefix=a b: c", "pods.enabled=perhaps", "pod.enabled=false"} {
			out, err := tool.Command(t, tool.Path(t, helm, "helm"), "template", p.archive, "--set", bad).CombinedOutput()
			if err == nil || !strings.Contains(string(out), "schema") {
				t.Errorf("the schema lets %s pass:\n%s", bad, out)
			}
		}
	}
}

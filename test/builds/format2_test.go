package builds_test

import (
	"os"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/cluster"
	"github.com/waybill-dev/waybill/pipeline"
	"github.com/waybill-dev/waybill/test/internal/built"
)

// testdata/format2 holds a bundle with all that format 2 adds, and a site's Secrets with their record of format 1. Never edit them.
func TestFormat2OpensWhole(t *testing.T) {
	read := func(name string) []byte {
		content, err := os.ReadFile("testdata/format2/" + name)
		if err != nil {
			t.Fatal(err)
		}
		return content
	}
	b, err := bundle.Artifact{Manifest: read("manifest.json"), Layer: read("layer.tar.gz")}.Read()
	if err != nil {
		t.Fatal(err)
	}
	r := &built.Release{Bundle: b}
	equal(t, "format", b.Format, 2)
	equal(t, "hooks", hooksOf(t, r), []string{"c pre-install map[v:hook]"})
	equal(t, "what is left behind", len(b.LeftBehind), 1)

	text, err := cluster.GitOps(b, cluster.GitOpsOptions{
		For: cluster.Flux, Repository: "oci://site.example/k8s/platform-bundle", Site: cluster.Site{ImagePrefix: "site.example/k8s"},
	})
	if err != nil {
		t.Fatal(err)
	}
	wantMatch(t, string(text), `"path":"/spec/image/repository","value":"site.example/k8s/images.example.com/team/widget"`)

	secrets, err := pipeline.ReadSecrets("secrets.yaml", strings.NewReader(string(read("secrets.yaml"))))
	if err != nil {
		t.Fatal(err)
	}
	stored := site{}
	for _, s := range secrets {
		stored[s.Name] = s
	}
	// Only the record knows the password that the hash is of.
	made := generate(t, r, stored.without("db", "client"))
	equal(t, "password", made.text("db", "password"), stored.text("db", "password"))
	wantOnePassword(t, made)
}

package builds_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/test/errkind"
	"github.com/waybill-dev/waybill/test/internal/built"
)

const tokenQuery = "?private_token=s3cret&inline=false"

func wantNoToken(t *testing.T, texts ...any) {
	t.Helper()
	for _, text := range texts {
		if shown := fmt.Sprintf("%s", text); strings.Contains(shown, "s3cret") {
			t.Errorf("the token is in:\n%s", shown)
		}
	}
}

func TestATokenInAChartsAddressIsOnlySentToItsSource(t *testing.T) {
	source := chartSource{charts: map[string][]byte{
		"https://h.example.com/one-1.0.0.tgz" + tokenQuery + " ":   chartArchive(t, "one", "1.0.0", "a"),
		"https://h.example.com/repo/two" + tokenQuery + " 1.0.0":   chartArchive(t, "two", "1.0.0", "a"),
		"https://h.example.com/repo/three" + tokenQuery + " 1.0.0": chartArchive(t, "three", "1.0.0", "a"),
		"https://h.example.com/repo/four" + tokenQuery + " 1.0.0":  chartArchive(t, "four", "1.0.0", "a"),
		"https://me:s3cret@h.example.com/repo/five 1.0.0":          chartArchive(t, "five", "1.0.0", "a"),
		"oci://h.example.com/six:1.0.0 ":                           chartArchive(t, "six", "1.0.0", "a"),
		"@team/seven 1.0.0":                                        chartArchive(t, "seven", "1.0.0", "a"),
	}}
	in := input(t, app(files{
		"release.yaml": bare + `components:
  - {chart: "https://h.example.com/one-1.0.0.tgz` + tokenQuery + `"}
  - {chart: "https://h.example.com/repo/two` + tokenQuery + `", version: 1.0.0}
  - {chart: "https://h.example.com/repo/` + tokenQuery + `", name: three, version: 1.0.0}
  - {chart: "oci://h.example.com/six:1.0.0"}
  - {chart: "@team/seven", version: 1.0.0}
  - {chart: app}
`,
		"app/Chart.yaml": appChart + `dependencies:
  - {name: four, version: 1.0.0, repository: "https://h.example.com/repo` + tokenQuery + `"}
  - {name: five, version: 1.0.0, repository: "https://me:s3cret@h.example.com/repo"}
`,
		"app/templates/c.yaml": configMap("app", "chart: {{ toJson .Chart | quote }}"),
	}))
	r, lock := buildFrom(t, source, in)
	equal(t, "components", componentNames(r), []string{"app", "one", "seven", "six", "three", "two"})
	equal(t, "objects", len(r.Objects(t)), 8)
	wantNoToken(t, lock, r.File("bundle.json"), configValue(t, r, "app", "chart"), r.Problems.Error())
	wantMatch(t, lock, `source: https://h.example.com/one-1.0.0.tgz\n`, `source: https://h.example.com/repo/four\n`)

	for _, pinning := range []builder.Pinning{builder.Resolve, builder.Locked} {
		_, err := builder.New(builder.Options{Source: built.Source{}}).Build(t.Context(), []builder.Input{in}, pinning)
		wantErrors(t, err, `one-1.0.0.tgz one does not exist`)
		wantNoToken(t, err)
	}
}

func TestNoMessageQuotesATokenInAnAddress(t *testing.T) {
	for _, entry := range []string{
		`{chart: "https://h.example.com/app?sig=s3cret"}`, `{chart: "s3://bucket/app.tgz?sig=s3cret"}`,
		`{chart: "https://s3cret@h.example.com/a.tgz"}`,
		`{chart: "https://me:s3cret/a@h.example.com/a.tgz"}`, `{manifests: "https://h.example.com/a.yaml?sig=s3cret"}`,
		`{chart: app, valuesFiles: ["https://h.example.com/v.yaml?sig=s3cret"]}`, `{kustomize: k}`,
	} {
		_, err := built.Input(t, input(t, app(files{
			"release.yaml":         bare + "components: [" + entry + "]\n",
			"k/kustomization.yaml": "resources: ['https://h.example.com/a.yaml?sig=s3cret']",
		})))
		wantErrors(t, err, `h.example.com|bucket|credentials`)
		wantNoToken(t, err)
	}
}

func TestALockOutlivesATokenAndNoticesAnotherChart(t *testing.T) {
	const address = "https://h.example.com/app.tgz"
	first := chartArchive(t, "app", "1.0.0", "first")
	source := chartSource{charts: map[string][]byte{
		address + "?ref=v1&token=old-s3cret 1.0.0": first, address + "?ref=v1&token=new 1.0.0": first,
		address + "?ref=v2&token=new 1.0.0": chartArchive(t, "app", "1.0.0", "second"),
	}}
	// This is how a lock was written while it kept the query.
	in := input(t, files{"release.lock": "apiVersion: waybill.dev/v1\nkind: Lock\ncharts:\n- {source: '" + address +
		"?ref=v1&token=old-s3cret', name: app, version: 1.0.0, digest: '" + fmt.Sprintf("sha256:%x", sha256.Sum256(first)) + "'}\n"})
	b := builder.New(builder.Options{Source: source, CacheDir: t.TempDir()})
	try := func(query string, pinning builder.Pinning) (*builder.Result, error) {
		text := bare + "components: [{name: app, version: 1.0.0, chart: '" + address + query + "'}]\n"
		if err := os.WriteFile(in.File, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		return b.Build(t.Context(), []builder.Input{in}, pinning)
	}
	locked, err := try("?ref=v1&token=old-s3cret", builder.Resolve)
	if err != nil {
		t.Fatal(err)
	}
	rotated, err := try("?ref=v1&token=new", builder.Resolve)
	write(t, rotated, err)
	equal(t, "digest", rotated.Releases[0].Bundle.Digest(), locked.Releases[0].Bundle.Digest())
	wantMatch(t, string(rotated.Files[lockOf(in)]), `app.tgz\n`)
	wantNoToken(t, rotated.Files[lockOf(in)])
	_, err = try("?ref=v2&token=new", builder.Resolve)
	equal(t, "exit code for another chart", errkind.Of(err), errkind.Refused)
}

//go:build e2e

// Package logins_test fetches charts with the logins and repositories that stock Helm has stored.
package logins_test

import (
	"maps"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/test/internal/desk"
	"github.com/waybill-dev/waybill/test/internal/tool"
)

func TestMain(m *testing.M) { os.Exit(desk.Main(m)) }

func behindLogin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "s3cret" {
			w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// newDesk returns a desk with $HELM, and the chart notes in the repository repo/.
func newDesk(t *testing.T) *desk.Desk {
	d := desk.New(t)
	d.Env["HELM"] = tool.Path(t, tool.Main, "helm")
	d.Write("notes/Chart.yaml", "{apiVersion: v2, name: notes, version: 1.0.0}")
	d.Write("notes/templates/c.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: notes}}")
	d.OK("$HELM package notes --destination repo")
	d.OK("$HELM repo index repo")
	return d
}

func writeRelease(d *desk.Desk, entry string) {
	d.Write("platform.yaml", strings.Replace(desk.ReleaseFile, "{path: ./app}", d.Expand(entry), 1))
}

func TestTheLoginOfHelmRepoAdd(t *testing.T) {
	d := newDesk(t)
	d.Env["REPO"] = "http://" + d.Serve(behindLogin(http.FileServer(http.Dir(d.Dir)))) + "/repo"
	writeRelease(d, "{chart: '$REPO/notes', version: 1.0.0}")
	d.Exits(1, "waybill lock platform.yaml", "helm repo add NAME $REPO --username")
	d.OK("$HELM repo add team $REPO --username me --password s3cret")
	d.OK("waybill lock platform.yaml")

	writeRelease(d, "{chart: office}")
	d.Write("office/Chart.yaml",
		"{apiVersion: v2, name: office, version: 1.0.0, dependencies: [{name: notes, version: ^1, repository: '@team'}]}")
	d.Build("")
	byName := d.Env["DIGEST"]
	d.OK("$HELM dependency update office")
	d.Build("")
	if d.Env["DIGEST"] != byName {
		t.Error("the dependency that Helm fetched gives another release")
	}
}

func TestTheLoginOfHelmRegistryLogin(t *testing.T) {
	d := newDesk(t)
	d.Env["SITE"] = d.Serve(behindLogin(desk.Registry()))
	writeRelease(d, "{chart: 'oci://$SITE/charts/notes', version: 1.0.0}")
	d.Exits(1, "waybill lock platform.yaml", "helm registry login $SITE")
	d.OK("$HELM registry login $SITE --plain-http --username me --password s3cret")
	d.OK("$HELM push --plain-http repo/notes-1.0.0.tgz oci://$SITE/charts")
	d.OK("waybill lock platform.yaml")
}

func TestARepositorysTokenReachesNoOutput(t *testing.T) {
	d := newDesk(t)
	files := http.FileServer(http.Dir(d.Dir))
	d.Env["REPO"] = "http://" + d.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery != "token=s3cret&inline=false" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		files.ServeHTTP(w, r)
	})) + "/repo?token=s3cret&inline=false"
	d.OK("$HELM template notes --repo $REPO")
	writeRelease(d, "{chart: '$REPO', name: notes, version: 1.0.0}")
	d.Build("--key a.key")
	d.OK("waybill extract " + desk.Built + " out")
	outputs := d.Tree("dist")
	maps.Copy(outputs, d.Tree("out"))
	outputs["lock"], outputs["inspect"] = d.Read("platform.lock"), d.OK("waybill inspect "+desk.Built+" -o json")
	for name, content := range outputs {
		if strings.Contains(content, "s3cret") {
			t.Errorf("the token is in %s", name)
		}
	}
}

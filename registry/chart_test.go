package registry_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/test/errkind"
	"github.com/waybill-dev/waybill/test/standin"
)

// standInChart starts as every archive does.
const standInChart = "\x1f\x8b stand-in"

// newUser gives the test a home with no login, and returns a function that writes a file there.
func newUser(t *testing.T) (write func(name, content string) string) {
	home := t.TempDir()
	for _, variable := range []string{
		"DOCKER_CONFIG", "REGISTRY_AUTH_FILE", "HELM_CONFIG_HOME", "HELM_REGISTRY_CONFIG", "HELM_REPOSITORY_CONFIG",
	} {
		t.Setenv(variable, "")
	}
	for _, variable := range []string{"HOME", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR"} {
		t.Setenv(variable, home)
	}
	return func(name, content string) string {
		file := filepath.Join(home, name)
		check(t, os.MkdirAll(filepath.Dir(file), 0o755))
		check(t, os.WriteFile(file, []byte(content), 0o600))
		return file
	}
}

// chartRepository serves an index with the chart app at an address, and an archive anywhere else.
// A request that allows refuses gets the status, with no challenge.
func chartRepository(address string, status int, allows func(*http.Request) bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !allows(r):
			w.WriteHeader(status)
		case r.URL.Path == "/repo/index.yaml":
			fmt.Fprintf(w, `{"entries": {"app": [null, {"version": "1.0.0", "urls": [%q], "description": "a\/b"}]}}`, address)
		case strings.Contains(r.URL.Path, "app-1.0.0.tgz") && !strings.HasSuffix(r.URL.Path, "index.yaml"):
			fmt.Fprint(w, standInChart)
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	})
}

func anyone(*http.Request) bool { return true }

func loggedIn(r *http.Request) bool {
	_, got, _ := r.BasicAuth()
	return got == "s3cret"
}

func fetchApp(t *testing.T, source string) error {
	t.Helper()
	chart, err := must(registry.New(registry.Options{})).FetchChart(t.Context(), source, "1.0.0")
	if err == nil && string(chart) != standInChart {
		t.Errorf("%s gave %q", source, chart)
	}
	if err != nil && strings.Contains(err.Error(), "s3cret") {
		t.Errorf("a secret is in %v", err)
	}
	return err
}

func TestARepositorysQueryGoesWithRelativeAddresses(t *testing.T) {
	write := newUser(t)
	const query = "?token=s3cret&inline=false"
	repo := "http://" + listen(t, chartRepository("files/app-1.0.0.tgz", http.StatusForbidden, func(r *http.Request) bool {
		return "?"+r.URL.RawQuery == query
	})) + "/repo"
	for _, source := range []string{"/app", "/files/app-1.0.0.tgz", "/files/app-1.0.0.tgz/raw"} {
		check(t, fetchApp(t, repo+source+query))
	}
	wantError(t, fetchApp(t, repo+"/app?token=wrong-s3cret"), errkind.Failed, "403")
	write("helm/repositories.yaml", "repositories: [{name: team, url: '"+repo+"/"+query+"'}]")
	check(t, fetchApp(t, repo+"/app"))
	check(t, fetchApp(t, "@team/app"))
}

func TestTheLoginOfHelmRepoAdd(t *testing.T) {
	write := newUser(t)
	address := listen(t, chartRepository("app-1.0.0.tgz", http.StatusUnauthorized, loggedIn))
	repo := "http://" + address + "/repo"
	wantError(t, fetchApp(t, repo+"/app"), errkind.Failed, "`helm repo add NAME "+repo+" --username")
	wantError(t, fetchApp(t, "@team/app"), errkind.BadInput, "`helm repo add team URL`")
	check(t, fetchApp(t, "http://me:s3cret@"+address+"/repo/app"))

	added := func(password string) string {
		return fmt.Sprintf("repositories:\n- {name: open, url: %q}\n"+
			"- {name: near, url: '%[1]ssitory', username: someone, password: other}\n"+
			"- {name: team, url: '%[1]s/', username: me, password: %s}\n", repo, password)
	}
	write("helm/repositories.yaml", added("wrong-s3cret"))
	wantError(t, fetchApp(t, repo+"/app"), errkind.Failed, "`helm repo add team")
	t.Setenv("HELM_CONFIG_HOME", filepath.Dir(write("elsewhere/repositories.yaml", added("s3cret"))))
	for _, source := range []string{repo + "/app", repo + "/app-1.0.0.tgz", "@team/app"} {
		check(t, fetchApp(t, source))
	}
	t.Setenv("HELM_REPOSITORY_CONFIG", write("broken.yaml", "repositories: s3cret"))
	wantError(t, fetchApp(t, repo+"/app"), errkind.BadInput, "broken.yaml")
}

func TestALoginGoesToAnotherHostOnlyIfHelmWouldPassIt(t *testing.T) {
	write := newUser(t)
	storage := listen(t, chartRepository("", http.StatusUnauthorized, loggedIn))
	repo := "http://" + listen(t, chartRepository("http://"+storage+"/app-1.0.0.tgz", http.StatusNotFound, loggedIn)) + "/repo"
	added := "repositories:\n- name: team\n  url: " + repo + "\n  username: me\n  password: s3cret\n"
	write("helm/repositories.yaml", added)
	wantError(t, fetchApp(t, repo+"/app"), errkind.Failed, "--pass-credentials")
	write("helm/repositories.yaml", added+"  pass_credentials_all: true\n")
	check(t, fetchApp(t, repo+"/app"))
}

func TestTheCertificatesOfHelmRepoAdd(t *testing.T) {
	write := newUser(t)
	server := httptest.NewUnstartedServer(chartRepository("app-1.0.0.tgz", http.StatusForbidden, func(r *http.Request) bool {
		return len(r.TLS.PeerCertificates) > 0
	}))
	server.Config.ErrorLog, server.TLS = log.New(io.Discard, "", 0), &tls.Config{ClientAuth: tls.RequestClientCert}
	server.StartTLS()
	defer server.Close()
	// The server's own pair serves as the client's too.
	certificate := write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	keyBytes := must(x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey))
	pair := ", certFile: " + certificate + ", keyFile: " + write("key.pem",
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyBytes})))
	try := func(fields string) error {
		write("helm/repositories.yaml", "repositories: [{name: team, url: '"+server.URL+"/repo'"+fields+"}]")
		return fetchApp(t, server.URL+"/repo/app")
	}
	wantError(t, try(pair), errkind.Failed, "unknown authority")
	wantError(t, try(", caFile: "+certificate), errkind.Failed, "403")
	wantError(t, try(", caFile: "+certificate+".gone"), errkind.BadInput, "cert.pem.gone")
	check(t, try(", caFile: "+certificate+pair))
	check(t, try(", insecure_skip_tls_verify: true"+pair))
}

func authsFile(entries map[string]string) string {
	var auths []string
	for key, login := range entries {
		auths = append(auths, fmt.Sprintf(`%q: {"auth": %q}`, key, base64.StdEncoding.EncodeToString([]byte(login))))
	}
	return `{"auths": {` + strings.Join(auths, ", ") + `}}`
}

func TestAnIndexMayPointAtARegistryThatHelmIsLoggedInTo(t *testing.T) {
	write := newUser(t)
	w := newWorld(t, nil)
	w.mirror(w.site.location(), w.folder)
	want := must(w.client().FetchChart(t.Context(), w.site.location()+"/platform", "1.0.0"))
	w.site.use(basicAuth())
	for _, tag := range []string{":1.0.0", ""} {
		source := "http://" + listen(t, chartRepository(w.site.location()+"/platform"+tag, 0, anyone)) + "/repo/app"
		write("helm/registry/config.json", "{}")
		wantError(t, fetchApp(t, source), errkind.Failed, "`helm registry login "+w.site.address+"`")
		write(".docker/config.json", authsFile(map[string]string{w.site.address: "me:stale"}))
		write("helm/registry/config.json", authsFile(map[string]string{w.site.address: "me:" + password}))
		if got, err := must(registry.New(registry.Options{})).FetchChart(t.Context(), source, "^1"); err != nil ||
			!slices.Equal(got, want) {
			t.Errorf("with the tag %q: %v", tag, err)
		}
	}
}

func TestEachNamespaceOfARegistryGetsItsLogin(t *testing.T) {
	write := newUser(t)
	images := standin.New(standin.Options{})
	address := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, _, _ := r.BasicAuth(); !strings.HasPrefix(r.URL.Path, "/v2/"+user+"/") {
			w.Header().Set("WWW-Authenticate", `Basic realm="teams"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		images.ServeHTTP(w, r)
	}))
	write(".docker/config.json", "{}")
	write("containers/auth.json", authsFile(map[string]string{address + "/red": "red:x", address + "/blue": "blue:x"}))
	client := must(registry.New(registry.Options{}))
	for _, team := range []string{"red", "blue", "red"} {
		_, _, err := client.ResolveImage(t.Context(), address+"/"+team+"/app:1")
		check(t, err)
	}
	_, _, err := client.ResolveImage(t.Context(), address+"/green/app:1")
	wantError(t, err, errkind.Failed, "docker login")
}

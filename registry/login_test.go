package registry_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/test/errkind"
	"github.com/waybill-dev/waybill/test/standin/sample"
)

// A keychain has credentials for one host.
type keychain struct {
	host string
	authn.AuthConfig
}

func (k keychain) Resolve(target authn.Resource) (authn.Authenticator, error) {
	if target.RegistryStr() != k.host {
		return authn.Anonymous, nil
	}
	return authn.FromConfig(k.AuthConfig), nil
}

const password = "s3cret pass:word"

// tokenAuth wants a token from a service on another port. Each is good for its scopes, for 20 requests.
func tokenAuth(t testing.TB) middleware {
	type token struct {
		scopes []string
		uses   atomic.Int64
	}
	var (
		tokens sync.Map
		issued atomic.Int64
	)
	realm := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, got, _ := r.BasicAuth(); (got != password && r.FormValue("refresh_token") != password) || r.FormValue("service") != "a, b" {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"errors":[{"code":"UNAUTHORIZED","message":"%s is wrong"}]}`, got)
			return
		}
		value := fmt.Sprint("token-", issued.Add(1))
		tokens.Store("Bearer "+value, &token{scopes: strings.Fields(strings.Join(r.Form["scope"], " "))})
		fmt.Fprintf(w, `{"access_token":%q,"expires_in":300}`, value)
	}))
	return when(".", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		allows := func(scope string) bool {
			parts := strings.Split(scope, ":")
			return strings.HasPrefix(r.URL.Path, "/v2/"+parts[1]+"/") && (r.Method[0] != 'P' || strings.Contains(parts[2], "push"))
		}
		if value, ok := tokens.Load(r.Header.Get("Authorization")); ok && slices.ContainsFunc(value.(*token).scopes, allows) &&
			value.(*token).uses.Add(1) <= 20 {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+realm+`/token",service="a, b"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
}

func basicAuth() middleware {
	return when(".", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if _, got, _ := r.BasicAuth(); got != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="site"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func TestLogin(t *testing.T) {
	user := authn.AuthConfig{Username: "me", Password: password}
	for name, c := range map[string]struct {
		use         middleware
		credentials authn.AuthConfig
	}{
		"basic":              {basicAuth(), user},
		"tokens that expire": {tokenAuth(t), user},
		"identity token":     {tokenAuth(t), authn.AuthConfig{IdentityToken: password}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, sample.Images(2, 100))
			w.site.use(c.use, answer("^HEAD", http.StatusNotFound, ""))
			w.upstream.use(noCredentials(t))
			for _, wrong := range []authn.AuthConfig{{}, {Username: "me", Password: "s3cret but wrong"}} {
				w.options.Keychain = keychain{w.site.address, wrong}
				_, err := w.tryMirror(w.site.location(), registry.MirrorOptions{}, w.folder)
				wantError(t, err, errkind.Failed, "docker login "+w.site.address)
				if strings.Contains(err.Error(), "s3cret") {
					t.Errorf("a password is in %v", err)
				}
				if _, err := w.tryMirror(w.site.location(), registry.MirrorOptions{DryRun: true}, w.folder); err == nil &&
					wrong.Password != "" {
					t.Error("a dry run took a wrong password for an empty registry")
				}
			}
			w.options.Keychain = keychain{w.site.address, c.credentials}
			w.mirror(w.site.location(), w.folder)
			w.wantSite()
		})
	}
}

func noCredentials(t testing.TB) middleware {
	return when(".", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Header.Get("Authorization") != "" {
			t.Errorf("credentials went to %s", r.Host)
		}
		next.ServeHTTP(w, r)
	})
}

func TestRedirectToObjectStorage(t *testing.T) {
	w := newWorld(t, oneLayer(100_000))
	storage := &host{inner: w.upstream.inner}
	storage.use(noCredentials(t), cutDownloads(30_000))
	address := listen(t, storage)
	w.upstream.use(basicAuth(), when("^GET .*/blobs/", func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		http.Redirect(w, r, "http://"+address+r.URL.Path+"?signature=s3cret", http.StatusTemporaryRedirect)
	}))
	w.options.Keychain = keychain{w.upstream.address, authn.AuthConfig{Username: "me", Password: password}}
	w.mirror(w.site.location(), w.folder)
	w.wantSite()

	storage.use(answer(".", http.StatusForbidden, "DENIED"))
	_, err := w.tryMirror(w.path("a.tar"), registry.MirrorOptions{}, w.folder)
	wantError(t, err, errkind.Failed, address)
	if strings.Contains(err.Error(), "s3cret") {
		t.Errorf("a signed address is in %v", err)
	}
}

func TestPrivateAuthority(t *testing.T) {
	w := newWorld(t, oneLayer(10))
	server := httptest.NewUnstartedServer(w.site)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	to := "oci://" + server.Listener.Addr().String() + "/site"
	w.options.PlainHTTP = true
	_, err := w.tryMirror(to, registry.MirrorOptions{}, w.folder)
	wantError(t, err, errkind.Failed, "use CAFile")

	w.options.CAFile = w.path("ca.pem")
	check(t, os.WriteFile(w.options.CAFile, server.Certificate().Raw, 0o644))
	_, err = registry.New(w.options)
	wantError(t, err, errkind.BadInput, "no PEM certificate")

	saved := "\ufeff" + strings.ReplaceAll(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
		"\n", "\r\n")
	check(t, os.WriteFile(w.options.CAFile, []byte(saved), 0o644))
	w.mirror(to, w.folder)
	w.wantSite()
}

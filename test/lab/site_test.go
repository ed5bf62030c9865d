//go:build lab

package lab_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/util/keyutil"

	"github.com/waybill-dev/waybill/test/internal/tool"
)

// An authority issues certificates, as a site's own PKI would.
type authority struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
	// file holds its certificate.
	file string
}

func newAuthority(t *testing.T) *authority {
	a := &authority{}
	a.file, _ = a.sign(t, &x509.Certificate{
		Subject: pkix.Name{CommonName: "lab"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	return a
}

// issue returns the files of a certificate for a client, or for a server at hostAddress.
func (a *authority) issue(t *testing.T, name string, groups ...string) (certificate, key string) {
	return a.sign(t, &x509.Certificate{
		Subject: pkix.Name{CommonName: name, Organization: groups}, IPAddresses: []net.IP{net.ParseIP(hostAddress)},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
	})
}

func (a *authority) sign(t *testing.T, template *x509.Certificate) (certificateFile, keyFile string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0)
	if a.key == nil {
		a.certificate, a.key = template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, key.Public(), a.key)
	check(t, err)
	keyText, err := keyutil.MarshalPrivateKeyToPEM(key)
	check(t, err)
	return write(t, "crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), write(t, "key", keyText)
}

// A site is a registry with a private authority and a login.
type site struct {
	lab *lab
	t   *testing.T
	// prefix is HOST/PREFIX.
	prefix          string
	authority, auth string
	server          *httptest.Server

	mu sync.Mutex
	// requests holds the user agent and the path of each that signed in.
	requests []string
}

func (l *lab) newSite(t *testing.T) *site {
	ca, password, handler := newAuthority(t), rand.Text(), newRegistry(t)
	certificate, err := tls.LoadX509KeyPair(ca.issue(t, "registry"))
	check(t, err)
	listener, err := net.Listen("tcp", hostAddress+":0")
	check(t, err)
	s := &site{lab: l, t: t, prefix: listener.Addr().String() + "/k8s", authority: ca.file}
	s.auth = write(t, "config.json", fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`,
		listener.Addr().String(), base64.StdEncoding.EncodeToString([]byte("node:"+password))))
	s.server = &httptest.Server{Listener: listener, TLS: &tls.Config{Certificates: []tls.Certificate{certificate}}, Config: &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if _, given, _ := r.BasicAuth(); given != password {
				w.Header().Set("WWW-Authenticate", `Basic realm="lab"`)
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			s.mu.Lock()
			s.requests = append(s.requests, r.UserAgent()+" "+r.URL.Path)
			s.mu.Unlock()
			handler.ServeHTTP(w, r)
		}),
	}}
	s.server.StartTLS()
	t.Cleanup(s.server.Close)
	return s
}

// publish mirrors a release to the site, and returns its address there.
func (s *site) publish(r release) string {
	s.t.Helper()
	cmd := tool.Command(s.t, s.lab.waybill, "mirror", r.Path, "--to", "oci://"+s.prefix,
		"--ca-file", s.authority, "--images-from", "oci://"+s.lab.upstream.address)
	cmd.Env = append(cmd.Env, "DOCKER_CONFIG="+filepath.Dir(s.auth))
	tool.Output(s.t, cmd)
	return "oci://" + s.prefix + "/platform-bundle@" + r.Digest
}

// asked returns the requests since it was last called, one a line.
func (s *site) asked() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	text := strings.Join(s.requests, "\n")
	s.requests = nil
	return text
}

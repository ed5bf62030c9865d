//go:build e2e

package mirror

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/waybill-dev/waybill/test/standin/badlink"
)

// An identity is a self-signed certificate for loopback.
type identity struct {
	key               *ecdsa.PrivateKey
	der               []byte
	certFile, keyFile string
}

func (l *lab) identity() identity {
	id := identity{key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "test"
	id.der = must(x509.CreateCertificate(rand.Reader, template, template, id.key.Public(), id.key))
	id.certFile = l.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: id.der})))
	id.keyFile = l.write("key.pem",
		string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: must(x509.MarshalECPrivateKey(id.key))})))
	return id
}

func (l *lab) useDockerConfig(content string) {
	l.env = append(l.env, "DOCKER_CONFIG="+filepath.Dir(l.write("config.json", content)))
}

func testBasicAuth(l *lab) {
	id := l.identity()
	passwords := l.write("htpasswd", fmt.Sprintf("me:%s\n", must(bcrypt.GenerateFromPassword([]byte("s3cret"), bcrypt.MinCost))))
	site := l.registry(fmt.Sprintf("tls: {certificate: %q, key: %q}", id.certFile, id.keyFile),
		fmt.Sprintf("auth: {htpasswd: {realm: site, path: %q}}", passwords))
	l.wantText(l.waybill(1, l.mirrorArgs(site.location())...), "--ca-file")
	l.wantText(l.waybill(1, l.mirrorArgs(site.location(), "--ca-file", id.certFile)...), "docker login "+site.address)

	l.useDockerConfig(fmt.Sprintf(`{"auths":{%q:{"auth":%q}}}`, site.address, base64.StdEncoding.EncodeToString([]byte("me:s3cret"))))
	l.waybill(0, l.mirrorArgs(site.location(), "--ca-file", id.certFile)...)
	l.env = append(l.env, "SSL_CERT_FILE="+id.certFile)
	l.wantWhole(site.address + "/site")
}

// token signs a JSON web token, as the reference registry wants it.
func (id identity) token(scopes []string) string {
	type access struct {
		Type    string   `json:"type"`
		Name    string   `json:"name"`
		Actions []string `json:"actions"`
	}
	var granted []access
	for _, scope := range scopes {
		parts := strings.Split(scope, ":")
		granted = append(granted, access{parts[0], parts[1], strings.Split(parts[2], ",")})
	}
	encode := base64.RawURLEncoding.EncodeToString
	signed := encode(fmt.Appendf(nil, `{"typ":"JWT","alg":"ES256","x5c":[%q]}`, base64.StdEncoding.EncodeToString(id.der))) + "." +
		encode(fmt.Appendf(nil, `{"iss":"test","sub":"me","aud":"site","exp":%d,"access":%s}`, time.Now().Add(time.Hour).Unix(),
			must(json.Marshal(granted))))
	sum := sha256.Sum256([]byte(signed))
	r, s, err := ecdsa.Sign(rand.Reader, id.key, sum[:])
	return signed + "." + encode(must(append(r.FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))...), err))
}

func testTokenAuth(l *lab) {
	id := l.identity()
	realm := l.listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "s3cret" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		fmt.Fprintf(w, `{"token":%q,"expires_in":1}`, id.token(r.URL.Query()["scope"]))
	}))
	realm = strings.Replace(realm, "127.0.0.1", "localhost", 1) // crane takes no token from a private address
	site := l.registry("",
		fmt.Sprintf("auth: {token: {realm: 'http://%s/token', service: site, issuer: test, rootcertbundle: %q}}", realm, id.certFile))
	helper := l.write("docker-credential-test", "#!/bin/sh\ncat >/dev/null\necho '{\"Username\":\"me\",\"Secret\":\"s3cret\"}'\n")
	l.env = append(l.env, "PATH="+filepath.Dir(helper)+":"+os.Getenv("PATH"))
	l.useDockerConfig(fmt.Sprintf(`{"credHelpers":{%q:"test"}}`, site.address))
	l.waybill(0, l.mirrorArgs(site.location())...)
	l.wantWhole(site.address + "/site")
}

// testProxy names a registry that only the proxy knows.
func testProxy(l *lab) {
	site := l.registry("", "")
	var plain atomic.Int64
	forward := badlink.Proxy(site.address)
	proxy := l.listen(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect {
			w.WriteHeader(http.StatusBadGateway) // nothing listens on its port 443
			return
		}
		plain.Add(1)
		forward.ServeHTTP(w, r)
	}))
	l.env = []string{"HTTP_PROXY=http://" + proxy, "HTTPS_PROXY=http://" + proxy}
	l.wantText(l.waybill(1, l.mirrorArgs("oci://registry.invalid/site")...), "https://registry.invalid")
	if plain.Load() > 0 {
		l.Error("plain HTTP was spoken unasked")
	}
	l.waybill(0, l.mirrorArgs("oci://registry.invalid/site", "--plain-http")...)
	l.wantWhole(site.address + "/site")
}

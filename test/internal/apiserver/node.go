package apiserver

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
)

// An authority issues the client certificates that a server accepts.
type authority struct {
	certificate *x509.Certificate
	key         ed25519.PrivateKey
	file        string
}

func newAuthority(t testing.TB) *authority {
	t.Helper()
	_, key, err := ed25519.GenerateKey(nil)
	check(t, err)
	certificate, err := cert.NewSelfSignedCACert(cert.Config{CommonName: "clients"}, key)
	check(t, err)
	return &authority{certificate, key, write(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}))}
}

// Node returns a kubelet's own configuration: a certificate and its key in one file, as a kubelet keeps them.
func (s *Server) Node(t testing.TB, name string) *rest.Config {
	t.Helper()
	public, key, err := ed25519.GenerateKey(nil)
	check(t, err)
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:   pkix.Name{CommonName: "system:node:" + name, Organization: []string{"system:nodes"}},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, s.authority.certificate, public, s.authority.key)
	check(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)
	file := write(t, append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...))
	return &rest.Config{Host: s.Config.Host, TLSClientConfig: rest.TLSClientConfig{CAData: s.Config.CAData, CertFile: file, KeyFile: file}}
}

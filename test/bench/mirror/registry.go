package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/waybill-dev/waybill/test/standin/badlink"
)

// A registry is the reference registry, with an address for each way to reach it.
type registry struct {
	// near is plain HTTP on loopback, and far is a slow link to it. tls is empty until startTLS is called.
	near, far, tls string
	dir            string
	proxy          *httptest.Server
	processes      []*exec.Cmd
}

func (l *lab) startRegistry() (*registry, error) {
	dir, err := os.MkdirTemp(l.dir, "registry-")
	if err != nil {
		return nil, err
	}
	r := &registry{dir: dir}
	r.near, err = l.serve(r, "")
	if err != nil {
		r.stop()
		return nil, err
	}
	far := badlink.Far(50*time.Millisecond, 20e6, badlink.Proxy(r.near))
	r.proxy = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		l.requests.Add(1)
		far.ServeHTTP(w, r)
	}))
	r.far = r.proxy.Listener.Addr().String()
	return r, nil
}

// startTLS starts a second process on the registry's storage, which speaks only TLS.
func (l *lab) startTLS(r *registry) (err error) {
	r.tls, err = l.serve(r, fmt.Sprintf(", tls: {certificate: %q, key: %q}", l.certificate, l.key))
	return err
}

// serve starts a process on the registry's storage, and returns its address. more is added to the http section of its configuration.
func (l *lab) serve(r *registry, more string) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	address := listener.Addr().String()
	listener.Close()
	config := filepath.Join(r.dir, fmt.Sprintf("config%d.yaml", len(r.processes)))
	if err := os.WriteFile(config, fmt.Appendf(nil, `version: 0.1
log: {level: error, accesslog: {disabled: true}}
storage: {filesystem: {rootdirectory: %q}}
http: {addr: %q, secret: bench%s}
`, r.dir, address, more), 0o644); err != nil {
		return "", err
	}
	cmd := exec.CommandContext(l.ctx, "docker-registry", "serve", config)
	if err := cmd.Start(); err != nil {
		return "", fmt.Errorf("%w; run `make tools`", err)
	}
	r.processes = append(r.processes, cmd)
	for range 1000 {
		if conn, err := net.Dial("tcp", address); err == nil {
			return address, conn.Close()
		}
		time.Sleep(20 * time.Millisecond)
	}
	return "", errors.New("the reference registry did not start")
}

func (r *registry) stop() {
	for _, cmd := range r.processes {
		_, _ = cmd.Process.Kill(), cmd.Wait() // it has no other way to end
	}
	if r.proxy != nil {
		r.proxy.Close()
	}
	os.RemoveAll(r.dir)
}

// writeCertificate writes a self-signed certificate for 127.0.0.1, and its key.
func (l *lab) writeCertificate() error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(24 * time.Hour)}
	certificate, certErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	l.certificate, l.key = filepath.Join(l.dir, "certificate.pem"), filepath.Join(l.dir, "key.pem")
	return errors.Join(certErr, keyErr,
		os.WriteFile(l.certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o644),
		os.WriteFile(l.key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
}

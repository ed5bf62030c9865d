// Command kubeadm stands in for the phases of kubeadm that the agent runs. Like kubeadm, it keeps the CAs that it finds.
package main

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
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func flag(name string) string {
	for _, arg := range os.Args {
		if value, ok := strings.CutPrefix(arg, "--"+name+"="); ok {
			return value
		}
	}
	return ""
}

func setting(name string) string {
	return string(regexp.MustCompile(name + `: "?([^"\n]+)`).FindSubmatch(must(os.ReadFile(flag("config"))))[1])
}

func pki(name string) string { return filepath.Join(setting("certificatesDir"), name) }

func write(name string, content []byte) {
	must(0, os.MkdirAll(filepath.Dir(name), 0o755))
	must(0, os.WriteFile(name, content, 0o600))
}

// issue returns a certificate and its key. Without a CA, it is one itself.
func issue(name, ca string) (certificate, key []byte) {
	private := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	endpoint, _, _ := strings.Cut(setting("controlPlaneEndpoint"), ":")
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
		IsCA: ca == "", BasicConstraintsValid: true,
		DNSNames: []string{"kubernetes"}, IPAddresses: []net.IP{net.ParseIP(setting("advertiseAddress")), net.ParseIP(endpoint)},
	}
	parent := tls.Certificate{Leaf: template, PrivateKey: private}
	if ca != "" {
		parent = must(tls.LoadX509KeyPair(pki(ca+".crt"), pki(ca+".key")))
	}
	der := must(x509.CreateCertificate(rand.Reader, template, parent.Leaf, private.Public(), parent.PrivateKey))
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))})
}

func certs() {
	for _, pair := range [][2]string{
		{"ca.crt"}, {"apiserver.crt", "ca"}, {"apiserver-kubelet-client.crt", "ca"}, {"front-proxy-ca.crt"},
		{"front-proxy-client.crt", "front-proxy-ca"}, {"etcd/ca.crt"}, {"etcd/server.crt", "etcd/ca"}, {"etcd/peer.crt", "etcd/ca"},
		{"etcd/healthcheck-client.crt", "etcd/ca"}, {"apiserver-etcd-client.crt", "etcd/ca"}, {"sa.pub"},
	} {
		if _, err := os.Stat(pki(pair[0])); err != nil {
			name := strings.TrimSuffix(pair[0], filepath.Ext(pair[0]))
			certificate, key := issue(name, pair[1])
			write(pki(name+".key"), key)
			write(pki(pair[0]), certificate)
		}
	}
}

func kubeconfig(user string) []byte {
	certificate, key := issue(user, "ca")
	encode := base64.StdEncoding.EncodeToString
	return fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Config", "current-context": "c",
"contexts": [{"name": "c", "context": {"cluster": "c", "user": %[1]q}}],
"clusters": [{"name": "c", "cluster": {"server": "https://%s", "certificate-authority-data": %q}}],
"users": [{"name": %[1]q, "user": {"client-certificate-data": %[4]q, "client-key-data": %q}}]}`,
		user, setting("controlPlaneEndpoint"), encode(must(os.ReadFile(pki("ca.crt")))), encode(certificate), encode(key))
}

func main() {
	switch command := strings.Join(os.Args[1:], " "); {
	case command == "version -o short":
		fmt.Println("v1.34.0")
	case strings.HasPrefix(command, "init phase certs all "):
		certs()
	case strings.HasPrefix(command, "init phase kubeconfig all "):
		for _, name := range []string{"admin", "super-admin", "kubelet", "controller-manager", "scheduler"} {
			write(filepath.Join(flag("kubeconfig-dir"), name+".conf"), kubeconfig(name))
		}
	case strings.HasPrefix(command, "kubeconfig user "):
		must(os.Stdout.Write(kubeconfig(flag("client-name"))))
	default:
		panic("unknown command " + command)
	}
}

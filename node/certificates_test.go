package node

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/client-go/tools/clientcmd"
	"pgregory.net/rapid"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/node/internal/pki"
	"github.com/waybill-dev/waybill/test/errkind"
)

const (
	day           = 24 * time.Hour
	caCertificate = "/etc/pki/ca.crt"
	caKey         = "/etc/pki/ca.key"
	serverCert    = "/etc/pki/server.crt"
	clientConfig  = "/etc/pki/client.conf"
	rotatedCert   = "/etc/pki/current.pem"
)

type keyPair struct {
	certificate *x509.Certificate
	key         ed25519.PrivateKey
}

// issue makes a certificate that lasts from the host's now. Without an issuer, it is a CA's.
func (h *testHost) issue(name string, issuer *keyPair, lasts time.Duration) *keyPair {
	public, key, err := ed25519.GenerateKey(nil)
	must(h.t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name, Organization: []string{"group"}}, NotBefore: h.now(), NotAfter: h.now().Add(lasts),
		DNSNames: []string{name + ".example.com"}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		IsCA: issuer == nil, BasicConstraintsValid: true,
	}
	if issuer == nil {
		issuer = &keyPair{template, key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.certificate, public, issuer.key)
	must(h.t, err)
	certificate, err := x509.ParseCertificate(der)
	must(h.t, err)
	return &keyPair{certificate, key}
}

func (p *keyPair) pem() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.certificate.Raw}))
}

func (p *keyPair) keyPEM() string {
	der, _ := x509.MarshalPKCS8PrivateKey(p.key)
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

func (h *testHost) pass(d time.Duration) {
	now := h.now().Add(d)
	h.now = func() time.Time { return now }
}

func certified(t testing.TB, version string) *testRelease {
	r := newRelease(t, "platform", version).unit("server.service", "").unit("client.service", "").unit("rotator.service", "")
	r.group.Requires = []bundle.Requirement{{Kind: "certificate", Path: serverCert, Hint: "make one", Component: "test"}}
	r.group.Certificates = []bundle.Certificate{
		{Path: caCertificate, Key: caKey, Restarts: []string{"server.service"}, Hint: "ask the PKI"},
		{Path: serverCert, Issuer: caCertificate, Restarts: []string{"server.service"}, Hint: "ask the PKI"},
		{Path: clientConfig, Kubeconfig: true, Issuer: caCertificate, Restarts: []string{"client.service"}},
		{Path: rotatedCert, Rotates: true, Restarts: []string{"rotator.service"}},
	}
	return r
}

// certifiedHost runs a release with certificates that last a year, from a CA that lasts as long as given.
func certifiedHost(t testing.TB, caLasts time.Duration) (*testHost, *fakeSystem, *keyPair) {
	h := newHost(t)
	system, ca := h.run(), h.issue("ca", nil, caLasts)
	client, encode := h.issue("client", ca, 365*day), func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	h.write(caCertificate, 0o644, ca.pem())
	h.write(caKey, 0o600, ca.keyPEM())
	h.write(serverCert, 0o640, h.issue("server", ca, 365*day).pem())
	h.write(clientConfig, 0o600, fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c,
		contexts: [{name: c, context: {cluster: c, user: u}}],
		clusters: [{name: c, cluster: {server: "https://192.0.2.1", certificate-authority-data: %s}}],
		users: [{name: u, user: {client-certificate-data: %s, client-key-data: %s}}]}`,
		encode(ca.pem()), encode(client.pem()), encode(client.keyPEM())))
	h.mustApply(certified(t, "1"), defaults())
	system.calls = nil
	return h, system, ca
}

func (h *testHost) readCertificate(name string) *x509.Certificate {
	f, err := pki.Read(h.store.Disk, bundle.Certificate{Path: name, Kubeconfig: name == clientConfig})
	must(h.t, err)
	return f.X509
}

func (h *testHost) certificateProblems() (lines []string) {
	certificates, err := h.Certificates()
	must(h.t, err)
	for _, c := range certificates {
		if p := c.Problem; p != nil {
			lines = append(lines, fmt.Sprintf("%s %s: %s%s", p.Severity, p.Origin, p.Fix, p.Hint.Use))
		}
	}
	return lines
}

// took returns the calls since it was last called.
func (f *fakeSystem) took() []string {
	calls := f.calls
	f.calls = nil
	return calls
}

func TestNoCertificateComesNearItsEndAsYearsPass(t *testing.T) {
	for seed := range 6 {
		h, system, _ := certifiedHost(t, 3650*day)
		// No turn ever comes.
		options := MaintainOptions{InTurns: seed%2 == 0}
		steps := rapid.SliceOfN(rapid.IntRange(10, 29), 50, 50).Example(seed)
		loaded := h.readCertificate(serverCert)
		for _, days := range steps {
			h.pass(time.Duration(days) * day)
			if h.now().After(loaded.NotAfter) {
				t.Fatalf("on %s the server runs with an expired certificate", h.now())
			}
			must(t, h.Maintain(t.Context(), options))
			equal(t, "problems", h.certificateProblems(), nil)
			if slices.Contains(system.took(), "restart server.service") {
				loaded = h.readCertificate(serverCert)
			}
		}
	}
}

func TestARenewalChangesOnlyTheEndAndRestartsOnce(t *testing.T) {
	h, system, ca := certifiedHost(t, 3650*day)
	old := h.readCertificate(serverCert)
	h.pass(240 * day)
	allow := h.forbidWrites()
	must(t, h.Maintain(t.Context(), MaintainOptions{}))
	allow()

	h.pass(5 * day)
	must(t, h.Maintain(t.Context(), MaintainOptions{}))
	equal(t, "calls", system.took(), []string{"restart server.service", "restart client.service", "wait"})
	renewed := h.readCertificate(serverCert)
	must(t, renewed.CheckSignatureFrom(ca.certificate))
	equal(t, "end", renewed.NotAfter, h.now().Add(365*day))
	ignore := cmpopts.IgnoreFields(x509.Certificate{}, "Raw", "RawTBSCertificate", "Signature", "SerialNumber", "NotAfter")
	equal(t, "other fields", cmp.Diff(*old, *renewed, ignore), "")
	contains(t, h.tree()[serverCert], "0640 ")
	contains(t, h.tree()[clientConfig], "0600 ", "client-key-data", "https://192.0.2.1")

	defer h.forbidWrites()()
	must(t, h.Maintain(t.Context(), MaintainOptions{}))
	equal(t, "calls of the next run", system.took(), nil)
}

func TestARenewalSurvivesAKillAtEveryStep(t *testing.T) {
	for n := 0; ; n++ {
		h, system, _ := certifiedHost(t, 3650*day)
		h.pass(400 * day)
		steps, restarted := 0, map[string]time.Time{}
		step := func() error {
			steps++
			if steps > n {
				return errInjected
			}
			return nil
		}
		h.store.Disk.Before = func(string, string) error { return step() }
		system.fail = func(call string) error {
			err, file := step(), map[string]string{"restart server.service": serverCert, "restart client.service": clientConfig}[call]
			if err == nil && file != "" {
				restarted[call] = h.readCertificate(file).NotAfter
			}
			return err
		}
		if h.Maintain(t.Context(), MaintainOptions{}) == nil {
			equal(t, "enough steps", n > 15, true)
			return
		}
		steps = -1000
		must(t, h.Maintain(t.Context(), MaintainOptions{}))
		want := h.now().Add(365 * day)
		equal(t, "loaded", restarted, map[string]time.Time{"restart server.service": want, "restart client.service": want})
		equal(t, "drift", h.drift(), map[string]string{})
	}
}

func TestTheEndOfACertificateIsNamedWithAdviceThatFitsTheHost(t *testing.T) {
	h, _, _ := certifiedHost(t, 400*day)
	h.pass(334 * day)
	equal(t, "31 days left", h.certificateProblems(), nil)
	h.pass(2 * day)
	equal(t, "29 days left", h.certificateProblems(), []string{"warning " + serverCert + ": Renew", "warning " + clientConfig + ": Renew"})
	contains(t, strings.Join(h.mustApply(certified(t, "1"), defaults()).Warnings, "\n"), "expires on 2027-01-02")

	h.pass(30 * day)
	equal(t, "after", h.certificateProblems()[0], "error "+serverCert+": Renew")
	contains(t, h.refuses(certified(t, "2"), defaults(), errkind.Refused, "it expired on", "use Renew"), serverCert)
	must(t, os.Rename(h.path(caKey), h.path("/key")))
	equal(t, "without the CA's key", h.certificateProblems()[0], "error "+serverCert+": ask the PKI")
	must(t, os.Rename(h.path("/key"), h.path(caKey)))

	h.pass(10 * day)
	must(t, h.Maintain(t.Context(), MaintainOptions{}))
	equal(t, "end", h.readCertificate(serverCert).NotAfter, h.readCertificate(caCertificate).NotAfter)
	equal(t, "with the CA near its end", h.certificateProblems()[:2], []string{
		"warning " + caCertificate + ": RenewOptions.Authorities",
		"warning " + serverCert + ": it cannot outlast " + caCertificate + ", so begin with that",
	})
	_, err := h.Renew(t.Context(), RenewOptions{Authorities: true})
	must(t, err)
	equal(t, "after extending it", h.certificateProblems(), nil)
	config, err := clientcmd.LoadFromFile(h.path(clientConfig))
	must(t, err)
	equal(t, "the kubeconfig's CA", "0644 "+string(config.Clusters["c"].CertificateAuthorityData), h.tree()[caCertificate])
}

// requestingHost has no CA's key. It gets the server's certificate from a stand-in API, which signs each request to last until *end.
func requestingHost(t *testing.T, end *time.Time) (*testHost, *fakeSystem) {
	h, system, ca := certifiedHost(t, 3650*day)
	server := h.issue("server", ca, 365*day)
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		template := *server.certificate
		template.NotAfter = *end
		der, _ := x509.CreateCertificate(rand.Reader, &template, ca.certificate, template.PublicKey, ca.key)
		issued := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
		fmt.Fprintf(w, `{"status": {"certificate": %q}}`, base64.StdEncoding.EncodeToString(issued))
	}))
	t.Cleanup(api.Close)
	must(t, os.Remove(h.path(caKey)))
	h.write(serverCert, 0o644, server.pem())
	h.write("/etc/pki/server.key", 0o600, server.keyPEM())
	h.write("/etc/pki/api.conf", 0o600, fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c,
		contexts: [{name: c, context: {cluster: c, user: u}}], clusters: [{name: c, cluster: {server: %q}}],
		users: [{name: u, user: {client-certificate: server.crt, client-key: server.key}}]}`, api.URL))
	r := certified(t, "2")
	r.group.Certificates = r.group.Certificates[:2]
	r.group.Certificates[1].Key = "/etc/pki/server.key"
	r.group.Certificates[1].Request = &bundle.CertificateRequest{Signer: "example.com/signer", Kubeconfig: "/etc/pki/api.conf"}
	h.mustApply(r, defaults())
	system.calls = nil
	return h, system
}

func TestAWorkerTakesOnlyACertificateThatLastsLonger(t *testing.T) {
	var end time.Time
	h, system := requestingHost(t, &end)
	end = h.now().Add(100 * day)
	result, err := h.Renew(t.Context(), RenewOptions{All: true})
	must(t, err)
	equal(t, "renewed by a shorter one", result.Renewed, []string{})

	// The host's clock is ahead of the cluster's.
	end = h.now().Add(365*day + 5*time.Minute)
	h.pass(300 * day)
	wantError(t, h.Maintain(t.Context(), MaintainOptions{}), errkind.Failed, "check this host's clock")
	equal(t, "calls", system.took(), nil)

	end = h.now().Add(365 * day)
	must(t, h.Maintain(t.Context(), MaintainOptions{}))
	equal(t, "calls", system.took(), []string{"restart server.service", "wait"})
}

func TestAWorkerThatWasOffForTooLongSaysSo(t *testing.T) {
	var end time.Time
	h, _ := requestingHost(t, &end)
	h.pass(400 * day)
	wantError(t, h.Maintain(t.Context(), MaintainOptions{}), errkind.Refused, serverCert+": the certificate expired on", "Node.Check")
	result, err := h.Renew(t.Context(), RenewOptions{})
	must(t, err)
	equal(t, "fix", result.Certificates[1].Problem.Fix, "ask the PKI")
	_, err = h.Renew(t.Context(), RenewOptions{Authorities: true})
	wantError(t, err, errkind.BadInput, "the key of no CA")
}

func TestACertificateFromAnotherCAOrADamagedOneIsLeftAlone(t *testing.T) {
	h, _, _ := certifiedHost(t, 3650*day)
	foreign := h.issue("server", h.issue("ca", nil, 3650*day), 10*day).pem()
	h.write(serverCert, 0o644, foreign)
	h.write(clientConfig, 0o600, "client-key-data: [secret")
	result, err := h.Renew(t.Context(), RenewOptions{All: true})
	must(t, err)
	equal(t, "renewed", result.Renewed, []string{})
	equal(t, "problems", h.certificateProblems(), []string{
		"warning " + serverCert + ": ask the PKI", "error " + clientConfig + ": restore the file",
	})
	equal(t, "message", result.Certificates[2].Problem.Message, "the certificate cannot be read: it is not a kubeconfig")
}

func TestARenewalByHandRestartsWhatUsesTheCertificate(t *testing.T) {
	for name, restart := range map[string]func(*testHost) error{
		"apply":    func(h *testHost) error { _, err := h.try(certified(t, "1"), defaults()); return err },
		"repair":   func(h *testHost) error { _, err := h.Repair(t.Context(), "", ChangeOptions{}); return err },
		"maintain": func(h *testHost) error { return h.Maintain(t.Context(), MaintainOptions{}) },
	} {
		h, system, ca := certifiedHost(t, 3650*day)
		h.write(serverCert, 0o644, h.issue("server", ca, 365*day).pem())
		equal(t, "pending", h.status().PendingRestarts, []string{"server.service"})
		equal(t, "drift", h.drift(), map[string]string{"": "restart"})
		must(t, restart(h))
		equal(t, name, slices.DeleteFunc(system.took(), func(c string) bool { return !strings.HasPrefix(c, "restart") }),
			[]string{"restart server.service"})
		equal(t, "drift after "+name, h.drift(), map[string]string{})
	}
}

func TestRestartsWaitForTheTurnButNotForTheHostsLock(t *testing.T) {
	h, system, _ := certifiedHost(t, 3650*day)
	lock, err := h.store.Lock()
	must(t, err)
	defer lock.Close()
	h.pass(300 * day)
	must(t, h.Maintain(t.Context(), MaintainOptions{InTurns: true}))
	_, err = h.Reload(t.Context(), ReloadOptions{BeforeRestart: func() error { return errInjected }})
	wantError(t, err, errkind.Failed, errInjected.Error())
	equal(t, "calls without a turn", system.took(), nil)
	for _, want := range [][]string{{"turn", "restart server.service", "restart client.service", "wait"}, nil} {
		_, err = h.Reload(t.Context(), ReloadOptions{BeforeRestart: func() error { return system.call("turn") }})
		must(t, err)
		equal(t, "calls", system.took(), want)
	}
}

func TestAServiceThatCannotRestartDoesNotRestartTheOthersAgain(t *testing.T) {
	h, system, _ := certifiedHost(t, 3650*day)
	r := certified(t, "2")
	r.group.Certificates[1].Restarts = []string{"server.service", "rotator.service"}
	h.mustApply(r, defaults())
	h.pass(340 * day)
	system.calls, system.fail = nil, func(call string) error { return map[string]error{"restart rotator.service": errInjected}[call] }
	result, err := h.Renew(t.Context(), RenewOptions{})
	wantError(t, err, errkind.Failed, "restarting rotator.service")
	equal(t, "restarted", result.Restarts, []string{"server.service", "client.service"})
	equal(t, "pending", h.status().PendingRestarts, []string{"rotator.service"})

	// The end of the certificate that it still has decides when the timer steps in.
	system.calls, system.fail = nil, nil
	for _, want := range [][]string{{"restart rotator.service", "wait"}, nil} {
		must(t, h.Maintain(t.Context(), MaintainOptions{InTurns: true}))
		equal(t, "calls", system.took(), want)
	}
}

func TestAFullDiskDoesNotRestartServicesAgainAndAgain(t *testing.T) {
	h, system, _ := certifiedHost(t, 3650*day)
	h.pass(300 * day)
	h.store.Disk.Before = func(op, name string) error {
		if op == "write" && strings.HasPrefix(name, "/var/") {
			return syscall.ENOSPC
		}
		return nil
	}
	wantError(t, h.Maintain(t.Context(), MaintainOptions{}), errkind.Failed, "not restarting", "no space left")
	equal(t, "calls", system.took(), nil)
	h.store.Disk.Before = nil
	must(t, h.Maintain(t.Context(), MaintainOptions{}))
	equal(t, "calls with room", system.took(), []string{"restart server.service", "restart client.service", "wait"})
}

// The other process may be restarting the unit that this one runs in, and so waiting for it.
func TestATurnDoesNotWaitForAnotherProcessThatRestartsServices(t *testing.T) {
	h, system, _ := certifiedHost(t, 3650*day)
	h.pass(300 * day)
	must(t, h.Maintain(t.Context(), MaintainOptions{InTurns: true}))
	lock, err := h.store.LockRestarts(t.Context(), "platform")
	must(t, err)
	defer lock.Close()
	restarted, err := h.Reload(t.Context(), ReloadOptions{BeforeRestart: func() error { return nil }})
	must(t, err)
	equal(t, "restarts and calls", [][]string{restarted, system.took()}, [][]string{{}, nil})
	equal(t, "pending", h.status().PendingRestarts, []string{"server.service", "client.service"})
}

func TestAServiceThatRotatesIsRestartedOnlyIfItIsLate(t *testing.T) {
	h, system, ca := certifiedHost(t, 3650*day)
	for range 2 {
		h.write(rotatedCert, 0o600, h.issue("node", ca, 100*day).pem())
		h.pass(80 * day)
		must(t, h.Maintain(t.Context(), MaintainOptions{InTurns: true}))
	}
	equal(t, "calls", system.took(), nil)
	h.pass(11 * day)
	for _, want := range [][]string{{"restart rotator.service", "wait"}, nil} {
		must(t, h.Maintain(t.Context(), MaintainOptions{InTurns: true}))
		equal(t, "calls", system.took(), want)
	}
}

func TestAReleaseThatAnOlderAgentAppliedIsMaintained(t *testing.T) {
	h, system, _ := certifiedHost(t, 3650*day)
	releases, err := h.store.Load()
	must(t, err)
	releases[0].Generations[0].Maintenance, releases[0].Generations[0].ListsMaintenance = bundle.Maintenance{}, false
	must(t, h.store.Save(releases[0]))
	must(t, h.store.SaveCertificates(t.Context(), "platform", nil))
	equal(t, "drift", h.drift(), map[string]string{})
	h.pass(300 * day)
	must(t, h.Maintain(t.Context(), MaintainOptions{}))
	equal(t, "calls", system.took(), []string{"restart server.service", "restart client.service", "wait"})
}

func TestRecordsOfVersion1AreReadAndNewerOnesRefused(t *testing.T) {
	h, _, _ := certifiedHost(t, 3650*day)
	must(t, os.CopyFS(h.path("/fixture"), os.DirFS("testdata/records-v1")))
	for _, name := range []string{"certificates.json", "restore.json"} {
		must(t, os.Rename(h.path("/fixture/"+name), h.path("/var/lib/waybill/"+name)))
	}
	equal(t, "status", []string{h.status().Unfinished, h.status().PendingRestarts[0]}, []string{"restore", "server.service"})
	for _, name := range []string{"certificates.json", "restore.json"} {
		h.write("/var/lib/waybill/"+name, 0o600, `{"version": 2}`)
		_, err := h.Renew(t.Context(), RenewOptions{})
		wantError(t, err, errkind.BadInput, name, "upgrade waybill-node")
		must(t, os.Remove(h.path("/var/lib/waybill/"+name)))
	}
}

package agent

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/problem"
)

// certify calls issue, unless the host runs the release with certificates that an earlier run has made.
func (s *setup) certify(ctx context.Context, issue func(context.Context) error) error {
	certified, err := s.certified()
	if err == nil && !certified {
		err = issue(ctx)
	}
	if err != nil {
		return err
	}
	return s.dropStaleKubeletCertificates()
}

// certified is false for a host that has the release from a machine image, and for a worker whose certificates no longer serve it.
func (s *setup) certified() (bool, error) {
	installed, err := s.installed()
	isMissing := func(r bundle.Requirement) bool { return isSupplied(r.Path) && !s.hostFile(r.Path).exists() }
	if err != nil || !installed || slices.ContainsFunc(s.group.Requires, isMissing) {
		return false, err
	}
	if s.group.Role == controlPlaneRole {
		return true, nil
	}
	return s.signsInAs(kubeletPair(), kubeletUserPrefix+s.self().name) && s.signsInAs(kubeProxyPair(), kubeProxyUser), nil
}

// signsInAs reports whether a pair is whole, has not expired and is the user's. A pair that the release does not require always is.
func (s *setup) signsInAs(pair keyPair, user string) bool {
	if !s.requires(pair.public) {
		return true
	}
	// What cannot be read does not parse.
	public, _ := s.hostFile(pair.public).read()
	key, _ := s.hostFile(pair.key).read()
	loaded, err := tls.X509KeyPair(public, key)
	return err == nil && loaded.Leaf.Subject.CommonName == user && time.Now().Before(loaded.Leaf.NotAfter)
}

// checkSameIdentity refuses facts that the certificates of an installed control-plane node were not made for.
func (s *setup) checkSameIdentity() error {
	certified, err := s.certified()
	if err != nil || !certified {
		return err
	}
	refuse := func(file, name string) error {
		return problem.WithHints(problem.Refusedf("%s was not made for %s; give the facts of the first run", file, name),
			problem.Hint{To: "have the next run make the certificates again", Use: "Agent.Uninstall"})
	}
	if own := s.certificate(kubeletPair().public); own != nil && own.Subject.CommonName != kubeletUserPrefix+s.self().name {
		return refuse(kubeletPair().public, s.self().name)
	}
	file := s.controlPlane.apiServer.HostPath("tls-cert-file")
	for _, host := range []string{s.self().address, hostOf(s.facts[endpointFact])} {
		if server := s.certificate(file); server != nil && server.VerifyHostname(host) != nil {
			return refuse(file, host)
		}
	}
	return nil
}

// dropStaleKubeletCertificates removes those that the kubelet has got for itself in another cluster or under another name, or that have
// expired. It would prefer them to its new one.
func (s *setup) dropStaleKubeletCertificates() error {
	ca, err := s.hostFile(clusterCAFile).read()
	if err != nil {
		return err
	}
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}}
	options.Roots.AppendCertsFromPEM(ca)
	for _, declared := range s.group.Certificates {
		found := s.certificate(declared.Path)
		if !declared.Rotates || found == nil {
			continue
		}
		name, isKubelets := strings.CutPrefix(found.Subject.CommonName, kubeletUserPrefix)
		if _, err := found.Verify(options); !isKubelets || (err == nil && name == s.self().name) {
			continue
		}
		if err := s.hostFile(declared.Path).remove(); err != nil {
			return err
		}
	}
	return nil
}

// certificate returns the first certificate in a file, or nil.
func (a *Agent) certificate(file string) *x509.Certificate {
	text, _ := a.hostFile(file).read() // What cannot be read does not parse.
	certificates, err := cert.ParseCertsPEM(text)
	if err != nil {
		return nil
	}
	return certificates[0]
}

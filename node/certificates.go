package node

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/node/internal/disk"
	"github.com/waybill-dev/waybill/node/internal/pki"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/problem"
)

// CertificateNotice is how long before its end a certificate is reported.
const CertificateNotice = 30 * 24 * time.Hour

// A Certificate is one that a release uses and does not bring.
type Certificate struct {
	Path string `json:"path"`
	// NotAfter is zero if the file cannot be read.
	NotAfter time.Time `json:"notAfter,omitzero"`
	// Authority is true for a CA's certificate.
	Authority bool `json:"authority,omitempty"`
	// Problem is a warning if the certificate ends within CertificateNotice, and an error if it has expired or cannot be read.
	Problem *problem.Problem `json:"problem,omitempty"`
}

// Certificates returns the certificates of all the host's releases. Like Status, it does not wait for a run that is under way.
func (n *Node) Certificates() ([]Certificate, error) {
	releases, err := n.loadReleases()
	var all []Certificate
	for _, release := range releases {
		for _, c := range n.certificatesOf(release.Current()) {
			if !slices.ContainsFunc(all, func(other Certificate) bool { return other.Path == c.Path }) {
				all = append(all, c)
			}
		}
	}
	return all, err
}

func (n *Node) certificatesOf(g state.Generation) (certificates []Certificate) {
	for _, declared := range g.Certificates {
		f, err := pki.Read(n.store.Disk, declared)
		switch {
		case errors.Is(err, pki.ErrNone):
		case err != nil:
			p := problem.Errorf(declared.Path, "the certificate cannot be read: %v", err).WithFix("restore the file")
			certificates = append(certificates, Certificate{Path: declared.Path, Problem: &p})
		default:
			certificates = append(certificates, Certificate{f.Path, f.X509.NotAfter, f.X509.IsCA, n.endProblem(g, f)})
		}
	}
	return certificates
}

// endProblem returns nil unless the certificate's end is near or past.
func (n *Node) endProblem(g state.Generation, f *pki.File) *problem.Problem {
	left, end := f.X509.NotAfter.Sub(n.now()), f.X509.NotAfter.UTC().Format(time.RFC3339)
	if left > CertificateNotice {
		return nil
	}
	p := problem.Warnf(f.Path, "the certificate expires on %s", end)
	if left < 0 {
		p = problem.Errorf(f.Path, "the certificate expired on %s", end)
	}
	return new(n.advise(p, g, f))
}

// advise adds the fix that works on this host, with the keys and credentials that it has now.
func (n *Node) advise(p problem.Problem, g state.Generation, f *pki.File) problem.Problem {
	issuer := n.issuerOf(g, f)
	switch {
	case issuer == nil, f.Rotates:
	case f.X509.IsCA && n.hasKey(issuer):
		return p.WithHint(problem.Hint{To: "extend it on each host that has its key", Use: "RenewOptions.Authorities"})
	case f.X509.IsCA:
	case issuer.X509.NotAfter.Sub(n.now()) <= CertificateNotice:
		return p.WithFix("it cannot outlast %s, so begin with that", issuer.Path)
	case n.hasKey(issuer), f.Request != nil && n.canSignIn(f):
		return p.WithHint(problem.Hint{To: "renew it and restart what uses it", Use: "Renew"})
	}
	return p.WithFix("%s", cmp.Or(f.Hint, "replace it"))
}

func (n *Node) expired(f *pki.File) bool { return n.now().After(f.X509.NotAfter) }

// canSignIn reports whether the credentials with which f is requested are still valid.
func (n *Node) canSignIn(f *pki.File) bool {
	declared := bundle.Certificate{Path: pki.ClientCertificatePath(n.store.Disk, f.Request.Kubeconfig)}
	if declared.Path == "" {
		declared = bundle.Certificate{Path: f.Request.Kubeconfig, Kubeconfig: true}
	}
	credentials, err := pki.Read(n.store.Disk, declared)
	return err == nil && !n.expired(credentials)
}

// issuerOf returns the declared issuer, which is f itself for an authority. It returns nil if that has not signed the certificate, since
// one from another CA must not be replaced.
func (n *Node) issuerOf(g state.Generation, f *pki.File) *pki.File {
	issuer := f
	if !f.X509.IsCA {
		i := slices.IndexFunc(g.Certificates, func(c bundle.Certificate) bool { return c.Path == f.Issuer })
		if i < 0 {
			return nil
		}
		issuer, _ = pki.Read(n.store.Disk, g.Certificates[i]) // An unreadable issuer has a problem of its own.
	}
	if issuer == nil || f.X509.CheckSignatureFrom(issuer.X509) != nil {
		return nil
	}
	return issuer
}

func (n *Node) hasKey(f *pki.File) bool {
	if f.Key == "" {
		return false
	}
	entry, _, err := n.store.Disk.Stat(f.Key)
	return err == nil && entry.Kind != disk.Absent
}

// checkCertificates completes the problems of an apply's unmet requirements. A requirement's own hint is about a missing file, so an
// expired certificate gets the advice for renewing it. Those whose end is near are added.
func (c *change) checkCertificates(unmet problem.List) problem.List {
	for _, declared := range c.target.Certificates {
		f, err := pki.Read(c.store.Disk, declared)
		if err != nil || c.endProblem(c.target, f) == nil {
			continue
		}
		// A renewal goes by the release that the host is on.
		current := c.release.Current()
		if !slices.ContainsFunc(current.Certificates, func(d bundle.Certificate) bool { return sameJSON(d, declared) }) {
			current, f.Key = state.Generation{}, ""
		}
		p := *c.endProblem(current, f)
		if i := slices.IndexFunc(unmet, func(u problem.Problem) bool { return u.Origin == f.Path }); i >= 0 {
			unmet[i].Fix, unmet[i].Hint = p.Fix, p.Hint
		} else {
			p.Severity = problem.Warning
			unmet.Add(p)
		}
	}
	return unmet
}

package node

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"github.com/waybill-dev/waybill/node/internal/pki"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/problem"
)

// requestPatience is longer than the minute between two runs of Maintain on a control-plane node, which approve requests.
const requestPatience = 90 * time.Second

// RenewOptions configures [Node.Renew].
type RenewOptions struct {
	// All renews every certificate that the host can, however long it still lasts.
	All bool
	// Authorities first extends the certificate authorities whose keys the host has by ten years. It implies All.
	Authorities bool
	// Force restarts the services even if etcd has no quorum without this host, or another host is restarting its own.
	Force bool
}

// A Renewal says what [Node.Renew] did.
type Renewal struct {
	// Renewed and Restarts name the files that were written, and the services that were restarted.
	Renewed  []string `json:"renewed"`
	Restarts []string `json:"restarts"`
	// Certificates describes all certificates afterwards.
	Certificates []Certificate `json:"certificates"`
}

// Renew renews the certificates that are due or end within CertificateNotice, and restarts the services whose certificates have changed
// since they started, by whatever means. It needs no API server for certificates whose issuer's key is on the host.
// It returns what it has done even if it fails, and can be repeated after an interruption.
func (n *Node) Renew(ctx context.Context, options RenewOptions) (*Renewal, error) {
	releases, err := n.loadReleases()
	if err != nil {
		return nil, err
	}
	if len(releases) == 0 {
		return nil, problem.BadInputf("no release is applied under %s", n.store.Disk.Outside("/"))
	}
	result := &Renewal{Renewed: []string{}}
	var errs error
	renew := func(wanted func(*x509.Certificate) bool) {
		for _, release := range releases {
			renewed, err := n.renewFiles(ctx, release, wanted)
			result.Renewed, errs = append(result.Renewed, renewed...), errors.Join(errs, err)
		}
	}
	if options.Authorities {
		renew(func(c *x509.Certificate) bool { return c.IsCA })
		if errs == nil && len(result.Renewed) == 0 {
			return nil, problem.BadInputf("this host has the key of no CA that it could extend, so nothing was renewed; " +
				"use a control-plane node, or your own PKI")
		}
	}
	renew(func(c *x509.Certificate) bool {
		return !c.IsCA && (options.All || options.Authorities || pki.Due(c, n.now()) || c.NotAfter.Sub(n.now()) <= CertificateNotice)
	})
	result.Restarts, err = n.Reload(ctx, ReloadOptions{Force: options.Force})
	errs = errors.Join(errs, err)
	result.Certificates, err = n.Certificates()
	return result, errors.Join(errs, err)
}

// renewFiles renews the wanted certificates that the host can, and returns their paths. One that fails does not stop the others.
func (n *Node) renewFiles(ctx context.Context, release *state.Release, wanted func(*x509.Certificate) bool) (renewed []string, errs error) {
	if err := n.assumeLoaded(ctx, release); err != nil {
		return nil, err
	}
	g := release.Current()
	for _, declared := range g.Certificates {
		f, err := pki.Read(n.store.Disk, declared)
		// A certificate that cannot be read is reported by Certificates. One that the release brings would drift.
		if err != nil || f.Rotates || !wanted(f.X509) || g.Owns(f.Path) {
			continue
		}
		done, err := n.renewFile(ctx, g, f)
		if err != nil {
			errs = errors.Join(errs, fmt.Errorf("renewing %s: %w", f.Path, err))
		}
		if done {
			renewed = append(renewed, f.Path)
		}
	}
	return renewed, errs
}

// assumeLoaded records the certificates on the disk as those in use, if an older agent has applied the release and recorded none.
func (n *Node) assumeLoaded(ctx context.Context, release *state.Release) error {
	recorded, err := n.store.LoadCertificates()
	if err != nil || release.Current().ListsMaintenance || len(recorded[release.Name]) > 0 {
		return err
	}
	r, err := n.planReload(release, release.Current())
	if err != nil {
		return err
	}
	return n.store.SaveCertificates(ctx, release.Name, r.loaded)
}

// renewFile returns false and no error if the host has no way to make the certificate last longer.
func (n *Node) renewFile(ctx context.Context, g state.Generation, f *pki.File) (bool, error) {
	issuer := n.issuerOf(g, f)
	if issuer == nil || (issuer != f && (n.expired(issuer) || !issuer.X509.NotAfter.After(f.X509.NotAfter))) {
		return false, nil
	}
	var (
		renewed *x509.Certificate
		err     error
	)
	switch {
	case n.hasKey(issuer):
		renewed, err = n.sign(f, issuer)
	case f.Request != nil && n.canSignIn(f):
		renewed, err = n.request(ctx, f, issuer)
	default:
		return false, nil
	}
	if err != nil || renewed.NotAfter.Before(f.X509.NotAfter) {
		return false, err
	}
	content, err := f.With(renewed, issuer.X509)
	if err == nil {
		err = n.store.Disk.Rewrite(ctx, f.Path, f.Digest, content)
	}
	if err != nil {
		return false, err
	}
	n.log.Info("Renewed " + f.Path + " until " + renewed.NotAfter.UTC().Format(time.RFC3339))
	return true, nil
}

func (n *Node) sign(f, issuer *pki.File) (*x509.Certificate, error) {
	key, err := issuer.ReadKey(n.store.Disk)
	if err != nil {
		return nil, err
	}
	return pki.Sign(f.X509, issuer.X509, key, n.now())
}

func (n *Node) request(ctx context.Context, f, issuer *pki.File) (*x509.Certificate, error) {
	key, err := f.ReadKey(n.store.Disk)
	if err != nil {
		return nil, err
	}
	api, err := pki.Connect(n.store.Disk, f.Request.Kubeconfig)
	if err != nil {
		return nil, err
	}
	defer api.Close()
	issued, err := api.Request(ctx, f, issuer.X509, key, min(requestPatience, n.timeout))
	// Taking such a certificate would only lead to the next request, and to a restart for each.
	if err == nil && pki.Due(issued, n.now()) && issued.NotAfter.Sub(f.X509.NotAfter) < 24*time.Hour {
		return nil, fmt.Errorf("the cluster issues one that ends on %s, and so is due as well; check this host's clock, "+
			"and that no control-plane node has an older %s", issued.NotAfter.UTC().Format(time.RFC3339), issuer.Path)
	}
	return issued, err
}

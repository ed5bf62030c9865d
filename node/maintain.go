package node

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/node/internal/desired"
	"github.com/waybill-dev/waybill/node/internal/pki"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/problem"
)

// MaintainOptions configures [Node.Maintain].
type MaintainOptions struct {
	// InTurns leaves the restarts to a rollout's agent, which calls Reload in the node's turn. Maintain then makes them only if the
	// certificates that the services have loaded end within CertificateNotice.
	InTurns bool
}

// Maintain does what is due between releases, and is meant to run every few minutes. It renews certificates, approves the requests of
// other nodes, takes a scheduled snapshot of etcd, and restarts the services whose certificates have changed. A step that fails does not
// stop the others. A certificate that is still expired afterwards is a refusal.
func (n *Node) Maintain(ctx context.Context, options MaintainOptions) error {
	releases, errs := n.loadReleases()
	for _, release := range releases {
		g := release.Current()
		_, err := n.renewFiles(ctx, release, func(c *x509.Certificate) bool { return !c.IsCA && pki.Due(c, n.now()) })
		errs = errors.Join(errs, err)
		for _, approval := range g.Approvals {
			if err := n.approve(ctx, g, approval); err != nil {
				errs = errors.Join(errs, fmt.Errorf("approving requests for %s: %w", approval.Signer, err))
			}
		}
		if g.Etcd != nil {
			errs = errors.Join(errs, n.snapshotIfDue(ctx, g.Etcd))
		}
	}
	var reload ReloadOptions
	if options.InTurns {
		reload.Within = CertificateNotice
	}
	_, err := n.Reload(ctx, reload)
	return errors.Join(errs, err, n.refuseExpired(releases))
}

func (n *Node) refuseExpired(releases []*state.Release) (errs error) {
	for _, release := range releases {
		for _, c := range n.certificatesOf(release.Current()) {
			if c.Problem != nil && c.Problem.Severity == problem.Error {
				errs = errors.Join(errs, problem.Refusedf("%s: %s", c.Path, c.Problem.Message))
			}
		}
	}
	if errs == nil {
		return nil
	}
	return problem.WithHints(errs, problem.Hint{To: "see how to renew it", Use: "Node.Check"})
}

// loadReleases loads the host's releases. An older agent may have applied a bundle without recording its maintenance, as when that
// bundle brought this agent. It is then read from the stored bundle.
func (n *Node) loadReleases() ([]*state.Release, error) {
	releases, err := n.store.Load()
	for _, release := range releases {
		current := release.Current()
		digest, digestErr := v1.NewHash(current.Digest)
		if digestErr != nil || current.ListsMaintenance {
			continue
		}
		if b := (&run{Node: n, releases: releases}).loadStored(digest).bundle; b != nil {
			group, _ := b.NodeGroup(current.Group)
			release.Generations[0].Maintenance = desired.Maintenance(group)
		}
	}
	return releases, err
}

func (n *Node) approve(ctx context.Context, g state.Generation, approval bundle.Approval) error {
	policy := pki.Policy{Signer: approval.Signer, User: approval.User, Self: summarize(g).Facts["node_name"]}
	if approval.Reserved != "" {
		reserved, err := pki.Read(n.store.Disk, bundle.Certificate{Path: approval.Reserved})
		if err != nil {
			return fmt.Errorf("%s: %w", approval.Reserved, err)
		}
		policy.Reserved = reserved.X509
	}
	api, err := pki.Connect(n.store.Disk, approval.Kubeconfig)
	if err != nil {
		return err
	}
	defer api.Close()
	decisions, err := api.Approve(ctx, policy)
	for _, d := range decisions {
		if d.Objection == nil {
			n.log.Info(fmt.Sprintf("Approved the CertificateSigningRequest %s of %s", d.Request, d.Node))
		} else {
			n.log.Info(fmt.Sprintf("Not approving the CertificateSigningRequest %s of %s: %v", d.Request, d.Node, d.Objection))
		}
	}
	return err
}

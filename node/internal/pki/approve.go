package pki

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/waybill-dev/waybill/internal/kube"
)

const (
	nodeUserPrefix = "system:node:"
	nodesGroup     = "system:nodes"
)

// A Policy says which requests of the cluster's nodes to approve.
type Policy struct {
	// Signer is the signerName of the requests.
	Signer string
	// User is the name for which any node may have a client certificate. If it is empty, the requests are for serving certificates.
	User string
	// Reserved holds names and addresses that only the node Self may have in its serving certificate.
	Reserved *x509.Certificate
	Self     string
}

// A Decision is what became of one request.
type Decision struct {
	Request, Node string
	// Objection says why the request was left for someone else to decide. It is nil if the request was approved.
	Objection error
}

func hasAddress(n kube.Node, ip net.IP) bool {
	return slices.ContainsFunc(n.Status.Addresses, func(a kube.Address) bool { return ip.Equal(net.ParseIP(a.Address)) })
}

// Approve approves the pending requests of nodes that the policy allows. It denies none.
func (a *API) Approve(ctx context.Context, policy Policy) (decisions []Decision, err error) {
	query := kube.Query{Path: kube.SigningRequests, Fields: "spec.signerName=" + policy.Signer}
	requests, _, err := kube.List[kube.SigningRequest](ctx, a.client, query)
	if err != nil {
		return nil, err
	}
	pending := slices.DeleteFunc(requests, func(r kube.SigningRequest) bool {
		return len(r.Status.Conditions) > 0 || !strings.HasPrefix(r.Spec.Username, nodeUserPrefix) ||
			!slices.Contains(r.Spec.Groups, nodesGroup)
	})
	if len(pending) == 0 {
		return nil, nil
	}
	nodes, _, err := kube.List[kube.Node](ctx, a.client, kube.Query{Path: "nodes"})
	if err != nil {
		return nil, err
	}
	for _, request := range pending {
		decision := Decision{Request: request.Name, Node: strings.TrimPrefix(request.Spec.Username, nodeUserPrefix)}
		decision.Objection = policy.check(request, decision.Node, nodes)
		if decision.Objection == nil {
			approval := kube.SigningRequest{Meta: kube.Meta{ResourceVersion: request.ResourceVersion}}
			approval.Status.Conditions = []kube.Verdict{
				{Type: "Approved", Status: "True", Reason: "WaybillApproved", Message: "The node may have this certificate."},
			}
			err := a.client.Merge(ctx, kube.SigningRequests+"/"+request.Name+"/approval", approval, nil)
			if apierrors.IsConflict(err) {
				continue // Another control-plane node has decided first.
			}
			if err != nil {
				return decisions, err
			}
		}
		decisions = append(decisions, decision)
	}
	return decisions, nil
}

func (p Policy) check(request kube.SigningRequest, name string, nodes []kube.Node) error {
	block, _ := pem.Decode(request.Spec.Request)
	if block == nil {
		return errors.New("it holds no PEM")
	}
	wanted, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return err
	}
	user, groups, usage := p.User, []string(nil), "client auth"
	if p.User == "" {
		user, groups, usage = request.Spec.Username, []string{nodesGroup}, "server auth"
	}
	isOther := func(u string) bool { return u != usage && u != "digital signature" && u != "key encipherment" }
	switch {
	case !slices.ContainsFunc(nodes, func(n kube.Node) bool { return n.Name == name }):
		return errors.New("the cluster has no such Node")
	case wanted.Subject.CommonName != user || !slices.Equal(wanted.Subject.Organization, groups) ||
		len(wanted.Subject.Names) != 1+len(groups):
		return fmt.Errorf("it is for %q, not for %s alone", wanted.Subject, user)
	case slices.ContainsFunc(request.Spec.Usages, isOther):
		return fmt.Errorf("it asks for more than %s", usage)
	case len(wanted.EmailAddresses)+len(wanted.URIs) > 0, p.User != "" && len(wanted.DNSNames)+len(wanted.IPAddresses) > 0:
		return errors.New("it has alternative names that such a certificate does not need")
	case p.User != "":
		return nil
	}
	return p.checkNames(wanted, name, nodes)
}

// checkNames keeps a node from passing for another server. A node writes its own addresses, so those alone prove nothing.
func (p Policy) checkNames(wanted *x509.CertificateRequest, name string, nodes []kube.Node) error {
	hosts := slices.Clone(wanted.DNSNames)
	for _, host := range hosts {
		if host != name && !strings.HasPrefix(host, name+".") {
			return fmt.Errorf("%q is not the node's name, with or without a domain", host)
		}
	}
	for _, ip := range wanted.IPAddresses {
		hosts = append(hosts, ip.String())
		if slices.ContainsFunc(nodes, func(n kube.Node) bool { return hasAddress(n, ip) != (n.Name == name) }) {
			return fmt.Errorf("%s is not an address of this Node alone", ip)
		}
	}
	for _, host := range hosts {
		if name != p.Self && p.Reserved.VerifyHostname(host) == nil {
			return fmt.Errorf("%s is reserved for %s", host, p.Reserved.Subject.CommonName)
		}
	}
	return nil
}

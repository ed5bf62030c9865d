package agent

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/url"
	"slices"
	"time"

	"github.com/Masterminds/semver/v3"

	"github.com/waybill-dev/waybill/node"
	"github.com/waybill-dev/waybill/problem"
)

// probeTimeout bounds each question to another host, which may well be down.
const probeTimeout = 3 * time.Second

// A guard lists the reasons why a change must not be made.
type guard func(context.Context, *node.Target, node.ChangeOptions) problem.List

// withGuard returns options that run the guard after the caller's own checks.
func withGuard(options node.ChangeOptions, g guard) node.ChangeOptions {
	guarded := options
	guarded.Check = func(ctx context.Context, target *node.Target) (problems problem.List) {
		if options.Check != nil {
			problems = options.Check(ctx, target)
		}
		return append(problems, g(ctx, target, options)...)
	}
	return guarded
}

func (a *Agent) guardRevert(ctx context.Context, target *node.Target, options node.ChangeOptions) problem.List {
	if options.Force {
		return nil
	}
	return a.checkEncryption(ctx, a.installedControlPlane(), controlPlaneOf(target))
}

// guardApply lists the reasons why a release's etcd or API server must not start on this host. If there are none, it makes the encryption
// key that the API server needs. It uses the network only if one of the two starts for the first time, or encryption is turned off.
func (a *Agent) guardApply(ctx context.Context, target *node.Target, options node.ChangeOptions) (problems problem.List) {
	next := controlPlaneOf(target)
	if !next.hasEtcd && !next.hasAPIServer {
		return nil
	}
	if !options.Force {
		installed := a.installedControlPlane()
		problems = slices.Concat(a.checkEtcd(ctx, target, installed, next), a.checkEncryption(ctx, installed, next))
	}
	if problems.Failed() || options.DryRun {
		return problems
	}
	return append(problems, a.ensureEncryptionKey(next)...)
}

func (a *Agent) checkEtcd(ctx context.Context, target *node.Target, installed, next controlPlane) problem.List {
	if next.dataFolder() == "" {
		return nil
	}
	hasData, err := a.hasEtcdData(next)
	switch {
	case err != nil:
		return problem.List{problem.Errorf(next.dataFolder(), "looking for etcd's data: %v", err)}
	case hasData:
		return checkEtcdUpgrade(installed.etcd.Version(), next.etcd.Version())
	case next.etcd.Flag("initial-cluster-state") == existingCluster:
		return nil
	}
	if len(next.members()) > 1 {
		return a.checkPeers(ctx, next)
	}
	sign := a.signOfOtherNodes(ctx, target, next)
	if sign == "" {
		return nil
	}
	return problem.List{problem.Errorf("", "this node would start an etcd of its own, with no data and no other member, but %s", sign).
		WithFix("list all control-plane nodes in the fact %s, or only this one if it is the first", membersFact).
		WithHint(problem.Hint{To: "add this node to a running cluster", Use: "Agent.Join"})}
}

// checkEtcdUpgrade refuses to go to etcd 3.6 from a version whose records of its members may disagree with each other.
// See https://etcd.io/blog/2025/zombie_members_upgrade/.
func checkEtcdUpgrade(from, to *semver.Version) problem.List {
	const repairedPatch = 26
	if from == nil || to == nil || from.Minor() != 5 || to.Minor() != 6 || from.Patch() >= repairedPatch {
		return nil
	}
	return problem.List{problem.Errorf("", "going from etcd %s to %s can bring removed members back, and stop the cluster",
		from.Original(), to.Original()).
		WithFix("first upgrade every member to etcd 3.5.%d or a later 3.5", repairedPatch).
		WithHint(problem.Hint{To: "take the risk", Use: "Force"})}
}

// signOfOtherNodes says what shows that the host is not the cluster's only control-plane node, or returns "".
func (a *Agent) signOfOtherNodes(ctx context.Context, target *node.Target, next controlPlane) string {
	endpoint := target.Facts[endpointFact]
	ca, _ := a.hostFile(clusterCAFile).read() // A host without it belongs to no cluster yet.
	roots := x509.NewCertPool()
	if roots.AppendCertsFromPEM(ca) {
		if at := firstAnswering(ctx, next, target.Facts, &tls.Config{RootCAs: roots, ServerName: "kubernetes"}); at != "" {
			return "the cluster already answers at " + at
		}
	}
	if !slices.Contains(target.Defaulted, membersFact) {
		return ""
	}
	if len(parseMembers(target.Facts[serversFact])) > 1 {
		return "the fact " + serversFact + " lists other nodes"
	}
	// kubeadm makes the key for ServiceAccounts after all certificates, unless it is there already.
	key, keyErr := a.hostFile(accountKeyFile).stat()
	certificate, certificateErr := a.hostFile(next.apiServer.HostPath("tls-cert-file")).stat()
	isCopied := keyErr == nil && certificateErr == nil && key.ModTime().Before(certificate.ModTime())
	if isCopied && hostOf(endpoint) != target.Facts[addressFact] {
		return accountKeyFile + " is older than its certificates, as on a node that got its keys from another"
	}
	return ""
}

// checkPeers refuses to found a cluster with members that already belong to one without this host.
func (a *Agent) checkPeers(ctx context.Context, next controlPlane) problem.List {
	client, err := a.etcdClient(next)
	if err != nil {
		return nil // The check of the requirements reports missing certificates.
	}
	defer client.Close()
	for _, m := range next.members() {
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		theirs, _, err := client.At(next.clientURL(m.address)).Members(ctx)
		cancel()
		if _, known := findByPeerURL(theirs, next.peerURL()); err == nil && !known {
			return problem.List{problem.Errorf("", "this node would found a new etcd with %s, which already runs one without it", m.name).
				WithHint(problem.Hint{To: "add this node to that cluster", Use: "Agent.Join"})}
		}
	}
	return nil
}

// firstAnswering returns the first URL at which a server answers, among the API endpoint and the API servers in the facts, or "".
func firstAnswering(ctx context.Context, c controlPlane, facts map[string]string, config *tls.Config) string {
	endpoints := []string{facts[endpointFact]}
	for _, server := range parseMembers(facts[serversFact]) {
		endpoints = append(endpoints, c.apiURL(server.address))
	}
	if i := slices.IndexFunc(endpoints, func(endpoint string) bool { return answersTLS(ctx, endpoint, config) }); i >= 0 {
		return endpoints[i]
	}
	return ""
}

// answersTLS reports whether a server at a URL completes a handshake. Nothing else is sent to it.
func answersTLS(ctx context.Context, endpoint string, config *tls.Config) bool {
	address, ok := hostPort(endpoint)
	if !ok {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	connection, err := (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", address)
	if err == nil {
		connection.Close()
	}
	return err == nil
}

// hostPort returns the HOST:PORT of an https URL.
func hostPort(endpoint string) (string, bool) {
	u, err := url.Parse(endpoint)
	if err != nil || u.Hostname() == "" {
		return "", false
	}
	if u.Port() == "" {
		return net.JoinHostPort(u.Hostname(), "443"), true
	}
	return u.Host, true
}

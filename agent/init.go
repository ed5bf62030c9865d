package agent

import (
	"cmp"
	"context"
	"crypto/tls"

	"github.com/waybill-dev/waybill/internal/hostpath"
	"github.com/waybill-dev/waybill/node"
	"github.com/waybill-dev/waybill/problem"
)

// A SetupResult describes a host that has become a node.
type SetupResult struct {
	// Node is the name of its Node.
	Node string `json:"node"`
	// Apply is the result of installing the release.
	Apply *node.Result `json:"apply"`
	// Tokens lets further nodes join. Only Init makes them.
	Tokens []JoinToken `json:"tokens,omitempty"`
}

// Init makes the host the first control-plane node of a new cluster, whose Secrets are encrypted at rest. It checks the host and the
// release's signature, writes the host's settings and trusted keys, has kubeadm make the certificates, and applies the release.
// It can be called again, whether it has failed or not.
//
// Under a root folder it starts no service, so something else must start them while it waits.
func (a *Agent) Init(ctx context.Context, options ApplyOptions) (*SetupResult, error) {
	s, err := a.newSetup(ctx, options)
	if err != nil {
		return nil, err
	}
	defer s.close()
	s.options.Group = cmp.Or(s.options.Group, controlPlaneRole)
	if err := s.planInit(ctx); err != nil {
		return nil, err
	}
	if err := s.save(); err != nil {
		return nil, err
	}
	if err := s.certify(ctx, s.makeCertificates); err != nil {
		return nil, err
	}
	result := &SetupResult{Node: s.self().name}
	if result.Apply, err = s.startCluster(ctx); err != nil {
		return nil, err
	}
	if s.controlPlane.apiServer.Flag("enable-bootstrap-token-auth") == "false" {
		a.warn(problem.Warnf("", "%v", errNoTokens))
		return result, nil
	}
	for _, controlPlane := range []bool{true, false} {
		token, err := a.invite(ctx, s.workFolder, TokenOptions{ControlPlane: controlPlane})
		if err != nil {
			return nil, err
		}
		result.Tokens = append(result.Tokens, *token)
	}
	return result, nil
}

// planInit works out the facts, and makes all checks. It changes nothing.
func (s *setup) planInit(ctx context.Context) error {
	// The defaults of these depend on the host's address and the release's port, which only a preview can tell.
	s.offer(endpointFact, "https://127.0.0.1")
	s.offer(serversFact, "localhost=127.0.0.1")
	if err := s.preview(ctx, nil); err != nil {
		return err
	}
	if err := s.checkControlPlane(); err != nil {
		return err
	}
	alone := memberList{s.self()}.String()
	s.offer(endpointFact, s.controlPlane.apiURL(s.self().address))
	s.offer(serversFact, alone)
	if !s.uses(serversFact) {
		delete(s.derived, serversFact)
	}
	s.offer(encryptionFact, "on")
	s.derived[membersFact], s.derived[stateFact] = alone, cmp.Or(s.earlier.Facts[stateFact].Value, newCluster)
	return s.preview(ctx, func(target *node.Target) error {
		if err := cmp.Or(s.checkNoCluster(ctx), s.checkSameIdentity()); err != nil {
			return err
		}
		return s.findKubeadm(ctx, target)
	})
}

// checkNoCluster refuses a host that belongs to a cluster which an earlier Init here has not made, and an endpoint that has one.
func (s *setup) checkNoCluster(ctx context.Context) error {
	hasData, err := s.hasEtcdData(s.controlPlane)
	if err != nil {
		return err
	}
	members, data := s.earlier.Facts[membersFact].Value, s.controlPlane.dataFolder()
	// Init writes these settings before any key.
	_, hasEncryption := s.earlier.Facts[encryptionFact]
	began := members == s.derived[membersFact] && hasEncryption
	refuse := func(format string, args ...any) error {
		return problem.WithHints(problem.Refusedf(format, args...),
			problem.Hint{To: "add this node to a running cluster", Use: "Agent.Join"})
	}
	switch {
	case began && hasData:
		return nil
	case hasData:
		return problem.Refusedf("%s holds the data of an etcd already; if it is no longer needed, move it away, with %s", data, pkiFolder)
	case members != "" && members != s.derived[membersFact]:
		return refuse("the host's settings list etcd's members as %s, so it does not start a new cluster; "+
			"if that is left from an earlier attempt, move %s and %s away", members, hostpath.SettingsFile, pkiFolder)
	case s.derived[stateFact] != newCluster:
		return refuse("the host's settings say that its cluster exists, and %s holds no data; a new etcd would be empty", data)
	case !began && s.hasKeysOfACluster():
		return refuse("%s holds keys of a cluster already; if they are no longer needed, move the folder away", pkiFolder)
	}
	// Whoever answers is a reason to stop, and gets no data.
	if endpoint := firstAnswering(ctx, s.controlPlane, s.facts, &tls.Config{InsecureSkipVerify: true}); endpoint != "" {
		return refuse("a server already answers at %s, where the new cluster would be", endpoint)
	}
	return nil
}

// hasKeysOfACluster is false for a host that has at most a CA with its key, as a site may put there for the new cluster to use.
func (s *setup) hasKeysOfACluster() bool {
	ca := pairNamed("ca")
	return s.hostFile(accountKeyFile).exists() || s.hostFile(pairNamed("etcd/ca").public).exists() ||
		(s.hostFile(ca.public).exists() && !s.hostFile(ca.key).exists())
}

// startCluster applies the release. Once etcd has data, it takes away the right to found a cluster, so that a node which loses its data
// cannot start an empty etcd beside the members that have joined.
func (s *setup) startCluster(ctx context.Context) (*node.Result, error) {
	result, err := s.apply(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.register(ctx); err != nil || s.derived[stateFact] == existingCluster {
		return result, err
	}
	s.Agent.options.Logger.Info("Recording that the cluster exists, which restarts etcd")
	// No generation keeps the right either, so no rollback brings it back.
	if _, err := s.Node.Amend(ctx, node.AmendOptions{Release: s.bundle.Name, Fact: stateFact, Value: existingCluster}); err != nil {
		return nil, err
	}
	s.derived[stateFact] = existingCluster
	if err := s.save(); err != nil {
		return nil, err
	}
	return result, s.register(ctx)
}

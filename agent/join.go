package agent

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/Masterminds/semver/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/waybill-dev/waybill/agent/internal/invitation"
	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/hostpath"
	"github.com/waybill-dev/waybill/internal/kube"
	"github.com/waybill-dev/waybill/node"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/signature"
)

// JoinOptions configures [Agent.Join].
type JoinOptions struct {
	ApplyOptions
	// Token comes from [Agent.Init] or [Agent.Token].
	Token string
}

// A join is the setup of a node that a cluster has invited.
type join struct {
	*setup
	token      invitation.Token
	invitation invitation.Invitation
	// cluster signs in with the token.
	cluster *kube.Client
}

// Join makes the host a worker of a running cluster, or a further control-plane node if its group has that role. It takes over the
// cluster's facts, registry settings and trusted keys, where the host has none of its own. It changes nothing until it has checked the
// cluster's CA, the host and the release's signature. It can be called again, whether it has failed or not.
//
// Under a root folder it starts no service, so something else must start them while it waits.
func (a *Agent) Join(ctx context.Context, options JoinOptions) (*SetupResult, error) {
	token, err := invitation.ParseToken(options.Token)
	if err != nil {
		return nil, problem.BadInputf("%w", err)
	}
	s, err := a.newSetup(ctx, options.ApplyOptions)
	if err != nil {
		return nil, err
	}
	defer s.close()
	j := &join{setup: s, token: token}
	j.invitation, j.cluster, err = invitation.Fetch(ctx, token)
	if errors.Is(err, invitation.ErrExpired) {
		return nil, problem.WithHints(problem.Refusedf("%w", err),
			problem.Hint{To: "get a new one on a control-plane node", Use: "Agent.Token"})
	} else if err != nil {
		return nil, err
	}
	if err := j.plan(ctx); err != nil {
		return nil, err
	}
	result := &SetupResult{Node: j.self().name}
	if j.invitation.ControlPlane {
		result.Apply, err = j.joinControlPlane(ctx)
	} else {
		result.Apply, err = j.joinWorker(ctx)
	}
	if err != nil {
		return nil, err
	}
	return result, nil
}

// plan works out the settings and the facts, and makes all checks that need no certificate. It changes nothing.
func (j *join) plan(ctx context.Context) error {
	if err := j.inheritSettings(); err != nil {
		return err
	}
	// Only the release can tell which of the inviting node's facts are the whole site's, and it cannot be read without them.
	own := maps.Clone(j.derived)
	for name, value := range j.invitation.Facts {
		if !slices.Contains([]string{nameFact, addressFact, membersFact, stateFact}, name) {
			j.offer(name, value)
		}
	}
	j.derived[tokenFact] = j.token.Bootstrap()
	if err := j.preview(ctx, nil); err != nil {
		return err
	}
	j.derived = own
	if err := j.checkInvitation(); err != nil {
		return err
	}
	if err := j.inheritFacts(ctx); err != nil {
		return err
	}
	if err := j.checkHost(ctx); err != nil {
		return err
	}
	return j.preview(ctx, func(target *node.Target) error {
		if !j.invitation.ControlPlane {
			return nil
		}
		if err := j.checkSameIdentity(); err != nil {
			return err
		}
		return j.findKubeadm(ctx, target)
	})
}

// inheritSettings fills in the settings that the host has none of. Keys of its own are never added to.
func (j *join) inheritSettings() error {
	o, i := &j.options, j.invitation
	o.ImageMirror = cmp.Or(o.ImageMirror, i.ImageMirror)
	if o.PlainHTTP == nil && i.PlainHTTP {
		o.PlainHTTP = &i.PlainHTTP
	}
	if len(o.CA) == 0 && !o.NoCA {
		o.CA = []byte(i.RegistryCA)
	}
	if len(o.Keys) > 0 || o.NoVerify || i.Keys == "" {
		return nil
	}
	keys, err := signature.ParseKeys("the cluster's key", []byte(i.Keys))
	for _, key := range keys {
		o.Keys = append(o.Keys, key)
	}
	return err
}

// checkInvitation returns an error unless the token, the node group and the release belong together.
func (j *join) checkInvitation() error {
	switch runsControlPlane := j.group.Role == controlPlaneRole; {
	case runsControlPlane && !j.invitation.ControlPlane:
		return problem.WithHints(problem.BadInputf("the token is for workers, and the group %s is part of the control plane", j.group.Name),
			problem.Hint{To: "get a token for the control plane", Use: "TokenOptions.ControlPlane"})
	case !runsControlPlane && j.invitation.ControlPlane:
		return problem.WithHints(problem.BadInputf("the token is for control-plane nodes, and the group %s has workers", j.group.Name),
			problem.Hint{To: "join the control plane", Use: "Group", Value: controlPlaneRole})
	case runsControlPlane && j.bundle.Digest.String() != j.invitation.Digest:
		return problem.Refusedf("a control-plane node must join with the release that the control plane runs, which is %s and not %s",
			j.invitation.Digest, j.bundle.Digest)
	case runsControlPlane:
		return j.checkControlPlane()
	}
	own, ownErr := semver.NewVersion(j.bundle.Kubernetes)
	theirs, theirErr := semver.NewVersion(j.invitation.Kubernetes)
	if ownErr == nil && theirErr == nil && own.Minor() > theirs.Minor() && !j.options.AllowSkew {
		return problem.Refusedf("a node of %s must not be newer than its API server, which is %s; upgrade the control plane first",
			j.bundle.Kubernetes, j.invitation.Kubernetes)
	}
	return nil
}

func (j *join) inheritFacts(ctx context.Context) error {
	theirs := j.invitation.Facts
	for _, fact := range j.bundle.SiteFacts {
		if slices.ContainsFunc(j.group.Facts, func(f bundle.Fact) bool { return f.Name == fact.Name }) {
			j.offer(fact.Name, theirs[fact.Name])
		}
	}
	if own := j.earlier.Facts[endpointFact]; own.Value != "" && own.Value != theirs[endpointFact] && !j.hostFile(clusterCAFile).exists() {
		j.warn(problem.Warnf(own.Origin, "%s is %s, and the cluster's is %s", endpointFact, own.Value, theirs[endpointFact]).
			WithFix("if it is left from another cluster, delete it"))
	}
	j.offer(endpointFact, theirs[endpointFact])
	if j.uses(tokenFact) {
		j.derived[tokenFact] = j.token.Bootstrap()
	}
	if j.invitation.ControlPlane {
		j.derived[stateFact] = existingCluster
		if state := theirs[encryptionFact]; state != "" {
			j.derived[encryptionFact] = state
		}
	}
	nodes, err := j.cluster.ControlPlaneNodes(ctx)
	if err != nil {
		return err
	}
	servers := parseMembers(theirs[serversFact])
	for _, n := range nodes {
		if n.Address() != "" {
			servers = servers.with(member{n.Name, n.Address()})
		}
	}
	if j.invitation.ControlPlane {
		j.placeAPIServer(servers)
		servers = servers.with(j.self())
	}
	if j.uses(serversFact) {
		j.offer(serversFact, servers.String())
	}
	return nil
}

// placeAPIServer warns if the other nodes will not use this host's API server. With an API proxy on every node, it keeps the host from
// depending on the first control-plane node.
func (j *join) placeAPIServer(servers memberList) {
	endpoint := j.invitation.Facts[endpointFact]
	isOneNode := servers.hasAddress(hostOf(endpoint))
	switch {
	case j.uses(serversFact):
		if isOneNode {
			j.offer(endpointFact, j.controlPlane.apiURL(j.self().address))
		}
	case isOneNode:
		j.warn(problem.Warnf("", "the cluster's endpoint %s is one node, so workers lose the API when that node is down", endpoint).
			WithFix("use a load balancer, or a release with an API proxy on every node"))
	}
}

// checkHost refuses a host of another cluster, and a name that another host uses.
func (j *join) checkHost(ctx context.Context) error {
	ca := j.hostFile(clusterCAFile)
	for name, theirs := range j.invitation.Files {
		if name == kubeProxyPair().key || name == kubeProxyPair().public || !j.hostFile(name).exists() {
			continue
		}
		own, err := j.hostFile(name).read()
		if err != nil {
			return err
		}
		if !bytes.Equal(own, theirs) && (name != ca.path || j.token.Pinned(own) == nil) {
			return problem.Refusedf("%s is not this cluster's, so the host belongs to another; if it has left, move %s and %s away",
				name, kubernetesFolder, hostpath.SettingsFile)
		}
	}
	var existing kube.Node
	err := j.cluster.Get(ctx, kube.NodePath(j.self().name), &existing)
	isOwn := ca.exists() && j.earlier.Facts[nameFact].Value == j.self().name
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case err == nil && existing.Reporting() && !isOwn:
		return problem.WithHints(problem.Refusedf("another host is in the cluster as %s", j.self().name),
			problem.Hint{To: "give this one another name", Use: "Facts", Value: nameFact + "=NAME"},
			problem.Hint{To: "replace the other, on a control-plane node", Use: "Agent.Remove", Value: j.self().name})
	}
	return err
}

// writeInvitedFiles writes files of the invitation, in order.
func (j *join) writeInvitedFiles(names ...string) error {
	for _, name := range names {
		if err := j.hostFile(name).write(j.invitation.Files[name], modeOf(name)); err != nil {
			return err
		}
	}
	return nil
}

func (j *join) joinWorker(ctx context.Context) (*node.Result, error) {
	if err := j.save(); err != nil {
		return nil, err
	}
	if err := j.certify(ctx, j.certifyWorker); err != nil {
		return nil, err
	}
	result, err := j.apply(ctx)
	if err != nil {
		return nil, err
	}
	return result, j.await(ctx, "the kubelet to register "+j.self().name, func(ctx context.Context) error {
		return checkReporting(ctx, j.cluster, j.self().name)
	})
}

// certifyWorker writes the CA and the certificates that the group requires. The kubelet's key never leaves the host.
func (j *join) certifyWorker(ctx context.Context) error {
	names := []string{clusterCAFile}
	if proxy := kubeProxyPair(); j.requires(proxy.public) && j.invitation.Files[proxy.public] != nil {
		names = append(names, proxy.key, proxy.public)
	}
	if err := j.writeInvitedFiles(names...); err != nil || !j.requires(kubeletPair().public) {
		return err
	}
	request, key, err := j.cluster.RequestKubeletCertificate(ctx, j.self().name)
	if err != nil {
		return err
	}
	var certificate []byte
	err = j.await(ctx, "the kubelet's certificate", func(ctx context.Context) (err error) {
		certificate, err = j.cluster.IssuedCertificate(ctx, request)
		if errors.Is(err, kube.ErrDenied) {
			return problem.Refusedf("%w", err)
		}
		return err
	})
	if err != nil {
		return err
	}
	return j.writePair(kubeletPair(), key, certificate)
}

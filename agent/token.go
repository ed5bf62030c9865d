package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/waybill-dev/waybill/agent/internal/invitation"
	"github.com/waybill-dev/waybill/internal/kubeadm"
	"github.com/waybill-dev/waybill/node"
	"github.com/waybill-dev/waybill/problem"
)

// How long a token works, unless TokenOptions says otherwise. They are kubeadm's periods.
const (
	workerTokenTTL       = 24 * time.Hour
	controlPlaneTokenTTL = 2 * time.Hour
)

var errNoTokens = errors.New("the release's API server accepts no bootstrap tokens, so no node can join with one")

// TokenOptions configures [Agent.Token].
type TokenOptions struct {
	// ControlPlane makes a token for control-plane nodes. It unlocks the cluster's private keys.
	ControlPlane bool
	// TTL is how long the token works. The default is a day for workers, and two hours for the control plane.
	TTL time.Duration
}

// A JoinToken lets any number of hosts join a cluster, until it expires.
type JoinToken struct {
	// Token is a secret.
	Token   string    `json:"token"`
	Expires time.Time `json:"expires"`
	// Bundle is where the inviting host got its release.
	Bundle string `json:"bundle"`
	// Group is the inviting host's group if the token is for the control plane, and otherwise empty.
	Group string `json:"group,omitempty"`
	// Verified says that the inviting host checked the release's signature, and HasKeys that the token hands on keys to check it with.
	Verified bool `json:"verified"`
	HasKeys  bool `json:"hasKeys"`
}

// Token returns a token for [Agent.Join]. The host must be a control-plane node.
func (a *Agent) Token(ctx context.Context, options TokenOptions) (*JoinToken, error) {
	if options.TTL < 0 {
		return nil, problem.BadInputf("a token cannot work for a negative time")
	}
	if _, err := a.ownControlPlane(); err != nil {
		return nil, err
	}
	work, err := a.lockWorkFolder(ctx)
	if err != nil {
		return nil, err
	}
	defer work.close()
	return a.invite(ctx, work, options)
}

// ownControlPlane returns what the host runs, or an error if that is not etcd and an API server.
func (a *Agent) ownControlPlane() (controlPlane, error) {
	c := a.installedControlPlane()
	if !c.hasEtcd || !c.hasAPIServer {
		return c, problem.BadInputf("this host does not run etcd and the API server; use a control-plane node")
	}
	return c, nil
}

func (a *Agent) controlPlaneRelease() (node.Status, error) {
	releases, err := a.Node.Status()
	at := slices.IndexFunc(releases, func(r node.Status) bool { return r.Facts[membersFact] != "" })
	if at < 0 {
		return node.Status{}, cmp.Or(err, problem.BadInputf("no release on this host runs its control plane"))
	}
	return releases[at], nil
}

func (a *Agent) invite(ctx context.Context, work *workFolder, options TokenOptions) (*JoinToken, error) {
	c, now := a.installedControlPlane(), time.Now()
	if c.apiServer.Flag("enable-bootstrap-token-auth") == "false" {
		return nil, problem.Refusedf("%w", errNoTokens)
	}
	release, err := a.controlPlaneRelease()
	if err != nil {
		return nil, err
	}
	i, err := a.describeCluster(release)
	if err != nil {
		return nil, err
	}
	token := &JoinToken{
		Expires: now.Add(cmp.Or(options.TTL, workerTokenTTL)), Bundle: release.Source, Verified: release.Verified, HasKeys: i.Keys != "",
	}
	if options.ControlPlane {
		token.Expires, token.Group = now.Add(cmp.Or(options.TTL, controlPlaneTokenTTL)), release.Group
		err = a.addSharedKeys(ctx, &i, c)
	} else {
		err = a.addKubeProxyCertificate(ctx, &i, work)
	}
	if err != nil {
		return nil, err
	}
	admin, err := a.adminClient(c, adminKubeconfig)
	if err != nil {
		return nil, err
	}
	server, _ := hostPort(release.Facts[endpointFact]) // The fact's type has been checked.
	token.Expires = token.Expires.UTC().Truncate(time.Second)
	// After a restart of etcd, the API server can be ready before it has connected again.
	err = a.await(ctx, "the API server to store a token", func(ctx context.Context) error {
		published, err := invitation.Publish(ctx, admin, i, server, i.Files[clusterCAFile], token.Expires)
		token.Token = published.Text()
		return err
	})
	if err != nil {
		return nil, err
	}
	return token, nil
}

// describeCluster returns the part of an invitation that every node gets. It holds no secret.
func (a *Agent) describeCluster(release node.Status) (invitation.Invitation, error) {
	options, err := a.complete(ApplyOptions{ApplyOptions: node.ApplyOptions{Bundle: release.Source}})
	if err != nil {
		return invitation.Invitation{}, err
	}
	i := invitation.Invitation{
		Digest: release.Digest, Kubernetes: release.Kubernetes, Facts: release.Facts, Files: map[string][]byte{},
		ImageMirror: options.ImageMirror, PlainHTTP: options.PlainHTTP != nil && *options.PlainHTTP, RegistryCA: string(options.CA),
	}
	if fact, given := options.Facts[encryptionFact]; given {
		i.Facts[encryptionFact] = fact.Value // It matters again if a later release leaves encryption to the fact.
	}
	for _, key := range publicKeys(options.Keys) {
		i.Keys += strings.TrimSpace(key.PEM) + "\n"
	}
	i.Files[clusterCAFile], err = a.hostFile(clusterCAFile).read()
	return i, err
}

// addSharedKeys adds what only control-plane nodes have, and where they find etcd.
func (a *Agent) addSharedKeys(ctx context.Context, i *invitation.Invitation, c controlPlane) error {
	if c.etcd.Flag("initial-cluster-state") != existingCluster && len(c.members()) == 1 {
		return problem.Refusedf("if this node lost its data, it would start an empty etcd beside the nodes that join; "+
			"first set the fact %s to %s, and apply its release again", stateFact, existingCluster)
	}
	var names []string
	for _, pair := range sharedPairs() {
		names = append(names, pair.key, pair.public)
	}
	for _, name := range []string{encryptionOn, encryptionPrepare, c.encryptionFile()} {
		if name != "" && name != encryptionOff && a.hostFile(name).exists() {
			names = append(names, name)
		}
	}
	for _, name := range names {
		var err error
		if i.Files[name], err = a.hostFile(name).read(); err != nil {
			return fmt.Errorf("reading the keys that control-plane nodes share: %w", err)
		}
	}
	client, err := a.etcdClient(c)
	if err != nil {
		return err
	}
	defer client.Close()
	i.ControlPlane = true
	return a.await(ctx, "etcd to list its members", func(ctx context.Context) error {
		members, _, err := client.Members(ctx)
		for _, m := range members {
			i.EtcdEndpoints = append(i.EtcdEndpoints, m.ClientURLs...)
		}
		return err
	})
}

// addKubeProxyCertificate issues one, if kube-proxy signs in that way. The controller manager approves only the requests of kubelets.
func (a *Agent) addKubeProxyCertificate(ctx context.Context, i *invitation.Invitation, work *workFolder) (err error) {
	pair := kubeProxyPair()
	if !a.hostFile(pair.public).exists() {
		return nil
	}
	if work.kubeadm.Path == "" {
		if work.kubeadm, err = kubeadm.Find(a.options.Root); err != nil {
			return problem.Refusedf("%w; install the kubeadm of Kubernetes %s", err, i.Kubernetes)
		}
	}
	text, err := a.hostFile(kubeadmConfigFile).read()
	if err != nil {
		return err
	}
	config, err := work.prepareKubeadm(a, text)
	if err != nil {
		return err
	}
	i.Files[pair.public], i.Files[pair.key], err = work.kubeadm.ClientCertificate(ctx, config, kubeProxyUser)
	return err
}

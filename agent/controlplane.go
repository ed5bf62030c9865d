package agent

import (
	"cmp"
	"errors"
	"io/fs"
	"net"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/agent/internal/staticpod"
	"github.com/waybill-dev/waybill/internal/etcd"
	"github.com/waybill-dev/waybill/internal/kube"
	"github.com/waybill-dev/waybill/node"
)

// The facts that have a meaning when a cluster is set up.
const (
	nameFact, addressFact       = "node_name", "node_ip"
	endpointFact, serversFact   = "api_server", "api_servers"
	membersFact, stateFact      = "etcd_members", "etcd_cluster_state"
	encryptionFact, tokenFact   = "encryption_state", "bootstrap_token"
	existingCluster, newCluster = "existing", "new"
)

// kubeadm's paths.
const (
	kubernetesFolder = "/etc/kubernetes"
	manifestFolder   = kubernetesFolder + "/manifests"
	pkiFolder        = kubernetesFolder + "/pki"
	clusterCAFile    = pkiFolder + "/ca.crt"
	accountKeyFile   = pkiFolder + "/sa.key"
)

const controlPlaneRole = "control-plane"

// A controlPlane holds the static pods of etcd and the API server. They are found by their programs' names, whichever component has them.
type controlPlane struct {
	etcd, apiServer       staticpod.Program
	hasEtcd, hasAPIServer bool
}

func (c *controlPlane) add(manifest []byte) {
	if !c.hasEtcd {
		c.etcd, c.hasEtcd = staticpod.Find(manifest, "etcd")
	}
	if !c.hasAPIServer {
		c.apiServer, c.hasAPIServer = staticpod.Find(manifest, "kube-apiserver")
	}
}

// controlPlaneOf returns what a release is about to run.
func controlPlaneOf(target *node.Target) (c controlPlane) {
	for _, manifest := range target.StaticPods() {
		c.add(manifest)
	}
	return c
}

// installedControlPlane returns what the host runs now, whoever installed it.
func (a *Agent) installedControlPlane() (c controlPlane) {
	folder, _ := a.hostFile(manifestFolder).location() // A folder that cannot be read runs nothing.
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			manifest, _ := a.hostFile(path.Join(manifestFolder, entry.Name())).read()
			c.add(manifest)
		}
	}
	return c
}

func (c controlPlane) peerURL() string { return c.etcd.Flag("initial-advertise-peer-urls") }

// members returns the members that etcd's flags list, with their addresses.
func (c controlPlane) members() memberList {
	members := parseMembers(c.etcd.Flag("initial-cluster"))
	for i := range members {
		members[i].address = hostOf(members[i].address)
	}
	return members
}

// clientURL returns where the member at an address serves clients, if it uses the same port as this host's.
func (c controlPlane) clientURL(address string) string {
	own, _, _ := strings.Cut(c.etcd.Flag("advertise-client-urls"), ",")
	host, _ := hostPort(own)
	_, port, _ := net.SplitHostPort(host) // A URL with no port leads nowhere.
	return "https://" + net.JoinHostPort(address, port)
}

// apiURL returns where the API server at an address listens, if it uses the same port as this host's.
func (c controlPlane) apiURL(address string) string {
	return "https://" + net.JoinHostPort(address, c.apiPort())
}

// dataFolder returns where the host keeps etcd's data.
func (c controlPlane) dataFolder() string { return c.etcd.HostPath("data-dir") }

// hasEtcdData reports whether etcd would start from its log, and so ignore the flags about its first members.
func (a *Agent) hasEtcdData(c controlPlane) (bool, error) {
	folder, err := a.hostFile(cmp.Or(c.etcd.HostPath("wal-dir"), path.Join("/", c.dataFolder(), "member", "wal"))).location()
	if err != nil {
		return false, err
	}
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return filepath.Ext(e.Name()) == ".wal" }), err
}

// etcdClient returns a client for the host's member. It signs in with the member's own certificate, which the other members accept too.
func (a *Agent) etcdClient(c controlPlane) (*etcd.Client, error) {
	endpoint, _, _ := strings.Cut(c.etcd.Flag("advertise-client-urls"), ",")
	return etcd.NewClient(etcd.Access{
		Endpoint: endpoint, CAFile: c.etcd.HostPath("trusted-ca-file"),
		CertFile: c.etcd.HostPath("peer-cert-file"), KeyFile: c.etcd.HostPath("peer-key-file"),
	}.Under(a.options.Root))
}

// adminClient returns a client for the host's own API server, which answers even if the node behind the shared endpoint is gone.
func (a *Agent) adminClient(c controlPlane, kubeconfig string) (*kube.Client, error) {
	file, err := a.hostFile(path.Join(kubernetesFolder, kubeconfig)).location()
	if err != nil {
		return nil, err
	}
	config, err := loadKubeconfig(file)
	if err != nil {
		return nil, err
	}
	config.Host = c.apiURL(c.apiServer.Flag("advertise-address"))
	return kube.NewDirect(config)
}

func (c controlPlane) apiPort() string { return cmp.Or(c.apiServer.Flag("secure-port"), "6443") }

package catalogue_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/waybill-dev/waybill/test/internal/objects"
)

func ipv6Labels() []string {
	return []string{"pod_network_cidr=fd00:100::/56", "node_cidr_mask_size=64", "service_cluster_ip_range=fd00:254::/112"}
}

func TestCoreDNSVerifiesPodsAndCaches(t *testing.T) {
	wantText(t, addons(t, "dns_cluster_domain=k8s.example.com").Config("coredns", "Corefile"), "kubernetes k8s.example.com ",
		"pods verified", "cache 30")
}

func TestCoreDNSAnswersWhereTheKubeletPoints(t *testing.T) {
	const label = "service_cluster_ip_range=172.30.0.0/16"
	service := objects.Get[corev1.Service](addons(t, label), "Service", "kube-dns")
	wantEqual(t, "clusterDNS", kubeletConfig(workerNode(t, label)).ClusterDNS, []string{service.Spec.ClusterIP})
}

func TestCoreDNSTakesDockerHubsSpellingOfItsTag(t *testing.T) {
	wantText(t, addons(t, "coredns_tag=1.6.6").Workload("coredns").Pod().Containers[0].Image, "coredns:v1.6.6")
}

func TestNodeLocalDNSGoesBeforeTheService(t *testing.T) {
	wantFlags(t, workerNode(t, "node_local_dns_enabled=true"), "kubelet", "--cluster-dns=169.254.20.10,10.254.0.10")
}

func TestFlannelIsADaemonSetThatStoresInTheAPI(t *testing.T) {
	flannel := addons(t).Workload("flannel")
	wantEqual(t, "kind", flannel.Kind, "DaemonSet")
	wantText(t, strings.Join(flannel.Pod().Containers[0].Args, " "), "--kube-subnet-mgr")
}

func TestMagnumsRangesReachTheNetworkAndTheControlPlane(t *testing.T) {
	flannel := []string{"flannel_network_cidr=10.244.0.0/16", "flannel_network_subnetlen=25", "calico_ipv4pool=192.168.0.0/16"}
	wantText(t, addons(t, flannel...).Config("flannel", "net-conf.json"), `"Network": "10.244.0.0/16"`, `"SubnetLen": 25`)
	wantFlags(t, controlPlaneNode(t, flannel...), "kube-controller-manager", "--cluster-cidr=10.244.0.0/16", "--node-cidr-mask-size=25")

	calico := slices.Concat(flannel, []string{"network_driver=calico"})
	node := addons(t, calico...).Workload("calico-node").Pod().Containers[0]
	wantEqual(t, "Calico's pool", environment(node)["CALICO_IPV4POOL_CIDR"], "192.168.0.0/16")
	wantFlags(t, controlPlaneNode(t, calico...), "kube-controller-manager", "--cluster-cidr=192.168.0.0/16")
}

func TestNetworksTakeAnIPv6Range(t *testing.T) {
	config := addons(t, ipv6Labels()...).Config("flannel", "net-conf.json")
	wantEqual(t, "it is JSON", json.Valid([]byte(config)), true)
	wantText(t, config, `"IPv6Network": "fd00:100::/56"`, `"EnableIPv4": false`)

	node := addons(t, append(ipv6Labels(), "network_driver=calico")...).Workload("calico-node").Pod().Containers[0]
	wantEqual(t, "Calico's pool", environment(node)["CALICO_IPV6POOL_CIDR"], "fd00:100::/56")
}

func TestCalicoSetsRPFilterAndKeepsNetworkManagerOff(t *testing.T) {
	for _, driver := range []string{"calico", "canal"} {
		node := workerNode(t, "network_driver="+driver)
		wantText(t, node.Text("/etc/sysctl.d/91-calico.conf"), "net.ipv4.conf.all.rp_filter = 1")
		wantText(t, node.Text("/etc/NetworkManager/conf.d/calico.conf"), "interface-name:cali*", "interface-name:tunl*")
	}
	wantInNoFile(t, workerNode(t), "rp_filter", "cali*")
}

func TestCalicosOffStaysAWord(t *testing.T) {
	node := addons(t, "network_driver=calico", "calico_ipv4pool_ipip=off").Workload("calico-node").Pod().Containers[0]
	wantEqual(t, "IP-in-IP", environment(node)["CALICO_IPV4POOL_IPIP"], "Off")
}

func TestCanalHasOneCNIPluginAndOneDataPath(t *testing.T) {
	set := addons(t, "network_driver=canal")
	wantEqual(t, "flannel's init containers", len(set.Workload("flannel").Pod().InitContainers), 0)
	wantEqual(t, "Calico's backend", environment(set.Workload("calico-node").Pod().Containers[0])["CALICO_NETWORKING_BACKEND"], "none")
	config := set.Config("calico-cni", "network")
	wantEqual(t, "it is JSON", json.Valid([]byte(config)), true)
	wantText(t, config, "usePodCidr")
}

func TestCalicosResourcesFollowItsMinor(t *testing.T) {
	// The counts are those of Calico's own manifests at these tags.
	for tag, want := range map[string]int{"v3.28.5": 18, "v3.29.7": 20, "v3.31.7": 24, "v3.32.1": 23} {
		set := addons(t, "network_driver=calico", "calico_tag="+tag)
		wantEqual(t, tag, len(objects.All[struct{}](set, "CustomResourceDefinition")), want)
	}
}

// installCNI runs flannel's init container on a host that has these programs.
func installCNI(t *testing.T, programs ...string) (root, output string, err error) {
	t.Helper()
	root, set := t.TempDir(), addons(t)
	files := map[string]string{
		"install.sh": set.Config("flannel", "install-cni.sh"), "cni.json": set.Config("flannel", "cni-conf.json"),
		"opt/cni/bin/flannel": "", "etc/cni/net.d/87-podman-bridge.conflist": "{}",
	}
	for _, program := range programs {
		files[program] = program
	}
	for name, content := range files {
		if err := os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(root, name), []byte(content), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	// It runs again whenever its pod does.
	cmd := exec.CommandContext(t.Context(), "sh", "-c", `sh install.sh "$0" cni.json && sh install.sh "$0" cni.json`, root)
	cmd.Dir = root
	printed, err := cmd.CombinedOutput()
	return root, string(printed), err
}

func TestFlannelFindsTheDistributionsPluginsAndGoesBeforePodman(t *testing.T) {
	root, output, err := installCNI(t, "usr/lib/cni/bridge", "usr/libexec/cni/host-local", "usr/lib/cni/loopback",
		"usr/lib/cni/portmap", "opt/cni/bin/portmap")
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for plugin, want := range map[string]string{
		"bridge": "/usr/lib/cni/bridge", "host-local": "/usr/libexec/cni/host-local", "portmap": "",
	} {
		target, _ := os.Readlink(filepath.Join(root, "opt/cni/bin", plugin)) // a file that was there stays a file
		wantEqual(t, plugin, target, want)
	}
	configs, err := filepath.Glob(filepath.Join(root, "etc/cni/net.d/*"))
	if err != nil || len(configs) != 2 {
		t.Fatalf("the configurations are %v, %v", configs, err)
	}
	wantEqual(t, "the first configuration", filepath.Base(configs[0]), "10-flannel.conflist")
}

func TestFlannelNamesAMissingPluginAndLeavesTheNodeUnready(t *testing.T) {
	root, output, err := installCNI(t, "usr/lib/cni/bridge")
	wantEqual(t, "it failed", err != nil, true)
	wantText(t, output, "host-local", "containernetworking-plugins")
	if _, err := os.Stat(filepath.Join(root, "etc/cni/net.d/10-flannel.conflist")); err == nil {
		t.Error("it installed the network all the same")
	}
}

func TestFlannelIsReadyOnlyOnceItsNetworkIs(t *testing.T) {
	probe := addons(t).Workload("flannel").Pod().Containers[0].ReadinessProbe
	wantEqual(t, "path", probe.HTTPGet.Path, "/readyz")
	wantEqual(t, "the probe of a version without that path",
		addons(t, "flannel_tag=v0.28.8").Workload("flannel").Pod().Containers[0].ReadinessProbe, nil)
}

func TestUpstreamServersReplaceTheNodes(t *testing.T) {
	set := addons(t, "node_local_dns_enabled=true", "dns_upstream_servers=192.0.2.53,2001:db8::53")
	for _, corefile := range []string{set.Config("coredns", "Corefile"), set.Config("node-local-dns", "Corefile.base")} {
		wantText(t, corefile, "forward . 192.0.2.53 2001:db8::53")
		wantEqual(t, "it reads resolv.conf", strings.Contains(corefile, "resolv.conf"), false)
	}
	for _, itself := range []string{"127.0.0.53", "192.0.2.53,::1", "10.254.0.10", "169.254.20.10"} {
		wantText(t, refusal(t, "node_local_dns_enabled=true", "dns_upstream_servers="+itself), "to itself")
	}
}

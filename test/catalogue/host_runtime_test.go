package catalogue_test

import (
	"encoding/pem"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/hostfiles"
)

const proxyFile = "/etc/kubernetes/proxy.env"

type criSettings struct {
	SandboxImage string `toml:"sandbox_image"`
	Registry     struct {
		ConfigPath string `toml:"config_path"`
	}
	Containerd struct {
		Runtimes map[string]struct{ Options struct{ SystemdCgroup bool } }
	}
}

func containerdSettings(t *testing.T, node *hostfiles.Node) criSettings {
	t.Helper()
	var config struct{ Plugins map[string]criSettings }
	if err := toml.Unmarshal([]byte(node.Text("/etc/containerd/config.toml")), &config); err != nil {
		t.Fatal(err)
	}
	return config.Plugins["io.containerd.grpc.v1.cri"]
}

func TestCgroupDriverIsTheSameInTheKubeletAndTheRuntime(t *testing.T) {
	for _, driver := range []string{"systemd", "cgroupfs"} {
		node := workerNode(t, "cgroup_driver="+driver)
		wantEqual(t, "kubelet", kubeletConfig(node).CgroupDriver, driver)
		wantEqual(t, "SystemdCgroup", containerdSettings(t, node).Containerd.Runtimes["runc"].Options.SystemdCgroup, driver == "systemd")
	}
}

func TestPauseImageIsSetInTheRuntimeUnderThePrefix(t *testing.T) {
	node := workerNode(t, "kube_tag=v1.32.0", "container_infra_prefix=registry.example.com/k8s")
	image := containerdSettings(t, node).SandboxImage
	wantText(t, image, "registry.example.com/k8s/pause:3.10")
	if !slices.Contains(node.Images, image) {
		t.Errorf("%s is not among the group's images %v", image, node.Images)
	}
}

func TestPodmansNetworkIsMovedAsideAndNoCNIStateIsDeleted(t *testing.T) {
	node := workerNode(t)
	wantText(t, node.Text("/etc/kubernetes/prepare-node.sh"), "/etc/cni/net.d/*podman*.conflist")
	wantInNoFile(t, node, "/var/lib/cni", "rm -r")
}

func TestProxyReachesEveryProgramThatPullsInBothCases(t *testing.T) {
	node := workerNode(t, "http_proxy=http://plain.example.com:3128", "https_proxy=http://tls.example.com:3128")
	wantText(t, node.Text(proxyFile),
		"\n"+`http_proxy="http://plain.example.com:3128"`, "\n"+`HTTP_PROXY="http://plain.example.com:3128"`,
		"\n"+`https_proxy="http://tls.example.com:3128"`, "\n"+`HTTPS_PROXY="http://tls.example.com:3128"`)
	for _, unit := range []string{"containerd.service.d/50-proxy.conf", "kubelet.service", "kube-proxy.service"} {
		wantEqual(t, unit, node.Setting(unit, "EnvironmentFile"), []string{proxyFile})
	}
	wantEqual(t, "restarts", slices.Sorted(slices.Values(node.File(proxyFile).Restarts)),
		[]string{"containerd.service", "kube-proxy.service", "kubelet.service"})
}

func TestEmptyProxyWritesNothing(t *testing.T) {
	wantInNoFile(t, workerNode(t, "http_proxy=", "no_proxy=example.com"), "EnvironmentFile", "_PROXY", "_proxy")
	wantInNoFile(t, workerNode(t, "https_proxy=http://proxy.example.com:3128"), "http_proxy", "HTTP_PROXY")
}

func TestNoProxyGainsTheClustersOwnAddresses(t *testing.T) {
	node := workerNode(t, "https_proxy=http://proxy.example.com:3128", "no_proxy=.corp.example.com, localhost",
		"fixed_subnet_cidr=192.0.2.0/24")
	const want = `=".corp.example.com,localhost,127.0.0.1,::1,node-1,192.0.2.10,api.example.com,` +
		`192.0.2.0/24,10.100.0.0/16,10.254.0.0/16,.svc,.cluster.local"`
	wantText(t, node.Text(proxyFile), "\nno_proxy"+want, "\nNO_PROXY"+want)
}

func TestProxyPasswordComesFromASecretFact(t *testing.T) {
	b := built.Labels(t, "https_proxy=http://ops:hunter2@proxy.example.com:3128")
	for name, content := range b.Files() {
		if strings.Contains(string(content), "hunter2") {
			t.Errorf("%s holds the password", name)
		}
	}
	node := hostfiles.Fill(t, b, "worker", hostfiles.Facts{"proxy_password": `p@ss "$1"`})
	wantText(t, node.Text(proxyFile), `HTTPS_PROXY="http://ops:p%40ss%20%22%241%22@proxy.example.com:3128"`)
	wantEqual(t, "mode", node.File(proxyFile).Mode, 0o600)
	if !slices.ContainsFunc(node.Facts, func(f bundle.Fact) bool { return f.Name == "proxy_password" && f.Secret }) {
		t.Errorf("no secret proxy_password among %v", node.Facts)
	}
}

func TestInsecureRegistryReachesPodmanAndContainerd(t *testing.T) {
	node := workerNode(t, "insecure_registry=http://registry.example.com:5000/")
	wantText(t, node.Text(containerdSettings(t, node).Registry.ConfigPath+"/registry.example.com:5000/hosts.toml"), "skip_verify = true")
	wantText(t, node.Text("/etc/containers/registries.conf.d/50-insecure-registry.conf"), `location = "registry.example.com:5000"`,
		"insecure = true")
}

func TestRegistryCAReachesPodmanAndContainerd(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	node := workerNode(t, "registry_ca="+ca, "container_infra_prefix=registry.example.com:5000/k8s/")
	for _, folder := range []string{"/etc/containerd/certs.d", "/etc/containers/certs.d"} {
		wantEqual(t, folder, node.Text(folder+"/registry.example.com:5000/ca.crt"), ca)
	}
	wantText(t, refusal(t, "registry_ca="+ca), "registry_ca_host")
}

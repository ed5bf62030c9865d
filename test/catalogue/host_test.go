package catalogue_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/hostfiles"
)

// refusal returns the error for labels that must not build.
func refusal(t *testing.T, labels ...string) string {
	t.Helper()
	_, err := built.Try(t, "", labels...)
	if err == nil {
		t.Fatalf("%q built", labels)
	}
	return err.Error()
}

func workerNode(t *testing.T, labels ...string) *hostfiles.Node {
	t.Helper()
	return hostfiles.Fill(t, built.Labels(t, labels...), "worker", nil)
}

func controlPlaneNode(t *testing.T, labels ...string) *hostfiles.Node {
	t.Helper()
	return hostfiles.Fill(t, built.Labels(t, labels...), "control-plane", nil)
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// wantFlags checks that a program gets each of those flags once, and with that value.
func wantFlags(t *testing.T, node *hostfiles.Node, program string, flags ...string) {
	t.Helper()
	for _, flag := range flags {
		name, value, _ := strings.Cut(flag, "=")
		wantEqual(t, program+" "+name, node.Flag(program, name), []string{value})
	}
}

// wantInNoFile checks that no file of the node holds any of those parts.
func wantInNoFile(t *testing.T, node *hostfiles.Node, parts ...string) {
	t.Helper()
	for path, content := range node.Content {
		for _, part := range parts {
			if strings.Contains(content, part) {
				t.Errorf("%s holds %q", path, part)
			}
		}
	}
}

func factNames(node *hostfiles.Node) []string {
	var names []string
	for _, fact := range node.Facts {
		names = append(names, fact.Name)
	}
	return slices.Sorted(slices.Values(names))
}

// serviceNames leaves out systemd's own services.
func serviceNames(node *hostfiles.Node) []string {
	var names []string
	for _, service := range node.Services {
		if service.Component != "host" {
			names = append(names, service.Name)
		}
	}
	return names
}

func TestWorkerNeedsThreeFactsAndNoFileFromAnImage(t *testing.T) {
	node := workerNode(t)
	wantEqual(t, "facts", factNames(node), []string{"api_server", "node_ip", "node_name"})
	wantEqual(t, "files with content", len(node.Content), len(node.Files))
}

func TestHostsBuildForEveryMinor(t *testing.T) {
	for minor := 28; minor <= 36; minor++ {
		version := fmt.Sprintf("v1.%d.2", minor)
		node := controlPlaneNode(t, "kube_tag="+version)
		wantText(t, strings.Join(node.Images, " "), "/kubelet:"+version, "/kube-proxy:"+version, "/kube-apiserver:"+version,
			"/pause:3.", "/etcd:v3.")
		wantInNoFile(t, node, "--pod-infra-container-image", "--network-plugin", "--logtostderr", "k8s.gcr.io", ":8080", "docker.service")
	}
}

func TestOnePodRangeFeedsKubeProxyAndTheControllerManager(t *testing.T) {
	node := controlPlaneNode(t, "pod_network_cidr=172.20.0.0/14")
	wantFlags(t, node, "kube-proxy", "--cluster-cidr=172.20.0.0/14")
	wantFlags(t, node, "kube-controller-manager", "--cluster-cidr=172.20.0.0/14")
}

func TestReleaseSaysHowManyNodesThePodRangeAllows(t *testing.T) {
	figures := built.Labels(t, "pod_network_cidr=10.100.0.0/17", "node_cidr_mask_size=23").Figures
	if !slices.ContainsFunc(figures, func(f bundle.Figure) bool { return f.Name == "max_nodes" && f.Value == "64" }) {
		t.Errorf("figures are %v, want max_nodes of 64", figures)
	}
}

func TestHostLabelsThatCannotWorkAreRefused(t *testing.T) {
	for _, test := range []struct{ labels, want string }{
		{"pod_network_cidr=10.254.0.0/17", "overlaps the Service range"},
		{"fixed_subnet_cidr=10.100.4.0/24 https_proxy=http://proxy.example.com", "overlaps the pod range"},
		{"pod_network_cidr=10.100.0.0/25", "does not fit"},
		{"node_cidr_mask_size=31", "no address for a pod"},
		{"service_cluster_ip_range=fd00:1::/112", "different IP families"},
		{"dns_service_ip=10.0.0.10", "outside the Service range"},
		{"dns_service_ip=10.254.0.1", "first two addresses"},
		{"network_driver=cilium", "waybill import"},
		{"tls_disabled=True", "only HTTPS"},
		{"tls_disabled=yes", "only HTTPS"},
		{"container_runtime=host-docker", "container_runtime=containerd"},
		{"kubelet_options=--network-plugin=cni", "--network-plugin"},
		{"kubelet_options=--pod-infra-container-image=pause kube_tag=v1.35.0", "removed in 1.35"},
		{"kubeproxy_options=--logtostderr", "--logtostderr"},
	} {
		t.Run(test.labels, func(t *testing.T) {
			wantText(t, refusal(t, strings.Fields(test.labels)...), test.want)
		})
	}
}

func TestNodesRouteAndFilterBridgedTraffic(t *testing.T) {
	node := workerNode(t)
	wantText(t, node.Text("/etc/modules-load.d/kubernetes.conf"), "overlay\n", "br_netfilter\n", "nf_conntrack\n")
	wantText(t, node.Text("/etc/sysctl.d/90-kubernetes.conf"), "net.ipv4.ip_forward = 1", "bridge-nf-call-iptables = 1")
	wantEqual(t, "first services", []string{node.Services[0].Name, node.Services[1].Name},
		[]string{"systemd-modules-load.service", "systemd-sysctl.service"})
}

func TestIPv6AddressesGetBracketsInURLs(t *testing.T) {
	b := built.Labels(t, "network_driver=none", "pod_network_cidr=fd00:1::/56", "node_cidr_mask_size=64",
		"service_cluster_ip_range=fd00:2::/112")
	node := hostfiles.Fill(t, b, "control-plane", hostfiles.Facts{"node_ip": "2001:db8::1"})
	wantFlags(t, node, "etcd", "--initial-cluster=node-1=https://[2001:db8::1]:2380", "--listen-peer-urls=https://[2001:db8::1]:2380")
	wantFlags(t, node, "kubelet", "--node-ip=2001:db8::1")
	wantEqual(t, "DNS", kubeletConfig(node).ClusterDNS, []string{"fd00:2::a"})
	wantText(t, node.Text("/etc/sysctl.d/90-kubernetes.conf"), "net.ipv6.conf.all.forwarding = 1")
}

func TestNoFileThatOthersEditIsOwned(t *testing.T) {
	node := controlPlaneNode(t, "https_proxy=http://proxy.example.com:3128")
	for _, shared := range []string{
		"/etc/sysctl.conf", "/etc/environment", "/etc/hosts", "/etc/hostname", "/etc/containers/registries.conf",
	} {
		if _, ok := node.Content[shared]; ok {
			t.Errorf("the bundle owns %s", shared)
		}
	}
}

func TestEachHostComponentCanBeSwitchedOff(t *testing.T) {
	for label, path := range map[string]string{
		"host_enabled":       "/etc/kubernetes/proxy.env",
		"containerd_enabled": "/etc/containerd/config.toml",
		"kubelet_enabled":    "/etc/systemd/system/kubelet.service",
		"kube_proxy_enabled": "/etc/systemd/system/kube-proxy.service",
	} {
		t.Run(label, func(t *testing.T) {
			node := workerNode(t, label+"=false", "https_proxy=http://proxy.example.com:3128")
			if _, ok := node.Content[path]; ok {
				t.Errorf("%s is still there", path)
			}
			wantInNoFile(t, node, path)
		})
	}
}

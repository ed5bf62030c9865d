//go:build e2e

package hosts_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/hostfiles"
	"github.com/waybill-dev/waybill/test/internal/tool"
)

func minors() []string { return []string{"1.29", "1.30", "1.31", "1.32", "1.33", "1.34"} }

const newest = "kubernetes-1.34"

func TestSystemdAcceptsTheUnits(t *testing.T) {
	for _, podman := range []string{"true", "false"} {
		t.Run("use_podman="+podman, func(t *testing.T) {
			b := built.Labels(t, "use_podman="+podman, "worker_credentials=token", "https_proxy=http://ops@proxy.example.com:3128",
				`kubelet_options=--provider-id='a "b" 100% $HOME; \d'`)
			for _, group := range b.NodeGroups {
				h := newHost(t, hostfiles.Fill(t, b, group.Name, hostfiles.Facts{"proxy_password": "secret", "bootstrap_token": "token"}))
				// Stand-ins, since systemd wants each command to exist.
				h.write("/opt/bin/kubelet", "#!/bin/sh\n", 0o755)
				h.write("/opt/bin/kube-proxy", "#!/bin/sh\n", 0o755)
				h.write("/opt/upper/podman", "#!/bin/sh\n", 0o755)
				h.run(tool.System, "mount", "-n", "-t", "overlay", "-o", "lowerdir=/opt/upper:/usr/bin", "overlay", "/usr/bin")

				verify := []string{"systemd-analyze", "verify", "kubelet.service", "kube-proxy.service", "containerd.service", labelsUnit}
				if output, err := h.command(tool.System, verify...).CombinedOutput(); err != nil || len(output) > 0 {
					t.Errorf("%s: %v\n%s", group.Name, err, output)
				}
				// systemd has taken the quotes and %% apart by now, and does $$ when it starts the command.
				dump, _ := h.command(tool.System, append([]string{"SYSTEMD_LOG_LEVEL=debug"}, verify...)...).CombinedOutput()
				for _, want := range []string{`"--provider-id=a \"b\" 100% \$\$HOME; \\d"`, "50-proxy.conf"} {
					if !strings.Contains(string(dump), want) {
						t.Errorf("%s: systemd's view of the units lacks %s", group.Name, want)
					}
				}
			}
		})
	}
}

// certify gives a host the certificates of a node, from a control plane of that minor.
func (h *host) certify(controlPlane *host, set, name string) {
	controlPlane.run(set, "/etc/kubernetes/node-certificates.sh", name, h.path("/etc/kubernetes/pki"))
}

func TestKubeletAndKubeProxyAcceptTheirSettings(t *testing.T) {
	for _, minor := range minors() {
		t.Run(minor, func(t *testing.T) {
			t.Parallel()
			set, tag := "kubernetes-"+minor, "kube_tag=v"+minor+".1"
			issuer := newHost(t, hostfiles.Fill(t, built.Labels(t, tag), "control-plane", nil))
			issuer.run(set, "kubeadm", "init", "phase", "certs", "ca", "--config", "/etc/kubernetes/kubeadm.yaml")
			issuer.certify(issuer, set, "node-1")

			for _, variant := range [][]string{
				{"use_podman=true"},
				{
					"use_podman=false", "worker_credentials=token", "cgroup_driver=cgroupfs", "kubelet_options=--max-pods=60",
					"kubelet_tls_cipher_suites=TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
				},
			} {
				b := built.Labels(t, append(variant, tag, "kubeproxy_options=--conntrack-min=4242")...)
				for _, group := range b.NodeGroups {
					h := newHost(t, hostfiles.Fill(t, b, group.Name, hostfiles.Facts{
						"api_server": "https://127.0.0.1:6443", "bootstrap_token": token,
					}))
					must(t, os.CopyFS(h.path("/etc/kubernetes/pki"), os.DirFS(issuer.path("/etc/kubernetes/pki"))))
					h.checkKubelet(set)
					h.checkKubeProxy(set)
				}
			}
		})
	}
}

// checkKubelet runs the kubelet until it misses the runtime, by when it has checked its flags,
// its configuration and its credentials, and has changed nothing.
func (h *host) checkKubelet(set string) {
	h.t.Helper()
	h.run(tool.System, "/etc/kubernetes/prepare-node.sh")
	output, _ := h.command(set, append([]string{"kubelet"}, h.Args("kubelet")...)...).CombinedOutput()
	if log := string(output); !strings.Contains(log, "validate CRI v1 runtime API") || strings.Contains(log, "lenient decoding") {
		h.t.Errorf("the kubelet of %s did not get as far as the runtime with a strictly read configuration:\n%s", h.Name, log)
	}
}

// checkKubeProxy has kube-proxy validate its flags and write out what it made of them.
func (h *host) checkKubeProxy(set string) {
	h.t.Helper()
	h.run(set, append([]string{"kube-proxy", "--write-config-to=/run/kube-proxy.yaml"}, h.Args("kube-proxy")...)...)
	config := h.read("/run/kube-proxy.yaml")
	for _, want := range []string{"clusterCIDR: 10.100.0.0/16", "hostnameOverride: node-1", "bindAddress: 192.0.2.10", "min: 4242"} {
		if !strings.Contains(config, want) {
			h.t.Errorf("kube-proxy's settings lack %q:\n%s", want, config)
		}
	}
}

func TestPodsGetTheNameServersBehindTheStub(t *testing.T) {
	node := hostfiles.Fill(t, built.Labels(t), "worker", nil)
	for _, test := range []struct{ name, resolvConf, root, want string }{
		{"stub", "nameserver 127.0.0.53\n", "", "/run/systemd/resolve/resolv.conf"},
		{"stub under podman", "nameserver 127.0.0.53\n", "/rootfs", "/rootfs/run/systemd/resolve/resolv.conf"},
		{"another local resolver", "nameserver ::1\n", "", "/run/systemd/resolve/resolv.conf"},
		{"no stub", "nameserver 192.0.2.53\n", "", "/etc/resolv.conf"},
		{"no file", "", "", "/etc/resolv.conf"},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := newHost(t, node)
			h.write("/run/systemd/resolve/resolv.conf", "nameserver 192.0.2.54\n", 0o644)
			if test.resolvConf != "" {
				h.write("/etc/resolv.conf", test.resolvConf, 0o644)
			}
			h.run(tool.System, "/etc/kubernetes/prepare-node.sh", test.root)
			if got, err := os.Readlink(h.path("/run/kubelet/resolv.conf")); got != test.want {
				t.Errorf("the kubelet reads %q (%v), want %q", got, err, test.want)
			}
		})
	}
}

func TestPodmansNetworkGoesAndLiveCNIStateStays(t *testing.T) {
	h := newHost(t, hostfiles.Fill(t, built.Labels(t), "worker", nil))
	live := []string{"/etc/cni/net.d/10-calico.conflist", "/opt/cni/bin/portmap", "/var/lib/cni/networks/pods/10.100.0.2"}
	for _, path := range append(live, "/etc/cni/net.d/87-podman-bridge.conflist") {
		h.write(path, "live", 0o755)
	}
	h.write("/opt/distribution/cni/bridge", "packaged", 0o755)
	h.write("/opt/distribution/cni/portmap", "packaged", 0o755)
	h.run(tool.System, "mount", "-n", "-t", "overlay", "-o", "lowerdir=/opt/distribution:/usr/lib", "overlay", "/usr/lib")

	for range 2 {
		h.run(tool.System, "/etc/kubernetes/prepare-node.sh")
	}

	if stray, _ := filepath.Glob(h.path("/etc/cni/net.d/*podman*.conflist")); len(stray) > 0 {
		t.Errorf("containerd would still read %s", stray)
	}
	for _, path := range live {
		if got := h.run(tool.System, "cat", path); got != "live" {
			t.Errorf("%s now holds %q", path, got)
		}
	}
	if got := h.run(tool.System, "cat", "/opt/cni/bin/bridge"); got != "packaged" {
		t.Errorf("the bridge plugin holds %q, want the distribution's", got)
	}
}

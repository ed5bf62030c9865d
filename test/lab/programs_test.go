//go:build lab

package lab_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/waybill-dev/waybill/rollout"
	"github.com/waybill-dev/waybill/test/internal/tool"
)

const (
	// test/lab/programs.sh builds these.
	olderContainerd = "2.3.4"
	newerContainerd = "2.3.5"
	olderEtcd       = "v3.5.33"
	// test/tools.sh builds this one.
	newerEtcd = "v3.6.14"
)

// etcdSet names the set of tools for a version of etcd.
func etcdSet(version string) string {
	return map[string]string{olderEtcd: "etcd-" + olderEtcd, newerEtcd: "etcd"}[version]
}

// programs says which versions a release carries. With no agent, it has the lab's.
type programs struct{ kubernetes, etcd, containerd, agent string }

// current returns the newer Kubernetes and etcd, with a containerd and an agent.
func current(containerd, agent string) programs {
	return programs{newerVersion, newerEtcd, containerd, agent}
}

// carrying builds a release that carries its programs. The archives are stand-ins for the makers' downloads, with real programs in them.
func (l *lab) carrying(t *testing.T, version string, p programs, labels ...string) release {
	t.Helper()
	runtime, plugins, etcd := files{}, files{}, files{}
	for _, name := range []string{"containerd", "containerd-shim-runc-v2", "ctr"} {
		runtime["/bin/"+name] = tool.Path(t, "containerd-v"+p.containerd, name)
	}
	found, err := filepath.Glob(l.cache + "/tree/usr/lib/cni/*")
	check(t, err)
	for _, name := range found {
		plugins["/./"+filepath.Base(name)] = name
	}
	// Debian's plugins are older than these two.
	plugins["/./dummy"], plugins["/./tap"] = l.upstream.standin, l.upstream.standin
	for _, name := range []string{"etcdctl", "etcdutl"} {
		etcd["/etcd-"+p.etcd+"-linux-amd64/"+name] = tool.Path(t, etcdSet(p.etcd), name)
	}
	rest := "platforms: [linux/amd64]\nfiles:\n"
	for name, source := range map[string]string{
		"containerd.tar.gz": pack(t, runtime), "cni-plugins.tar.gz": pack(t, plugins), "etcd.tar.gz": pack(t, etcd),
		"runc": l.cache + "/tree/usr/sbin/runc", "waybill-node": p.agent,
		"kubeadm": tool.Path(t, kubernetesSet(p.kubernetes), "kubeadm"), "kubectl": tool.Path(t, kubernetesSet(p.kubernetes), "kubectl"),
	} {
		if source != "" {
			rest += fmt.Sprintf("  - {name: %s, path: %q, platform: linux/amd64}\n", name, source)
		}
	}
	labels = append([]string{"programs_enabled=true", "containerd_version=" + p.containerd, "etcd_tag=" + p.etcd}, labels...)
	return l.buildWith(t, rest, version, p.kubernetes, labels...)
}

// pack returns the path of a .tar.gz file.
func pack(t *testing.T, content files) string {
	packed, err := layer(t, content).Compressed()
	check(t, err)
	defer packed.Close()
	data, err := io.ReadAll(packed)
	check(t, err)
	return write(t, "archive.tar.gz", data)
}

// otherAgent stands in for another version of the agent: it is the same program with more bytes at its end. It also returns its checksum.
func (l *lab) otherAgent(t *testing.T, suffix string) (path, checksum string) {
	content, err := os.ReadFile(l.agent)
	check(t, err)
	content = append(content, suffix...)
	return write(t, "waybill-node", content), fmt.Sprintf("%x", sha256.Sum256(content))
}

// noRuntime starts with a machine that has systemd, a kernel and one archive. Rollouts then upgrade containerd and the agent.
func noRuntime(t *testing.T, l *lab) {
	labels := []string{"kube_proxy_runs_as=daemonset", "rollout_enabled=true", "rollout_timeout_minutes=15"}
	second, secondSum := l.otherAgent(t, "2")
	third, thirdSum := l.otherAgent(t, "3")
	first := l.carrying(t, "1.0.0", current(olderContainerd, ""), labels...)
	c := newCluster(t)
	m := l.bootFrom(t, "bare", "worker-bare", l.agentFiles(), c.worker("worker-bare", "plainHTTP: true"),
		files{"/root/platform.tar": l.archive(t, first)})
	equal(t, "programs", m.try("command -v containerd ctr runc podman curl iptables conntrack /usr/lib/cni/bridge").stdout, "")

	m.agent("apply /root/platform.tar")
	m.run("rm /root/platform.tar; ln -sf /opt/bin/waybill-node /usr/local/bin/waybill-node")
	c.waitReady(m, newerVersion)
	c.waitForRuntime(m, olderContainerd)
	l.run(t, "apply", first.Path, "--kubeconfig", c.kubeconfig, "--key", l.keys+"/cosign.pub", "--timeout", patience.String(),
		"--fact", "api_endpoint="+c.endpoint)
	c.serveWeb(m, first.web)
	eventually(t, "the agent has sent the Node's labels", func() error {
		if written := m.try("cat /var/lib/kubelet/node-labels.written").stdout; !strings.Contains(written, "role=worker") {
			return fmt.Errorf("got %q", written)
		}
		return nil
	})

	watching := func(checksum string) {
		eventually(t, "the watch runs the release's agent", func() error {
			if got := m.try("sha256sum </proc/$(systemctl show --value -p MainPID waybill-watch)/exe").stdout; got != checksum+"  -" {
				return fmt.Errorf("it runs %q", got)
			}
			return nil
		})
	}

	t.Log("The power goes between the new containerd and the new agent.")
	upgrade := l.carrying(t, "2.0.0", current(newerContainerd, second), labels...)
	m.run("ln -f /opt/bin/containerd /root/before; sync")
	l.startRollout(c, upgrade)
	m.run("watch=$(systemctl show --value -p MainPID waybill-watch)\n" +
		"while [ /opt/bin/containerd -ef /root/before ]; do sleep 0.1; done; kill -STOP $watch")
	equal(t, "the agent is the new one", strings.HasPrefix(m.run("sha256sum </opt/bin/waybill-node"), secondSum), false)
	m.cutPower()
	m.powerOn()
	l.awaitRollout(c, upgrade, rollout.Complete)
	c.waitReady(m, newerVersion)
	c.waitForRuntime(m, newerContainerd)
	watching(secondSum)
	m.run("waybill-node check")

	t.Log("A new agent takes over the watch, and restarts nothing else.")
	others := m.runs("containerd", "kubelet")
	good := l.carrying(t, "2.0.1", current(newerContainerd, third), labels...)
	l.startRollout(c, good)
	l.awaitRollout(c, good, rollout.Complete)
	watching(thirdSum)

	t.Log("An agent that cannot start gives way to the old one.")
	broken := l.carrying(t, "2.0.2", current(newerContainerd, write(t, "waybill-node", []byte("not a program"))), labels...)
	l.startRollout(c, broken)
	contains(t, l.awaitRollout(c, broken, rollout.Halted), "fails its self-test", "nothing was changed")
	equal(t, "digest", m.status().Digest, good.Digest)
	watching(thirdSum)
	equal(t, "the other units' runs", m.runs("containerd", "kubelet"), others)
	t.Log(m.run("waybill-node check; journalctl --no-pager -o cat -u waybill-watch -u waybill-recover -u waybill-resume"))
}

// fromTheFirstVersion has Waybill's first version set up a node with the distribution's containerd and podman.
// This version then takes it to the programs that a release carries, and back.
func fromTheFirstVersion(t *testing.T, l *lab) {
	first := *l
	first.waybill = tool.Path(t, "first-version", "waybill")
	c, old, carried := newCluster(t), first.build(t, "1.0.0", newerVersion), l.carrying(t, "2.0.0", current(olderContainerd, ""))
	m := l.boot(t, "worker-first", c.worker("worker-first"), files{
		"/usr/local/bin/waybill-node": tool.Path(t, "first-version", "waybill-node"), "/root/waybill-node": l.agent,
		"/root/old.tar": first.archive(t, old), "/root/carried.tar": l.archive(t, carried),
	})
	const settings = "cat /etc/containerd/config.toml"
	original := m.run(settings)
	equal(t, "exit code", m.tryAgent("apply --adopt /root/old.tar").code, 0)
	c.waitReady(m, newerVersion)
	c.serveWeb(m, old.web)
	web := c.pod("web").Status.ContainerStatuses[0].ContainerID

	m.run("cp /root/waybill-node /usr/local/bin/waybill-node; waybill-node check")
	m.agent("apply /root/carried.tar")
	c.waitReady(m, newerVersion)
	c.waitForRuntime(m, olderContainerd)
	c.waitForService(m, "web")
	equal(t, "the workload's container", c.pod("web").Status.ContainerStatuses[0].ContainerID, web)
	equal(t, "the plugin", m.run("readlink /opt/cni/bin/bridge"), "/opt/libexec/cni/bridge")
	status := m.status()
	equal(t, "history", fmt.Sprint(status.Number, len(status.Earlier), " ", status.Earlier[0].Digest), "2 1 "+old.Digest)
	equal(t, "the original", m.run("cat "+status.Originals["/etc/containerd/config.toml"]), original)

	m.agent("rollback")
	c.waitReady(m, newerVersion)
	c.waitForRuntime(m, "1.6.20")
	equal(t, "the plugin after the rollback", m.run("readlink /opt/cni/bin/bridge"), "/usr/lib/cni/bridge")
	check(t, c.client.CoreV1().Pods("default").Delete(t.Context(), "web", metav1.DeleteOptions{}))
	eventually(t, "the pod is gone", func() error {
		if pods, err := c.client.CoreV1().Pods("default").List(t.Context(), metav1.ListOptions{}); err != nil || len(pods.Items) > 0 {
			return fmt.Errorf("it is still there (%w)", err)
		}
		return c.client.CoreV1().Services("default").Delete(t.Context(), "web", metav1.DeleteOptions{})
	})
	c.serveWeb(m, old.web)
}

func (c *cluster) waitForRuntime(m *machine, version string) {
	c.t.Helper()
	eventually(c.t, m.name+" runs containerd "+version, func() error {
		node, err := c.client.CoreV1().Nodes().Get(c.t.Context(), m.name, metav1.GetOptions{})
		if err == nil && !strings.HasSuffix(node.Status.NodeInfo.ContainerRuntimeVersion, version) {
			return fmt.Errorf("it runs %s", node.Status.NodeInfo.ContainerRuntimeVersion)
		}
		return err
	})
}

// startRollout rolls a release out from `waybill serve`. The nodes must have its images.
func (l *lab) startRollout(c *cluster, r release) {
	listen := fmt.Sprintf("%s:%d", hostAddress, tool.FreePort(c.t))
	tool.Serve(c.t, tool.Command(c.t, l.waybill, "serve", "--listen", listen, r.Path), tool.Listening(listen))
	l.run(c.t, "rollout", "start", r.Path, "--registry", "oci://"+listen+"/platform-bundle", "--kubeconfig", c.kubeconfig)
}

// awaitRollout waits until the rollout of a release is complete or halted, and returns its status as JSON.
func (l *lab) awaitRollout(c *cluster, r release, want string) (text string) {
	eventually(c.t, "the rollout of "+r.Version+" is "+want, func() error {
		// Its exit code says whether the rollout has halted.
		output, _ := tool.Command(c.t, l.waybill, "rollout", "status", "-o", "json", "--kubeconfig", c.kubeconfig).Output()
		text = string(output)
		var status rollout.Status
		if err := json.Unmarshal(output, &status); err != nil {
			return err
		}
		if status.Phase == rollout.Halted && want != rollout.Halted {
			c.t.Fatal(text)
		}
		if status.Phase != want || (want == rollout.Complete && status.Nodes[0].Digest != r.Digest) {
			return fmt.Errorf("%s", text)
		}
		return nil
	})
	return text
}

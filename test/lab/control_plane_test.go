//go:build lab

package lab_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/waybill-dev/waybill/test/internal/tool"
)

// controlPlane follows docs/nodes-and-control-plane.md, with nothing but archives behind `waybill serve`.
func controlPlane(t *testing.T, l *lab) {
	build := func(version, schedulerOptions string) release {
		return l.build(t, version, newerVersion, "kubescheduler_options="+schedulerOptions)
	}
	first, changed, broken := build("1.0.0", ""), build("1.0.1", "--v=1"), build("1.0.2", "--no-such-option")
	listen := fmt.Sprintf("%s:%d", hostAddress, tool.FreePort(t))
	tool.Serve(t, tool.Command(t, l.waybill, "serve", "--listen", listen, "--prefix", "k8s",
		l.archive(t, first), l.archive(t, changed, "--no-images"), l.archive(t, broken, "--no-images")), tool.Listening(listen))
	address := l.nextAddress()
	apply := func(r release) string {
		return fmt.Sprintf("apply oci://%s/k8s/platform-bundle@%s --plain-http --image-mirror %[1]s/k8s --group control-plane "+
			"--fact node_name=cp-1 --fact node_ip=%[3]s --fact api_server=https://%[3]s:6443", listen, r.Digest, address)
	}
	m := l.boot(t, "cp-1", l.certify(t, apply(first)))

	m.agent(apply(first) + " --adopt")
	m.run("kubeadm init phase mark-control-plane --config /etc/kubernetes/kubeadm.yaml")

	c := adminOf(m)
	c.waitReady(m, newerVersion)
	node, err := c.client.CoreV1().Nodes().Get(t.Context(), m.name, metav1.GetOptions{})
	check(t, err)
	contains(t, fmt.Sprint(node.Spec.Taints), "node-role.kubernetes.io/control-plane")
	c.serveWeb(m, first.web)

	process := func(program string) string {
		return m.run(`for p in /proc/[0-9]*; do if mapfile -d '' words <$p/cmdline && [ "${words[0]:-}" = ` + program +
			` ]; then echo $p "${words[@]}"; fi; done`)
	}
	apiServer := process("kube-apiserver")
	contains(t, apiServer, "--secure-port")
	equal(t, "restarts", m.agent(apply(changed)).Restarts, "[kube-scheduler]")
	contains(t, process("kube-scheduler"), "--v=1")

	// The old scheduler answers on the same port, and must not pass for the new one.
	o := m.tryAgent(apply(broken))
	equal(t, "exit code", o.code, 1)
	contains(t, o.stderr, "kube-scheduler", "was undone", "unknown flag: --no-such-option")
	contains(t, process("kube-scheduler"), "--v=1")
	equal(t, "the API server", process("kube-apiserver"), apiServer)

	m.agent("uninstall")
	equal(t, "the API server after uninstalling", process("kube-apiserver"), "")
}

// adminOf returns the cluster whose control plane runs on a machine.
func adminOf(m *machine) *cluster {
	t := m.t
	c := &cluster{t: t, kubeconfig: write(t, "admin.conf", []byte(m.run("cat /etc/kubernetes/admin.conf")))}
	config, err := clientcmd.BuildConfigFromFlags("", c.kubeconfig)
	check(t, err)
	c.client, err = kubernetes.NewForConfig(config)
	check(t, err)
	return c
}

// certify has kubeadm make a control-plane node's certificates, and returns them with kubeadm itself.
// It works in a copy of the machine's tree, so that the machine boots with them.
func (l *lab) certify(t *testing.T, apply string) files {
	made := files{"/usr/local/bin/kubeadm": tool.Path(t, kubernetesSet(newerVersion), "kubeadm")}
	tree := l.copyTree(t, "tree", made)
	tool.Output(t, tool.Command(t, l.agent, append(strings.Fields(apply), "--key", l.keys+"/cosign.pub", "--root", tree+"/tmp/stage")...))
	tool.Run(t, tool.System, "chroot", tree, "/bin/sh", "-euc", `export PATH=/usr/local/bin:/usr/bin
kubeadm init phase certs all --config /tmp/stage/etc/kubernetes/kubeadm.yaml
kubeadm init phase kubeconfig all --config /tmp/stage/etc/kubernetes/kubeadm.yaml
/tmp/stage/etc/kubernetes/node-certificates.sh cp-1 /etc/kubernetes/pki`)
	for name := range strings.FieldsSeq(tool.Run(t, tool.System, "chroot", tree, "/usr/bin/find", "/etc/kubernetes", "-type", "f")) {
		made[name] = tree + name
	}
	return made
}

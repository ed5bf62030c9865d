//go:build e2e

package hosts_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/tool"
)

const (
	etcdPod, apiServerPod = "etcd", "kube-apiserver"
	controllerPod         = "kube-controller-manager"
	password              = "correct horse battery staple"
	encryptedPrefix       = "k8s:enc:secretbox:v1:waybill-"
)

const balancerConfig = `defaults
  mode tcp
  timeout connect 1s
  timeout client 1m
  timeout server 1m
listen api
  bind 192.0.2.3:443
  balance first
  option redispatch 1
  server cp-1 192.0.2.1:6443
  server cp-2 192.0.2.2:6443
`

func (m *machine) putSecret(name string) {
	m.t.Helper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, StringData: map[string]string{"password": password}}
	eventually(m.t, m.name+" stores a Secret", func() bool {
		_, err := m.admin().Secrets("kube-public").Create(m.t.Context(), secret, metav1.CreateOptions{})
		return err == nil
	})
}

func (m *machine) awaitSecret(name string) {
	m.t.Helper()
	eventually(m.t, m.name+" reads the Secret "+name, func() bool {
		secret, err := m.admin().Secrets("kube-public").Get(m.t.Context(), name, metav1.GetOptions{})
		return err == nil && string(secret.Data["password"]) == password
	})
}

// etcdFilesHold reports whether any of etcd's files on the machine has the text.
func (m *machine) etcdFilesHold(text string) (found bool) {
	m.t.Helper()
	must(m.t, filepath.WalkDir(m.path("/var/lib/etcd"), func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(name)
		found = found || bytes.Contains(content, []byte(text))
		return err
	}))
	return found
}

func (m *machine) expectCluster(members int, nodes ...string) {
	m.t.Helper()
	list := m.etcdctl("member list")
	if strings.Count(list, "\n") != members || strings.Count(list, ", started,") != members || strings.Contains(list, ", true") {
		m.t.Errorf("etcd's members are not %d that vote:\n%s", members, list)
	}
	found, err := m.admin().Nodes().List(m.t.Context(), metav1.ListOptions{})
	must(m.t, err)
	var names []string
	for _, node := range found.Items {
		names = append(names, node.Name)
		if _, marked := node.Labels["node-role.kubernetes.io/control-plane"]; marked != strings.HasPrefix(node.Name, "cp-") {
			m.t.Errorf("%s has the labels %v", node.Name, node.Labels)
		}
	}
	if !slices.Equal(names, nodes) {
		m.t.Errorf("the Nodes are %q, want %q", names, nodes)
	}
}

// The steps are those of docs/cluster.md: no load balancer, and no registry but Waybill's own server.
func TestAClusterIsMadeJoinedAndLeft(t *testing.T) {
	machines := newMachines(t, "cp-1", "cp-2", "cp-3", "worker-1")
	first, second, third, worker := machines[0], machines[1], machines[2], machines[3]
	site := packGuide(t, first.agent)
	first.run(tool.System, site.waybill, "extract", site.archive, first.path("/run/out"), "--key="+site.key)
	bundle := site.serve(first.host, "192.0.2.1:5000")
	for _, m := range machines {
		m.agent, m.tools = first.path("/run/out/files/linux-"+runtime.GOARCH+"/waybill-node"), tool.System
	}
	for _, m := range machines[:3] {
		must(t, os.MkdirAll(m.path("/var/log/kubernetes/audit"), 0o755))
	}

	first.powerOn(etcdPod, apiServerPod, controllerPod)
	start := []string{
		"init", bundle, "--key=" + site.key, "--image-mirror=192.0.2.1:5000/k8s", "--plain-http",
		"--fact=api_servers=cp-1=192.0.2.1,cp-2=192.0.2.2,cp-3=192.0.2.3",
	}
	commands := joinCommands(first.succeed(start...))
	if len(commands) != 2 {
		t.Fatalf("init prints the commands %q", commands)
	}
	first.putSecret("early")
	second.refuse("a server already answers at https://192.0.2.1:6443", start...)
	for _, m := range machines[1:3] {
		m.powerOn(etcdPod, apiServerPod)
		m.succeed(commands[0]...)
	}
	worker.powerOn("api-proxy")
	worker.succeed(commands[1]...)
	third.succeed(commands[0]...)
	worker.expect(worker.succeed("apply", bundle), "Nothing to do")
	second.expectCluster(3, "cp-1", "cp-2", "cp-3", "worker-1")
	first.run(tool.System, site.waybill, "apply", site.archive, "--key="+site.key, "--kubeconfig=/etc/kubernetes/admin.conf",
		"--wait=false")
	first.expect(first.read(auditLog), `"username":"system:bootstrap:`)

	third.awaitSecret("early")
	third.putSecret("late")
	first.awaitSecret("late")
	for _, m := range machines[:3] {
		if m.etcdFilesHold(password) || m.etcdFilesHold("PRIVATE KEY") || !m.etcdFilesHold(encryptedPrefix) {
			t.Errorf("etcd's files on %s hold a Secret in clear, or none that is encrypted", m.name)
		}
	}

	brief := joinCommands(second.succeed("token", "--control-plane", "--ttl=5s"))[0]
	id, _, _ := strings.Cut(brief[len(brief)-1], ".")
	eventually(t, "the cluster has deleted the keys that an expired token unlocks", func() bool {
		_, err := first.admin().Secrets("kube-system").Get(t.Context(), "waybill-join-"+id, metav1.GetOptions{})
		return apierrors.IsNotFound(err)
	})
	third.refuse("has expired", brief...)

	// The first node is the one to die, since the others must not depend on it.
	first.powerOff()
	second.awaitSecret("late")
	second.refuse("no quorum without cp-3", "remove", "cp-3")
	second.succeed("remove", "cp-1")
	const proxyConfig = "/etc/kubernetes/api-proxy/haproxy.cfg"
	eventually(t, "the worker's API proxy has dropped the first node", func() bool {
		worker.try("maintain", "--kubeconfig=/etc/kubernetes/kubelet.kubeconfig")
		return !strings.Contains(worker.read(proxyConfig), "server cp-1 ")
	})
	worker.expect(worker.succeed("apply", bundle), "Nothing to do")
	second.succeed("remove", "worker-1")
	third.expectCluster(2, "cp-2", "cp-3")
	third.putSecret("last")
}

// The steps are those of docs/cluster.md, on a cluster of two API servers that has stored a Secret in clear. It has the default labels,
// a load balancer and the hosts' own kubeadm.
func TestAnExistingClusterTurnsEncryptionOn(t *testing.T) {
	machines := newMachines(t, "cp-1", "cp-2", "worker-1")
	first, second, worker := machines[0], machines[1], machines[2]
	worker.write("/etc/balancer.cfg", balancerConfig, 0o644)
	tool.Serve(t, worker.command(tool.System, "haproxy", "-db", "-f", "/etc/balancer.cfg"), func() bool { return true })
	releaseWith := func(state string) string { return built.Labels(t, "secrets_encryption="+state).Write(t) }
	auto, prepare, on := releaseWith("auto"), releaseWith("prepare"), releaseWith("on")
	stored := func(name string) string { return first.etcdctl("get /registry/secrets/kube-public/" + name) }
	first.powerOn(etcdPod, apiServerPod, controllerPod)
	second.powerOn(etcdPod, apiServerPod)
	worker.powerOn()
	commands := joinCommands(first.succeed("init", auto, "--no-verify",
		"--fact=api_server=https://192.0.2.3:443", "--fact=encryption_state=off"))
	second.succeed(commands[0]...)
	worker.succeed(commands[1]...)
	worker.expect(worker.kubectl(newest, "kube-proxy.kubeconfig", "auth", "whoami"), "system:kube-proxy")
	first.putSecret("old")
	first.expect(stored("old"), password)

	first.refuse("before the others can read them", "apply", on)
	awaitStart := func(m *machine, file string) {
		eventually(t, "the API server of "+m.name+" has started with "+file, func() bool {
			started, _ := m.started.Load(apiServerPod)
			return strings.Contains(started.(string), file)
		})
	}
	upgrade := func(m *machine, release, file string) {
		m.succeed("apply", release)
		awaitStart(m, file)
		m.awaitSecret("old")
	}
	upgrade(first, prepare, "encryption-prepare.yaml")
	upgrade(second, prepare, "encryption-prepare.yaml")
	upgrade(first, on, "encryption-on.yaml")
	first.putSecret("new")
	first.expect(stored("new"), encryptedPrefix)
	second.awaitSecret("new")
	upgrade(second, on, "encryption-on.yaml")

	second.run(newest, "sh", "-ec", "export KUBECONFIG=/etc/kubernetes/admin.conf; "+
		"kubectl get secrets --all-namespaces --output json | kubectl replace --filename -")
	first.expect(stored("old"), encryptedPrefix)
	first.awaitSecret("old")
	first.refuse("could not read its Secrets", "apply", auto)

	first.succeed("rollback")
	first.refuse("etcd holds encrypted Secrets", "rollback")
	first.etcdctl("del --prefix /registry/secrets/")
	first.succeed("rollback", "--dry-run")
	awaitStart(first, "encryption-prepare.yaml")
	first.putSecret("clear")
	if output := first.succeed("rollback"); strings.Contains(output, "etcd does not say") {
		t.Error(output)
	}
}

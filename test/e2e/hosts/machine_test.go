//go:build e2e

package hosts_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/waybill-dev/waybill/test/internal/hostfiles"
	"github.com/waybill-dev/waybill/test/internal/tool"
)

// A machine is an empty host on which the real agent works, with the host's files as its root folder.
// A stand-in for the kubelet runs the command lines of some static pods as processes, and registers the Node.
type machine struct {
	*host
	name, address, agent string
	// tools is the set of programs on the agent's PATH.
	tools string
	// powerOff kills all that the stand-in has started.
	powerOff func()
	// started holds the manifest from which each pod was last started.
	started sync.Map
}

// newMachines returns connected machines, the nth at 192.0.2.n.
func newMachines(t *testing.T, names ...string) (machines []*machine) {
	t.Helper()
	agent := tool.Build(t, "waybill-node")
	var hosts []*host
	for i, name := range names {
		h := newHost(t, &hostfiles.Node{})
		hosts = append(hosts, h)
		machines = append(machines, &machine{host: h, name: name, address: fmt.Sprint("192.0.2.", i+1), agent: agent, tools: newest})
	}
	connect(hosts...)
	return machines
}

// powerOn starts the stand-in for the kubelet, which looks after the static pods with those names.
func (m *machine) powerOn(pods ...string) {
	ctx, cancel := context.WithCancel(m.t.Context())
	var running sync.WaitGroup
	m.powerOff = func() {
		cancel()
		running.Wait()
	}
	m.t.Cleanup(m.powerOff)
	for _, pod := range pods {
		running.Go(func() { m.supervise(ctx, pod) })
	}
	running.Go(func() {
		for m.register(ctx) != nil && pause(ctx) {
			continue
		}
		for beat := time.Tick(5 * time.Second); ctx.Err() == nil; {
			_ = m.report(ctx) // The API server may be restarting, or the Node may have been removed.
			select {
			case <-beat:
			case <-ctx.Done():
			}
		}
	})
}

func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(300 * time.Millisecond):
		return true
	}
}

// supervise runs a pod's program whenever it has a manifest, and starts it again if it ends or the manifest changes.
func (m *machine) supervise(ctx context.Context, name string) {
	var log bytes.Buffer
	read := func() []byte {
		manifest, _ := os.ReadFile(m.path("/etc/kubernetes/manifests/" + name + ".yaml")) // There is none yet, or no more.
		return manifest
	}
	for pause(ctx) {
		var pod corev1.Pod
		manifest := read()
		if yaml.Unmarshal(manifest, &pod) != nil || len(pod.Spec.Containers) == 0 {
			continue
		}
		tools := os.Getenv("WAYBILL_TOOLS")
		path := "PATH=" + filepath.Join(tools, "etcd", "bin") + ":" + filepath.Join(tools, newest, "bin") + ":" + os.Getenv("PATH")
		process, stop := context.WithCancel(ctx)
		cmd := exec.CommandContext(process, "nsenter", slices.Concat([]string{"--target", m.pid, "--mount", "--net", "env", "-i", path},
			pod.Spec.Containers[0].Command, pod.Spec.Containers[0].Args)...)
		cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &log, &log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		go func() {
			for bytes.Equal(read(), manifest) && pause(process) {
				continue
			}
			stop()
		}()
		m.started.Store(name, string(manifest))
		_ = cmd.Run() // A pod that fails is started again.
		stop()
	}
	if m.t.Failed() {
		const tail = 3000
		m.t.Logf("%s of %s printed:\n%s", name, m.name, log.Bytes()[max(0, log.Len()-tail):])
	}
}

// client returns a client that works as one of the host's kubeconfigs does on the host.
// If server is not empty, the client calls that one.
func (m *machine) client(kubeconfig, server string) (*typedcorev1.CoreV1Client, error) {
	loaded, err := clientcmd.LoadFromFile(m.path("/etc/kubernetes/" + kubeconfig))
	if err != nil {
		return nil, err
	}
	for _, file := range clientcmd.GetConfigFileReferences(loaded) {
		if *file != "" {
			*file = m.path(*file)
		}
	}
	config, err := clientcmd.NewDefaultClientConfig(*loaded, nil).ClientConfig()
	if err != nil {
		return nil, err
	}
	config.Host, config.Dial, config.Timeout = cmp.Or(server, config.Host), m.dial, 10*time.Second
	return typedcorev1.NewForConfig(config)
}

// admin returns a client for the machine's own API server.
func (m *machine) admin() *typedcorev1.CoreV1Client {
	m.t.Helper()
	client, err := m.client("admin.conf", "https://"+m.address+":6443")
	must(m.t, err)
	return client
}

func (m *machine) register(ctx context.Context) error {
	client, err := m.client("kubelet.kubeconfig", "")
	if err != nil {
		return err
	}
	_, err = client.Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: m.name},
		Status:     corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: m.address}}},
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// report sends the Node's status, as a kubelet does that has no pod network yet.
func (m *machine) report(ctx context.Context) error {
	client, err := m.client("kubelet.kubeconfig", "")
	if err != nil {
		return err
	}
	const status = `{"status": {"conditions": [{"type": "Ready", "status": "False", "lastHeartbeatTime": %q}]}}`
	_, err = client.Nodes().PatchStatus(ctx, m.name, fmt.Appendf(nil, status, time.Now().UTC().Format(time.RFC3339)))
	return err
}

// try runs the agent, and returns what it printed and its exit code.
func (m *machine) try(args ...string) (output string, code int) {
	m.t.Helper()
	if slices.Contains([]string{"init", "join", "apply"}, args[0]) {
		args = append(args, "--fact=node_name="+m.name, "--fact=node_ip="+m.address)
	}
	printed, err := m.command(m.tools, slices.Concat([]string{m.agent}, args, []string{"--root=" + m.root})...).CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return string(printed), exit.ExitCode()
	}
	must(m.t, err)
	return string(printed), 0
}

func (m *machine) succeed(args ...string) string {
	m.t.Helper()
	output, code := m.try(args...)
	if code != 0 {
		m.t.Fatalf("%s: %s exits with %d:\n%s", m.name, args[0], code, output)
	}
	return output
}

func (m *machine) refuse(want string, args ...string) {
	m.t.Helper()
	output, code := m.try(args...)
	if code != 3 || !strings.Contains(output, want) {
		m.t.Fatalf("%s: %s exits with %d, want 3 and %q:\n%s", m.name, args[0], code, want, output)
	}
}

func (m *machine) etcdctl(arguments string) string {
	m.t.Helper()
	return m.run("etcd", "sh", "-c", ". /etc/kubernetes/etcdctl.env && etcdctl "+arguments)
}

// joinCommands returns the arguments of the join commands that the agent has printed.
func joinCommands(output string) (commands [][]string) {
	for line := range strings.Lines(output) {
		if words := strings.Fields(line); len(words) > 2 && filepath.Base(words[0]) == "waybill-node" && words[1] == "join" {
			commands = append(commands, words[1:])
		}
	}
	return commands
}

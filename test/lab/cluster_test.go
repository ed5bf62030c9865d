//go:build lab

package lab_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/waybill-dev/waybill/test/internal/apiserver"
	"github.com/waybill-dev/waybill/test/internal/tool"
)

// A cluster is a control plane, as its administrator sees it.
type cluster struct {
	t      *testing.T
	client kubernetes.Interface
	// kubeconfig is the administrator's file, and endpoint the URL for machines.
	kubeconfig, endpoint string
	authority            *authority
}

// newCluster starts a control plane of newerVersion on the host.
func newCluster(t *testing.T) *cluster {
	ca := newAuthority(t)
	certificate, key := ca.issue(t, "kube-apiserver")
	server := apiserver.Start(t, apiserver.Options{ServiceAccounts: true, Args: []string{
		"--bind-address=0.0.0.0", "--client-ca-file=" + ca.file, "--tls-sni-cert-key=" + certificate + "," + key + ":" + hostAddress,
	}})
	for program, args := range map[string][]string{
		"kube-controller-manager": {"--root-ca-file=" + ca.file},
		"kube-scheduler":          nil,
	} {
		args = append(args, "--kubeconfig="+server.Kubeconfig, "--leader-elect=false", "--secure-port=0")
		tool.Serve(t, tool.Command(t, tool.Path(t, kubernetesSet(newerVersion), program), args...), func() bool { return true })
	}
	return &cluster{
		t: t, client: server.Client, kubeconfig: server.Kubeconfig, authority: ca,
		endpoint: strings.Replace(server.Config.Host, "127.0.0.1", hostAddress, 1),
	}
}

// worker returns what a site gives a new worker: its certificates and its node.yaml, with more settings.
func (c *cluster) worker(name string, settings ...string) files {
	const pki = "/etc/kubernetes/pki/"
	f := files{pki + "ca.crt": c.authority.file}
	f[pki+"kubelet-client.crt"], f[pki+"kubelet-client.key"] = c.authority.issue(c.t, "system:node:"+name, "system:nodes")
	f[pki+"kube-proxy.crt"], f[pki+"kube-proxy.key"] = c.authority.issue(c.t, "system:kube-proxy")
	f["/etc/waybill/node.yaml"] = write(c.t, "node.yaml", fmt.Appendf(nil,
		"apiVersion: waybill.dev/v1\nkind: Node\nfacts: {node_name: %s, api_server: %q}\n%s\n",
		name, c.endpoint, strings.Join(settings, "\n")))
	return f
}

// bootWorker boots a blank machine that may join the cluster and pull from the site.
func (l *lab) bootWorker(c *cluster, s *site, name string, settings ...string) *machine {
	return l.boot(c.t, name,
		c.worker(name, append(settings, "caFile: registry.crt", "authFile: auth.json")...),
		files{"/etc/waybill/registry.crt": s.authority, "/etc/waybill/auth.json": s.auth})
}

// waitReady waits until a node is Ready with that kubelet. What it said before this call does not count.
func (c *cluster) waitReady(m *machine, version string) {
	c.t.Helper()
	start, boot := time.Now(), m.run("cat /proc/sys/kernel/random/boot_id")
	eventually(c.t, m.name+" is Ready with "+version, func() error {
		lease, err := c.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(c.t.Context(), m.name, metav1.GetOptions{})
		if err != nil || lease.Spec.RenewTime.Time.Before(start) {
			return fmt.Errorf("it has not renewed its lease (%w)", err)
		}
		node, err := c.client.CoreV1().Nodes().Get(c.t.Context(), m.name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		info := node.Status.NodeInfo
		return unless(isReady(*node) && info.KubeletVersion == version && info.BootID == boot,
			"it has %s and %v", info.KubeletVersion, node.Status.Conditions)
	})
}

func isReady(node corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// serveWeb runs a pod behind a Service, and waits until the machine reaches it at the Service's address.
func (c *cluster) serveWeb(m *machine, image string) {
	c.t.Helper()
	const name = "web"
	meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": name}}
	eventually(c.t, "the pod is accepted", func() error {
		_, err := c.client.CoreV1().Pods("default").Create(c.t.Context(), &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{
			Containers:  []corev1.Container{{Name: "web", Image: image, Args: []string{":80"}}},
			Tolerations: []corev1.Toleration{{Key: "node-role.kubernetes.io/control-plane", Operator: corev1.TolerationOpExists}},
		}}, metav1.CreateOptions{})
		return err
	})
	_, err := c.client.CoreV1().Services("default").Create(c.t.Context(), &corev1.Service{
		ObjectMeta: meta, Spec: corev1.ServiceSpec{Selector: meta.Labels, Ports: []corev1.ServicePort{{Port: 80}}},
	}, metav1.CreateOptions{})
	check(c.t, err)
	c.waitForService(m, name)
}

func (c *cluster) waitForService(m *machine, name string) {
	c.t.Helper()
	service, err := c.client.CoreV1().Services("default").Get(c.t.Context(), name, metav1.GetOptions{})
	check(c.t, err)
	eventually(c.t, "kube-proxy routes the Service "+name, func() error {
		if got := m.fetch(service.Spec.ClusterIP, "/"); !strings.Contains(got, "hello from a stand-in") {
			return fmt.Errorf("got %q; the pod has %v", got, c.pod(name).Status)
		}
		return nil
	})
}

func (c *cluster) pod(name string) *corev1.Pod {
	c.t.Helper()
	pod, err := c.client.CoreV1().Pods("default").Get(c.t.Context(), name, metav1.GetOptions{})
	check(c.t, err)
	return pod
}

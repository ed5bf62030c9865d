//go:build e2e

package hosts_test

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/hostfiles"
	"github.com/waybill-dev/waybill/test/internal/tool"
)

const labelsUnit = "node-labels.service"

func aloneFacts() hostfiles.Facts {
	return hostfiles.Facts{"node_name": "cp-1", "node_ip": "192.0.2.1", "api_server": "https://192.0.2.1:6443"}
}

// newControlPlane returns a host with its certificates, on which nothing runs yet.
func newControlPlane(t *testing.T, set string, release *built.Release) *host {
	t.Helper()
	h := newHost(t, hostfiles.Fill(t, release, "control-plane", aloneFacts()))
	connect(h)
	h.makeCertificates(set, "cp-1")
	return h
}

// startAPI starts etcd and the API server, and gives admin.conf its rights.
func (h *host) startAPI(set string) {
	h.t.Helper()
	for _, pod := range []string{"etcd", "kube-apiserver"} {
		h.startPod(set, pod)
		h.awaitPod(pod)
	}
	h.expect(h.kubectl(set, "super-admin.conf", "create", "clusterrolebinding", "admins",
		"--clusterrole=cluster-admin", "--group=kubeadm:cluster-admins"), "created")
}

func (h *host) labelsOf(set, node string) map[string]string {
	h.t.Helper()
	var labels map[string]string
	must(h.t, json.Unmarshal([]byte(h.kubectl(set, "admin.conf", "get", "node", node, "-o=jsonpath={.metadata.labels}")), &labels))
	return labels
}

func TestNodeLabelsFollowTheRelease(t *testing.T) {
	h := newControlPlane(t, newest, built.Labels(t, "kubelet_options=--node-labels=tier=web,example.com/rack=r1,taken=ours,kept=1"))
	command := h.ExecStart(labelsUnit)
	expect := func(want ...string) {
		t.Helper()
		want = append(want, "magnum.openstack.org/nodegroup=control-plane", "magnum.openstack.org/role=master", "theirs=1")
		var got []string
		for key, value := range h.labelsOf(newest, "cp-1") {
			got = append(got, key+"="+value)
		}
		if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Fatalf("the Node has %q, want %q", got, want)
		}
	}
	take := func(release *built.Release) (string, error) {
		const file = "/etc/kubernetes/node-labels"
		h.write(file, hostfiles.Fill(t, release, "control-plane", aloneFacts()).Text(file), 0o644)
		output, err := h.command(tool.System, command...).CombinedOutput()
		return string(output), err
	}

	t.Log("It waits for the API server, and for the Node.")
	first := h.command(tool.System, command...)
	must(t, first.Start())
	h.startAPI(newest)
	h.write("/run/node.yaml",
		`{apiVersion: v1, kind: Node, metadata: {name: cp-1, labels: {theirs: "1", tier: old, example.com/rack: r1}}}`, 0o644)
	h.expect(h.kubectl(newest, "kubelet.kubeconfig", "create", "--validate=false", "-f", "/run/node.yaml"), "created")
	must(t, first.Wait())
	expect("tier=web", "example.com/rack=r1", "taken=ours", "kept=1")

	t.Log("Labels come, change and go, from options and fragments, and values that others gave stay.")
	h.expect(h.kubectl(newest, "admin.conf", "label", "node", "cp-1", "--overwrite", "taken=theirs", "kept=2"), "labeled")
	dir := built.Tree(t, map[string]string{
		"r.yaml":         built.Header + "components: [{path: app}]\n",
		"app/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}",
		"app/component.yaml": "apiVersion: waybill.dev/v1\nkind: Component\n" +
			"fragments: [{program: kubelet, content: '--node-labels=app=((fact:node_name)),tier=app'}]\n",
	})
	second, err := built.Input(t, builder.Input{
		File: filepath.Join(dir, "r.yaml"), Set: []string{
			"kube_tag=" + built.KubeTag, "kubelet_options=--node-labels tier=db,empty=,kept=1",
		},
	})
	must(t, err)
	for range 2 {
		_, err = take(second)
		must(t, err)
		expect("tier=db", "app=cp-1", "empty=", "taken=theirs", "kept=2")
	}

	t.Log("A refusal is a failure, and the next release takes back what was set before it.")
	output, err := take(built.Labels(t, "kubelet_options=--node-labels=a=1,node-restriction.kubernetes.io/trusted=yes"))
	if err == nil || !strings.Contains(output, "is not allowed to modify labels") {
		t.Errorf("got %v, want NodeRestriction's refusal:\n%s", err, output)
	}
	_, err = take(built.Labels(t))
	must(t, err)
	expect("taken=theirs", "kept=2")
}

// checkNodeLabelsByToken uses the certificate that the kubelet has got for its token.
func (h *host) checkNodeLabelsByToken(controlPlane *host, set string) {
	h.t.Helper()
	h.write("/run/node.yaml", "apiVersion: v1\nkind: Node\nmetadata: {name: worker-1}\n", 0o644)
	h.run(set, "kubectl", "--kubeconfig=/var/lib/kubelet/kubeconfig", "create", "--validate=false", "-f", "/run/node.yaml")
	h.run(tool.System, append([]string{"timeout", "2m"}, h.ExecStart(labelsUnit)...)...)
	h.expect(controlPlane.labelsOf(set, "worker-1")["magnum.openstack.org/role"], "worker")
}

//go:build e2e

package addons_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	policyv1beta1 "k8s.io/api/policy/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/waybill-dev/waybill/test/internal/apiserver"
	"github.com/waybill-dev/waybill/test/internal/tool"
)

func TestDrainosOldCallsStillWorkUnderItsRole(t *testing.T) {
	t.Parallel()
	c := startCluster(t, apiserver.Options{})
	c.applyAll(buildObjects(t, "auto_healing_enabled=true").Of("draino"))
	name := metav1.ObjectMeta{Namespace: "default", Name: "web"}
	_, err := c.Client.CoreV1().Pods("default").Create(
		t.Context(),
		&corev1.Pod{
			ObjectMeta: name,
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "web"}}},
		},
		metav1.CreateOptions{},
	)
	check(t, err)

	draino := c.As("system:serviceaccount:kube-system:draino")
	// The authoriser learns of a new role a moment after it is stored.
	eventually(t, func() error {
		return kubernetes.NewForConfigOrDie(
			draino,
		).CoreV1().Pods(
			"default",
		).EvictV1beta1(
			t.Context(),
			&policyv1beta1.Eviction{ObjectMeta: name},
		)
	})
	eventually(t, func() error {
		return kubectl(
			t,
			apiserver.Kubeconfig(t, draino),
			"{apiVersion: v1, kind: Endpoints, metadata: {name: draino, namespace: kube-system}}",
			"create",
			"-f-",
		).Run()
	})
}

func TestCloudControllerIsShownTheNodesThatCameBeforeIt(t *testing.T) {
	t.Parallel()
	taint := corev1.Taint{Key: "node.cloudprovider.kubernetes.io/uninitialized", Value: "true", Effect: corev1.TaintEffectPreferNoSchedule}
	c := startCluster(t, apiserver.Options{})
	set := buildObjects(t, "cloud_provider_enabled=true").Of("openstack-ccm")
	c.applyAll(set)
	kubeconfig := apiserver.Kubeconfig(t, c.As("system:serviceaccount:kube-system:openstack-ccm"))
	mark := func() error {
		return kubectl(t, kubeconfig, "", set.Workload("openstack-ccm").Pod().InitContainers[0].Args...).Run()
	}
	eventually(t, mark) // No node needs it.

	nodes := c.Client.CoreV1().Nodes()
	for name, labels := range map[string]map[string]string{"old": nil, "initialised": {"node.kubernetes.io/instance-type": "m1.small"}} {
		_, err := nodes.Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}, metav1.CreateOptions{})
		check(t, err)
	}
	check(t, mark())
	check(t, mark())
	for name, want := range map[string]bool{"old": true, "initialised": false} {
		node, err := nodes.Get(t.Context(), name, metav1.GetOptions{})
		check(t, err)
		if slices.Contains(node.Spec.Taints, taint) != want {
			t.Errorf("%s has the taints %v", name, node.Spec.Taints)
		}
	}
}

func TestCalicosResourcesKeepTheirFieldsAndGainTheirDefaults(t *testing.T) {
	t.Parallel()
	c := startCluster(t, apiserver.Options{})
	c.applyAll(buildObjects(t, "network_driver=calico").Of("calico"))
	for object, want := range map[string]string{
		// A free address is a null.
		`{apiVersion: crd.projectcalico.org/v1, kind: IPAMBlock, metadata: {name: a}, ` +
			`spec: {allocations: [null, 0]}}`: `{"allocations":[null,0],"sequenceNumber":0}`,
		`{apiVersion: policy.networking.k8s.io/v1alpha1, kind: AdminNetworkPolicy, metadata: {name: a},
		  spec: {egress: [{action: Deny, ports: [{portNumber: {port: 80}}]}], ingress: [{ports: [{portRange: {end: 2}}]}]}}`: `` +
			`{"egress":[{"action":"Deny","ports":[{"portNumber":{"port":80,"protocol":"TCP"}}]}],` +
			`"ingress":[{"ports":[{"portRange":{"end":2,"protocol":"TCP"}}]}]}`,
	} {
		var got []byte
		eventually(t, func() (err error) {
			got, err = kubectl(t, c.Kubeconfig, object, "create", "-f-", "-ojsonpath={.spec}").Output()
			return err
		})
		if diff := cmp.Diff(want, string(got)); diff != "" {
			t.Errorf("spec (-want +got):\n%s", diff)
		}
	}
}

func kubectl(t *testing.T, kubeconfig, yaml string, args ...string) *exec.Cmd {
	cmd := tool.Command(t, tool.Path(t, "kubernetes-"+apiserver.Newest, "kubectl"), append(args, "--kubeconfig="+kubeconfig)...)
	cmd.Stdin = strings.NewReader("---\n" + yaml)
	return cmd
}

func haproxy(t *testing.T, config string) *exec.Cmd {
	return tool.Command(t, tool.Path(t, tool.System, "haproxy"), "-db", "-f", writeFile(t, config))
}

func eventually(t *testing.T, try func() error) {
	t.Helper()
	err := try()
	for deadline := time.Now().Add(time.Minute); err != nil && time.Now().Before(deadline); err = try() {
		time.Sleep(200 * time.Millisecond)
	}
	check(t, err)
}

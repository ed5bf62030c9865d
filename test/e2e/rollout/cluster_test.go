//go:build e2e

package rollout_test

import (
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coordinationv1 "k8s.io/client-go/applyconfigurations/coordination/v1"

	"github.com/waybill-dev/waybill/rollout"
	"github.com/waybill-dev/waybill/test/internal/apiserver"
	"github.com/waybill-dev/waybill/test/internal/built"
)

// patience bounds every wait.
const patience = 10 * time.Minute

// A cluster is an API server that gives nodes no more than the component rollout does.
type cluster struct {
	*apiserver.Server
	t       testing.TB
	rollout *rollout.Client
	// silent stops the heartbeats of every node.
	silent atomic.Bool
}

func newCluster(t testing.TB, options apiserver.Options) *cluster {
	// With no compaction, every change of every Node can be read again in the end.
	options.Args = append(options.Args, "--etcd-compaction-interval=0")
	c := &cluster{Server: apiserver.Start(t, options), t: t}
	apiserver.Grant(t, c.Client, built.Labels(t, "rollout_enabled=true").Objects(t, "rollout"))
	var err error
	c.rollout, err = rollout.NewClient(c.Config)
	check(t, err)
	var wg sync.WaitGroup
	wg.Go(c.sendHeartbeats)
	t.Cleanup(wg.Wait)
	return c
}

// sendHeartbeats stands in for the kubelets. To spare the server, it renews only the Leases of nodes in their turn.
func (c *cluster) sendHeartbeats() {
	ctx := c.t.Context()
	for ; ctx.Err() == nil; time.Sleep(300 * time.Millisecond) {
		nodes, err := c.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: "waybill.dev/upgrading", ResourceVersion: "0"})
		if err != nil || c.silent.Load() {
			continue
		}
		for _, node := range nodes.Items {
			lease := coordinationv1.Lease(node.Name, corev1.NamespaceNodeLease).
				WithSpec(coordinationv1.LeaseSpec().WithRenewTime(metav1.NowMicro()))
			// The server may be restarting.
			_, _ = c.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Apply(ctx, lease,
				metav1.ApplyOptions{FieldManager: "kubelet"})
		}
	}
}

func (c *cluster) addNode(name string) *corev1.Node {
	node, err := c.Client.CoreV1().Nodes().Create(c.t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"draino-enabled": "true"}},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}, metav1.CreateOptions{})
	check(c.t, err)
	return node
}

func (c *cluster) node(name string) *corev1.Node {
	c.t.Helper()
	node, err := c.Client.CoreV1().Nodes().Get(c.t.Context(), name, metav1.GetOptions{})
	check(c.t, err)
	return node
}

func (c *cluster) patchNode(name, patch string, subresources ...string) {
	c.t.Helper()
	_, err := c.Client.CoreV1().Nodes().Patch(c.t.Context(), name, types.MergePatchType, []byte(patch),
		metav1.PatchOptions{}, subresources...)
	check(c.t, err)
}

func (c *cluster) setReady(name string, ready corev1.ConditionStatus) {
	c.patchNode(name, fmt.Sprintf(`{"status":{"conditions":[{"type":"Ready","status":%q}]}}`, ready), "status")
}

// await returns the first status for which done holds.
func (c *cluster) await(what string, done func(*rollout.Status) bool) *rollout.Status {
	c.t.Helper()
	start := time.Now()
	for {
		status, err := c.rollout.Status(c.t.Context())
		if err == nil && done(status) {
			c.t.Logf("%s, after %s", what, time.Since(start).Round(100*time.Millisecond))
			return status
		}
		if time.Since(start) > patience {
			text, _ := json.Marshal(status)
			c.t.Fatalf("waiting until %s: %v\n%.6000s", what, err, text)
		}
		time.Sleep(min(100*time.Millisecond+time.Since(start)/10, time.Second))
	}
}

func (c *cluster) awaitPhase(phase string) *rollout.Status {
	c.t.Helper()
	return c.await("the rollout is "+phase, func(s *rollout.Status) bool { return s.Phase == phase })
}

// awaitCount waits until n nodes are in a state.
func (c *cluster) awaitCount(n int, state string) *rollout.Status {
	c.t.Helper()
	return c.await(fmt.Sprintf("%d are %s", n, state), func(s *rollout.Status) bool { return len(in(s, state)) == n })
}

func in(status *rollout.Status, state string) (nodes []rollout.NodeStatus) {
	for _, node := range status.Nodes {
		if node.State == state {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func find(status *rollout.Status, name string) rollout.NodeStatus {
	for _, node := range status.Nodes {
		if node.Name == name {
			return node
		}
	}
	return rollout.NodeStatus{}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t testing.TB, what string, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

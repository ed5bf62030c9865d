//go:build e2e

package rollout_test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/waybill-dev/waybill/rollout"
	"github.com/waybill-dev/waybill/test/internal/apiserver"
)

// operatorsDay takes two workers, with no control-plane agent, through every command.
func operatorsDay(t *testing.T, s *site) {
	c := newCluster(t, apiserver.Options{Minor: apiserver.Oldest})
	a, b := s.addHost(c, "a", "canary"), s.addHost(c, "b", "worker")
	first, unsigned, second := s.publish("1.0.0", true), s.publish("1.0.1", false), s.publish("1.0.2", true)
	unwritable := s.publish("1.0.3", true, "  - {path: "+readOnlyFolder+"/app.conf, content: x}")
	c.awaitCount(2, "idle")
	contains(t, s.operate(c, 0, "status"), "not-started")
	contains(t, s.operate(c, 2, "retry"), "has no rollout")
	contains(t, s.operate(c, 2, "start", first.address, "--groups", "gpu"), `no node group "gpu"`)
	contains(t, s.operate(c, 2, "start", first.address, "--max-unavailable", "0"), "pause the rollout")

	t.Log("Paused nodes fetch, and change nothing.")
	s.operate(c, 0, "pause")
	s.operate(c, 0, "start", first.address, "--paused")
	equal(t, "phase", c.awaitCount(2, "waiting").Phase, "paused")
	equal(t, "files", a.version()+" "+b.version(), "0.9.0 0.9.0")
	s.operate(c, 0, "resume")
	contains(t, s.operate(c, 0, "status", "--watch"), "2 of 2 done, complete")

	t.Log("The cluster's word is not enough without a signature.")
	contains(t, s.operate(c, 1, "start", unsigned.address, "--watch"), "halted")
	refused := c.awaitCount(2, "failed").Nodes[0]
	contains(t, refused.Error, "sign")
	equal(t, "cordoned", refused.Cordoned, false)

	t.Log("A disruption budget holds a drain until its time is up, and the drain is tried again.")
	guarded := c.addPods("a")
	s.operate(c, 0, "start", second.address, "--drain-timeout", "5s")
	c.await("the drain has timed out", func(s *rollout.Status) bool {
		node := find(s, "a")
		return node.State == "failed" && node.Cordoned && strings.Contains(node.Error, "default/guarded") &&
			strings.Contains(node.Error, "disruption budget")
	})
	equal(t, "files", a.version(), first.version)

	t.Log("A slot outlives its holder, until it is released.")
	a.kill()
	equal(t, "the dead holder's slot", find(c.awaitCount(1, "waiting"), "a").Slot, true)
	contains(t, s.operate(c, 2, "release", "c"), "holds no slot")
	s.operate(c, 0, "release", "a")
	contains(t, c.awaitPhase(rollout.Complete).Message, "released: a")
	equal(t, "files", a.version()+" "+b.version(), first.version+" "+second.version)
	check(t, c.Client.PolicyV1().PodDisruptionBudgets("default").Delete(t.Context(), guarded, metav1.DeleteOptions{}))
	a.start()
	s.operate(c, 0, "retry")
	equal(t, "cordoned", find(c.awaitCount(2, "done"), "a").Cordoned, false)
	pods, err := c.Client.CoreV1().Pods("default").List(t.Context(), metav1.ListOptions{})
	check(t, err)
	equal(t, "pods that are left", len(pods.Items), 1)
	equal(t, "the pod that is left", pods.Items[0].Name, "daemon")

	t.Log("A failed node does not try again by itself, even after a restart.")
	contains(t, s.operate(c, 1, "start", unwritable.address, "--watch"), "a: ", "was undone")
	check(t, a.process.Process.Signal(syscall.SIGTERM))
	check(t, a.process.Wait())
	check(t, os.Chmod(a.root+readOnlyFolder, 0o755))
	check(t, os.Chmod(b.root+readOnlyFolder, 0o755))
	check(t, os.WriteFile(a.root+"/etc/systemd/system/app.service", []byte("by hand"), 0o644))
	a.start()
	drifted := c.await("drift is reported", func(s *rollout.Status) bool { return find(s, "a").Drift == 1 })
	equal(t, "phase", drifted.Phase, rollout.Halted)
	contains(t, s.operate(c, 0, "status"), "platform 1.0.2", "failed", "slot, cordoned", "permission denied")
	contains(t, s.operate(c, 2, "retry", "b"), "not a node that has failed")
	contains(t, s.operate(c, 0, "retry", "a"), "Trying again: a")
	contains(t, s.operate(c, 0, "status", "-w", "-o", "json"), `"phase":"complete"`)
	equal(t, "files", a.version()+" "+b.version(), unwritable.version+" "+unwritable.version)
	events, err := c.Client.CoreV1().Events("default").List(t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.name=a"})
	check(t, err)
	contains(t, events.String(), "RolloutDraining", "RolloutApplying", "RolloutDone", "RolloutFailed")

	t.Log("What Flux owns is changed in Git, but can be paused from here.")
	c.patchDesired(`{"metadata":{"labels":{"kustomize.toolkit.fluxcd.io/name":"platform"}}}`)
	contains(t, s.operate(c, 3, "start", first.address), "Flux", "Git")
	s.operate(c, 0, "pause")
	c.patchDesired(`{"data":{"digest":"` + first.digest + `"}}`)
	equal(t, "phase", c.awaitCount(2, "waiting").Phase, "paused")
	c.patchDesired(`{"data":{"version":"2"}}`)
	contains(t, c.awaitCount(2, "idle").Nodes[0].Error, "upgrade Waybill")
	contains(t, s.operate(c, 2, "start", first.address, "--force"), "upgrade Waybill")
}

func (c *cluster) patchDesired(patch string) {
	c.t.Helper()
	_, err := c.Client.CoreV1().ConfigMaps("kube-system").Patch(c.t.Context(), "waybill-rollout", types.MergePatchType, []byte(patch),
		metav1.PatchOptions{})
	check(c.t, err)
}

// addPods runs a plain pod, a DaemonSet's and a guarded one on a node, and returns the name of the last one's budget.
func (c *cluster) addPods(node string) string {
	ctx, pods := c.t.Context(), c.Client.CoreV1().Pods("default")
	for name, owners := range map[string][]metav1.OwnerReference{
		"plain": nil, "guarded": nil, "daemon": {
			{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "daemon", UID: "1", Controller: new(true)},
		},
	} {
		pod, err := pods.Create(ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": name}, OwnerReferences: owners},
			// No kubelet is there to confirm that a pod has stopped.
			Spec: corev1.PodSpec{
				NodeName: node, TerminationGracePeriodSeconds: new(int64), Containers: []corev1.Container{{Name: "app", Image: "stand-in"}},
			},
		}, metav1.CreateOptions{})
		check(c.t, err)
		pod.Status = corev1.PodStatus{
			Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
		}
		_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		check(c.t, err)
	}
	budgets := c.Client.PolicyV1().PodDisruptionBudgets("default")
	budget, err := budgets.Create(ctx, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: "guarded"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "guarded"}}},
	}, metav1.CreateOptions{})
	check(c.t, err)
	budget.Status = policyv1.PodDisruptionBudgetStatus{
		ObservedGeneration: budget.Generation, CurrentHealthy: 1, DesiredHealthy: 1, ExpectedPods: 1,
	}
	_, err = budgets.UpdateStatus(ctx, budget, metav1.UpdateOptions{})
	check(c.t, err)
	return budget.Name
}

package rollout

import (
	"maps"
	"path"
	"slices"
	"strings"
	"testing"
	"time"
)

const testPods = "namespaces/default/pods/"

// addPod adds a pod, with more of its JSON to merge in.
func (c *testCluster) addPod(name, node, more string) {
	c.patch(testPods+name, `{"metadata":{"namespace":"default","uid":%q},"spec":{"nodeName":%q}}`, name, node)
	c.patch(testPods+name, "%s", more)
}

func (c *testCluster) pods() (names []string) {
	c.locked(func() {
		for _, at := range slices.Sorted(maps.Keys(c.objects)) {
			if strings.HasPrefix(at, testPods) {
				names = append(names, path.Base(at))
			}
		}
	})
	return names
}

func TestDrainEvictsOnlyWhatCanMove(t *testing.T) {
	inCluster(t, func(c *testCluster) {
		c.addMachine("a", "worker", v1)
		c.addPod("web", "a", `{"metadata":{"ownerReferences":[{"kind":"ReplicaSet"}]}}`)
		c.addPod("daemon", "a", `{"metadata":{"ownerReferences":[{"kind":"DaemonSet"}]}}`)
		c.addPod("static", "a", `{"metadata":{"annotations":{"kubernetes.io/config.mirror":"hash"}}}`)
		c.addPod("finished", "a", `{"status":{"phase":"Succeeded"}}`)
		c.addPod("elsewhere", "b", `{}`)
		c.want(v2, Allow{})
		c.awaitEnd(Complete)
		c.equal("pods", c.pods(), "[daemon elsewhere finished static]")
	})
}

func TestDrainWaitsForPodsToStopButNotForLatecomers(t *testing.T) {
	inCluster(t, func(c *testCluster) {
		m := c.addMachine("a", "worker", v1)
		c.addPod("slow", "a", `{"metadata":{"deletionTimestamp":"2000-01-01T00:00:00Z"}}`)
		c.want(v2, Allow{})
		time.Sleep(5 * time.Minute)
		c.equal("state", m.in(c.status()).State, stateDraining)
		c.addPod("tolerates-the-cordon", "a", `{}`)
		c.locked(func() { c.store(testPods+"slow", nil) })
		c.awaitEnd(Complete)
		c.equal("pods", c.pods(), "[tolerates-the-cordon]")
	})
}

func TestDisruptionBudgetFailsADrainUntilItAllowsIt(t *testing.T) {
	inCluster(t, func(c *testCluster) {
		m := c.addMachine("a", "worker", v1)
		c.addPod("database", "a", `{}`)
		c.locked(func() { c.guarded["database"] = true })
		c.want(v2, Allow{})
		c.contains(m.in(c.awaitEnd(Halted)).Error, "did not finish in 10m", "default/database", "disruption budget")
		c.equal("release and pods", []any{m.runs(), c.pods()}, []any{v1, "[database]"})

		c.locked(func() { c.guarded["database"] = false })
		c.await("the node has tried again by itself", func(s *Status) bool { return s.Phase == Complete })
		c.equal("pods", c.pods(), "[]")
	})
}

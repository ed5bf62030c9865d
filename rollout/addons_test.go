package rollout

import (
	"fmt"
	"testing"
	"time"
)

// wantAfterAddons sets a desired state that waits for its addons, and gives the nodes time to act on it.
func (c *testCluster) wantAfterAddons(r release, minor int) {
	c.t.Helper()
	desired := desiredOf(r, Allow{})
	desired.AwaitAddons = minor
	c.check(c.client.Start(c.t.Context(), desired, nil, false))
	time.Sleep(10 * time.Minute)
}

func (c *testCluster) addonsAreHealthy(r release) {
	c.patch(addonsPath, `{"data":{"digest":%q}}`, r.digest())
}

func TestOnlyAnOlderControlPlaneGoesBeforeTheAddons(t *testing.T) {
	inCluster(t, func(c *testCluster) {
		head, worker := c.addMachine("head", controlPlane, v1), c.addMachine("worker", "worker", v1)
		state := func() string {
			return fmt.Sprintln(head.runs(), worker.runs(), head.node().Labels[MinorVersionLabel], len(worker.node().Labels))
		}
		c.equal("at first", state(), fmt.Sprintln(v1, v1, 33, 0))

		c.wantAfterAddons(v2, 33)
		c.equal("with the same minor version", state(), fmt.Sprintln(v1, v1, 33, 0))
		c.contains(c.status().Message, "addons")

		c.wantAfterAddons(v3, 34)
		c.addonsAreHealthy(v2)
		time.Sleep(10 * time.Minute)
		c.equal("with the next minor version", state(), fmt.Sprintln(v3, v1, 34, 0))

		c.addonsAreHealthy(v3)
		c.awaitEnd(Complete)
		c.equal("at last", state(), fmt.Sprintln(v3, v3, 34, 0))
	})
}

func TestAddonsDoNotWaitForAReleasedNode(t *testing.T) {
	inCluster(t, func(c *testCluster) {
		head := c.addMachine("head", controlPlane, v1)
		head.kill()
		c.wantAfterAddons(v3, 34)
		c.check(c.client.ReleaseNode(c.t.Context(), "head"))
		c.equal("labels", len(head.node().Labels), 0)
	})
}

func TestAnOperatorsStartEndsTheWaitForAddons(t *testing.T) {
	inCluster(t, func(c *testCluster) {
		c.addMachine("worker", "worker", v1)
		c.wantAfterAddons(v2, 33)
		c.want(v2, Allow{})
		c.awaitEnd(Complete)
	})
}

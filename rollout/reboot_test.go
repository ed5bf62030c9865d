package rollout

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/waybill-dev/waybill/internal/kube"
	"github.com/waybill-dev/waybill/problem"
)

// hardware is the part of a stand-in machine that reboots.
type hardware struct {
	boots, updates int
	off            bool
	// canUpdate gives it an update command, which fails with updateErr, and after which it asks for a reboot if newKernel is set.
	canUpdate, newKernel bool
	updateErr            error
	// staysOn ignores a reboot, staysOff never boots again, and bootsBroken boots without a network.
	staysOn, staysOff, bootsBroken bool
}

func (p process) BootID() (id string, err error) {
	p.c.locked(func() { id = fmt.Sprint(p.boots) })
	return id, nil
}

func (p process) CanUpdate() (can bool) {
	p.c.locked(func() { can = p.canUpdate })
	return can
}

func (p process) Update(context.Context) (required bool, err error) {
	if err := kube.Sleep(p.life, 20*time.Second); err != nil {
		return false, err
	}
	p.c.locked(func() { p.updates, required, err = p.updates+1, p.newKernel, p.updateErr })
	return required, err
}

// Reboot takes the machine down a few seconds later, unless that has happened by then.
func (p process) Reboot(context.Context) error {
	if err := p.life.Err(); err != nil {
		return err
	}
	boot := p.state().boots
	p.c.wg.Go(func() {
		if kube.Sleep(p.c.t.Context(), 3*time.Second) != nil {
			return
		}
		var goesDown bool
		p.c.locked(func() {
			goesDown = !p.staysOn && !p.off && p.boots == boot
			p.off = p.off || goesDown
		})
		if !goesDown {
			return
		}
		p.kill()
		if kube.Sleep(p.c.t.Context(), time.Minute) == nil && !p.state().staysOff {
			p.powerOn()
		}
	})
	return nil
}

func (m *machine) powerOn() {
	m.c.locked(func() { m.off, m.boots, m.noNetwork = false, m.boots+1, m.bootsBroken })
	m.startAgent()
}

func (m *machine) state() (h hardware) {
	m.c.locked(func() { h = m.hardware })
	return h
}

func (c *testCluster) requestReboot(options RebootOptions) []string {
	c.t.Helper()
	names, err := c.client.Reboot(c.t.Context(), options)
	c.check(err)
	return names
}

// watchReboot returns the last status, and how the watch has ended.
func (c *testCluster) watchReboot(names ...string) (last Status, err error) {
	ctx, cancel := context.WithTimeout(c.t.Context(), 2*time.Hour)
	defer cancel()
	err = c.client.WatchReboot(ctx, names, func(s Status) error {
		last = s
		return nil
	})
	return last, err
}

func (c *testCluster) awaitReboot(names ...string) Status {
	c.t.Helper()
	status, err := c.watchReboot(names...)
	if err != nil {
		c.t.Fatalf("%v; the status is %+v", err, status)
	}
	return status
}

func (c *testCluster) retry() {
	c.t.Helper()
	_, err := c.client.Retry(c.t.Context())
	c.check(err)
}

func boots(machines ...*machine) (counts []int) {
	for _, m := range machines {
		counts = append(counts, m.state().boots)
	}
	return counts
}

func TestEachNodeRebootsOnceInItsTurn(t *testing.T) {
	withAndWithoutRelease(t, func(c *testCluster, settle func()) {
		a, b, head := c.addMachine("a", "worker", v1), c.addMachine("b", "worker", v1), c.addMachine("head", controlPlane, v1)
		settle()
		c.locked(func() { head.quorumErr = errors.New("no quorum") })
		c.requestReboot(RebootOptions{})
		time.Sleep(10 * time.Minute)
		c.equal("boots while etcd needs the node", boots(a, b, head), "[0 0 0]")

		names := c.requestReboot(RebootOptions{})
		late := c.addMachine("late", "worker", v1)
		c.locked(func() { head.quorumErr = nil })
		c.equal("message", c.awaitReboot(names...).Message, "3 rebooted, and 0 needed no reboot")
		time.Sleep(time.Hour)
		order, most := c.turns()
		c.equal("order, and cordoned at once", fmt.Sprint(order, most), "[head a b] 1")
		c.equal("boots", boots(a, b, head, late), "[1 1 1 0]")
		c.equal("cordoned", a.node().Spec.Unschedulable, false)

		c.awaitReboot(c.requestReboot(RebootOptions{Selection: Selection{Nodes: []string{"b"}, Groups: []string{controlPlane}}})...)
		c.equal("boots after a second request", boots(a, b, head, late), "[1 2 2 0]")
	})
}

func TestUpdateRebootsOnlyWhereTheHostAsks(t *testing.T) {
	inCluster(t, func(c *testCluster) {
		a, b := c.addMachine("a", "worker", v1), c.addMachine("b", "worker", v1)
		c.locked(func() {
			a.canUpdate, b.canUpdate, b.newKernel, b.updateErr = true, true, true, errors.New("a mirror is down")
		})
		c.patch("namespaces/default/pods/web", `{"metadata":{"namespace":"default","uid":"1"},"spec":{"nodeName":"a"}}`)
		names := c.requestReboot(RebootOptions{})
		status, err := c.watchReboot(names...)
		c.contains(fmt.Sprint(err, b.in(&status).Error), "halted", "a mirror is down")

		c.locked(func() { b.updateErr = nil })
		c.retry()
		c.equal("message", c.awaitReboot(names...).Message, "1 rebooted, and 1 needed no reboot")
		c.equal("boots and updates", fmt.Sprint(boots(a, b), a.state().updates, b.state().updates), "[0 1] 1 2")
		c.locked(func() { c.equal("the pod is still there", c.objects["namespaces/default/pods/web"] != nil, true) })

		c.awaitReboot(c.requestReboot(RebootOptions{SkipUpdate: true})...)
		c.equal("boots and updates", fmt.Sprint(boots(a, b), a.state().updates, b.state().updates), "[1 2] 1 2")
	})
}

func TestFailedBootHaltsAndIsNotRepeated(t *testing.T) {
	for name, test := range map[string]struct {
		fault hardware
		says  string
		mend  func(*testCluster, *machine)
	}{
		"it stays off": {hardware{staysOff: true}, "did not come back", func(_ *testCluster, m *machine) {
			m.powerOn()
			time.Sleep(time.Second)
		}},
		"it is not ready": {hardware{bootsBroken: true}, "not ready", func(c *testCluster, m *machine) {
			c.locked(func() { m.noNetwork = false })
			c.retry()
		}},
		"it stays on": {hardware{staysOn: true}, "still running", func(c *testCluster, m *machine) {
			c.locked(func() { m.staysOn = false })
			c.retry()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutRelease(t, func(c *testCluster, settle func()) {
				a, b := c.addMachine("a", controlPlane, v1), c.addMachine("b", "worker", v1)
				settle()
				c.locked(func() { a.hardware = test.fault })
				names := c.requestReboot(RebootOptions{})
				_, err := c.watchReboot(names...)
				time.Sleep(time.Hour)
				status := c.status()
				c.contains(fmt.Sprint(err, a.in(status).Error), "halted", test.says)
				c.equal("cordoned, and the other's boots", fmt.Sprint(a.in(status).Cordoned, boots(b)), "true [0]")

				test.mend(c, a)
				c.awaitReboot(names...)
				c.equal("boots", boots(a, b), "[1 1]")
			})
		})
	}
}

func TestRebootThatSkipsANodeIsNoSuccess(t *testing.T) {
	withAndWithoutRelease(t, func(c *testCluster, settle func()) {
		a, b := c.addMachine("a", controlPlane, v1), c.addMachine("b", "worker", v1)
		settle()
		c.locked(func() { a.staysOff = true })
		names := c.requestReboot(RebootOptions{})
		c.await("it halts", func(s *Status) bool { return s.Phase == Halted })
		c.check(c.client.ReleaseNode(c.t.Context(), "a"))
		_, err := c.watchReboot(names...)
		c.contains(fmt.Sprint(err), "a did not finish")

		a.powerOn()
		time.Sleep(5 * time.Minute)
		c.equal("boots, and cordoned", fmt.Sprint(boots(a, b), a.node().Spec.Unschedulable), "[1 1] false")
	})
}

func TestCancelledRebootPutsNodesBackInService(t *testing.T) {
	withAndWithoutRelease(t, func(c *testCluster, settle func()) {
		a, b := c.addMachine("a", controlPlane, v1), c.addMachine("b", "worker", v1)
		settle()
		before := c.status().Phase
		c.patch("namespaces/default/pods/web", `{"metadata":{"namespace":"default","uid":"1"},"spec":{"nodeName":"a"}}`)
		c.locked(func() { c.guarded["web"] = true })
		c.requestReboot(RebootOptions{})
		c.await("it drains", func(s *Status) bool { return a.in(s).State == stateDraining })
		names, err := c.client.CancelReboot(c.t.Context(), Selection{})
		c.check(err)
		time.Sleep(5 * time.Minute)
		c.equal("outcome", []any{names, boots(a, b), a.node().Spec.Unschedulable, c.status().Phase}, []any{"[a b]", "[0 0]", false, before})
	})
}

func TestRebootIsRefusedAsAWhole(t *testing.T) {
	inCluster(t, func(c *testCluster) {
		a := c.addMachine("a", "worker", v1)
		c.patch("nodes/old", `{"metadata":{"annotations":{%q:%q}}}`, reportAnnotation, `{"version":1,"group":"worker","state":"idle"}`)
		for want, options := range map[string]RebootOptions{
			"the agent on old cannot reboot": {},
			`"b" is not a node`:              {Selection: Selection{Nodes: []string{"a", "b"}}},
			`in the group "gpu"`:             {Selection: Selection{Nodes: []string{"a"}, Groups: []string{"gpu"}}},
			"less than a second":             {Selection: Selection{Nodes: []string{"a"}}, BootTimeout: -time.Minute},
		} {
			_, err := c.client.Reboot(c.t.Context(), options)
			c.contains(fmt.Sprint(err), want)
			c.equal("it has a kind", errors.Is(err, problem.ErrBadInput) || errors.Is(err, problem.ErrRefused), true)
		}
		c.equal("the request", a.node().reboot.ID, "")
	})
}

// restartAgent kills the agent of a machine that is on, and starts it again. With oldTool, a program that knows of no tasks rewrites the
// report in between.
func (m *machine) restartAgent(oldTool bool) {
	if m.state().off {
		return
	}
	m.kill()
	if oldTool {
		_, err := editNode(m.c.t.Context(), m.c.client.client, new(m.node()), func(_ *nodeInfo, r *report, _ *kube.NodePatch) error {
			r.Task, r.Tasks = "", nil
			return nil
		})
		m.c.check(err)
	}
	m.startAgent()
}

func TestKillsAndReleasesAtAnyMomentRebootEveryNodeOnce(t *testing.T) {
	for seed := range uint64(9) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			inCluster(t, func(c *testCluster) {
				random := rand.New(rand.NewPCG(seed, 0))
				machines := []*machine{
					c.addMachine("a", "worker", v1), c.addMachine("b", "worker", v1), c.addMachine("head", controlPlane, v1),
				}
				c.locked(func() { machines[0].canUpdate, machines[0].newKernel = true, true })
				if seed%2 == 0 {
					c.want(v1, Allow{})
				}
				names := c.requestReboot(RebootOptions{})
				oldTool := seed%3 == 0
				const steps = 30
				releaseAt := random.IntN(steps)
				for step := range steps {
					time.Sleep(time.Duration(random.IntN(20000)) * time.Millisecond)
					if step == releaseAt {
						c.want(v2, Allow{})
					}
					machines[random.IntN(len(machines))].restartAgent(oldTool)
				}
				c.awaitReboot(names...)
				c.awaitEnd(Complete)
				c.equal("boots", boots(machines...), "[1 1 1]")
				// A worker whose task was dropped waits for the release in its slot, and the control plane may pass it.
				if _, most := c.turns(); !oldTool {
					c.equal("cordoned at once", most, 1)
				}
				for _, m := range machines {
					c.equal(m.name, fmt.Sprint(m.runs(), m.node().Spec.Unschedulable), fmt.Sprint(v2, false))
				}
			})
		})
	}
}

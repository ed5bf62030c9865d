package rollout

import (
	"testing"
	"time"
)

func (p process) certificates() (end time.Time, warning string) {
	p.c.locked(func() { end = p.certificatesEnd })
	return end, ""
}

func TestARenewalIsReportedWithinAMinuteEvenWhileTheNodeWaits(t *testing.T) {
	inCluster(t, func(c *testCluster) {
		m := c.addMachine("worker-1", "worker", v1)
		paused := desiredOf(v2, Allow{})
		paused.Paused = true
		c.check(c.client.Start(c.t.Context(), paused, nil, true))
		c.await("the node waits", func(s *Status) bool { return m.in(s).State == stateWaiting })
		for _, left := range []time.Duration{-time.Hour, 365 * 24 * time.Hour} {
			c.locked(func() { m.certificatesEnd = time.Now().Add(left).UTC() })
			time.Sleep(61 * time.Second)
			status := c.status()
			c.equal("expired", status.CheckCertificates(time.Now()) != nil, left < 0)
			c.equal("state", m.in(status).State, stateWaiting)
		}
	})
}

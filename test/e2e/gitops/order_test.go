//go:build e2e

package gitops

import (
	"time"
)

// slowStart is how long a slow pod takes to become ready.
const slowStart = 8 * time.Second

// needsOrder syncs and upgrades a component that needs a slow one, by way of a third that has no workload.
func needsOrder(s *scenario) {
	addLoad(s.T)
	s.kubelet.Delay(s.running("operator", ""), slowStart)
	var crds, resources string
	// Each release brings a new CRD, and an object of it.
	for _, step := range []struct{ version, kind string }{{"1.0.0", "Cart"}, {"1.1.0", "Basket"}} {
		crds, resources = crds+ownDefinition(step.kind), resources+customResource(step.kind)
		s.sync(s.publish(s.build(step.version,
			component{name: "operator", objects: deployment("operator", step.version), crds: crds},
			component{name: "middle", settings: "needs: [operator]"},
			component{name: "app", settings: "needs: [middle]", objects: deployment("app", step.version) + resources},
		)))
		ready := s.onlyPod(s.running("operator", step.version)).Ready
		s.inOrder(
			"in "+step.version+" the operator was ready",
			ready,
			"the app's pod was made",
			s.onlyPod(s.running("app", step.version)).Created,
		)
		// The API server cuts its times to whole seconds.
		reference := step.kind + " first"
		s.inOrder("in "+step.version+" the operator was ready", ready.Truncate(time.Second),
			reference+" was made", s.snapshot(reference)[reference].GetCreationTimestamp().Time)
	}
}

// inOrder fails the test unless both events have happened, and the second no sooner than the first.
func (s *scenario) inOrder(first string, firstTime time.Time, second string, secondTime time.Time) {
	s.Helper()
	if firstTime.IsZero() || secondTime.Before(firstTime) {
		s.Errorf("wrong order: %s at %s, but %s at %s", first, clock(firstTime), second, clock(secondTime))
	}
}

// unhealthyRelease upgrades to a release with an addon that never gets ready, and then reverts the commit.
func unhealthyRelease(s *scenario) {
	const (
		// watchPeriod outlasts the first retries of both engines.
		watchPeriod = 40 * time.Second
		revertLimit = 2 * time.Minute
	)
	addLoad(s.T)
	// Nothing needs the addon that breaks, so `needs` alone does not hold the nodes back.
	publish := func(version string, more ...component) release {
		return s.publish(s.build(version, append(more,
			component{name: "network", objects: deployment("network", version)},
			component{name: "web", settings: "needs: [network]", objects: deployment("web", version)},
		)...))
	}
	good, bad := publish("1.0.0"), publish("1.1.0", component{name: "extra", objects: deployment("extra", "1")})
	goodFile := s.file(good)
	s.commit(goodFile)
	s.awaitRelease(good)

	broken := s.running("web", bad.version)
	s.kubelet.Fail(broken)
	s.commit(s.file(bad))
	s.awaitLivePods(broken, 1)
	throughout(s.T, watchPeriod, "an unhealthy addon stops the node rollout", func() error { return s.nodesAreToldToRun(good) })
	if s.unreadySyncObjects() == nil {
		s.Error("every status says that the unhealthy release is ready")
	}

	s.commit(goodFile)
	s.awaitReleaseWithin(revertLimit, good)
	s.awaitLivePods(broken, 0)
	s.awaitPruned("Deployment extra")
	s.awaitLivePods(s.running("network", bad.version), 0)
}

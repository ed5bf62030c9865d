//go:build e2e

package gitops

import (
	"regexp"
)

// refusedReleases commits releases that the cluster cannot pull or verify. Each changes one component and drops the other.
func refusedReleases(s *scenario) {
	s.flags = "--fact region=north"
	web := func(tag string) component { return component{name: "web", objects: deployment("web", tag)} }
	dashboard := component{
		name: "dashboard", namespace: "$NAME-dashboard", settings: regionFact, objects: deployment("dashboard", "1", readsRegion),
	}
	good := s.publish(s.build("1.0.0", web("1"), dashboard))
	goodFile := s.file(good)
	s.flags = ""

	badSignature := regexp.MustCompile(`(?i)signature|verif`)
	for _, c := range []struct {
		what, version  string
		aboutSignature bool
		// deliver gets a release that is not signed yet. Afterwards the folder is signed, so `waybill gitops` accepts it.
		deliver func(release)
		cause   *regexp.Regexp
	}{
		// Flux looks for the signature of a digest before it looks for the digest.
		{"is not mirrored", "1.1.0", false, func(release) {}, regexp.MustCompile(`(?i)not found|manifest.unknown|no matching signatures`)},
		{"is not signed", "1.2.0", true, s.mirror, badSignature},
		{"is signed with another key", "1.3.0", true, func(r release) { s.sign(r, "b"); s.mirror(r) }, badSignature},
	} {
		if c.aboutSignature && s.form == "argocd" {
			s.Logf("Argo CD verifies no signature, so a release that %s is no case for it", c.what)
			continue
		}
		s.commit(goodFile)
		s.awaitRelease(good)
		before := s.snapshot(rolloutConfigMap, "Deployment web", "ConfigMap web-version", "Deployment $NAME-dashboard/dashboard",
			"ConfigMap $NAME-dashboard/dashboard-version", "ConfigMap $NAME-dashboard/waybill-facts")

		bad := s.build(c.version, web("2"))
		c.deliver(bad)
		s.sign(bad, "a")
		s.commit(s.file(bad))
		named := func() error { return s.statusNames(c.cause) }
		await(s.T, "the status says that the release "+c.what, named)
		throughout(s.T, quietPeriod, "a release that "+c.what+" changes nothing", func() error { return s.changedSince(before) })
		// The controllers try again and again, and in between a status may say only that.
		await(s.T, "the status still says that the release "+c.what, named)
		if len(s.kubelet.Pods(s.running("web", "2"))) > 0 {
			s.Errorf("a pod was made from a release that %s", c.what)
		}
	}

	s.Log("The same change goes through once it is delivered properly.")
	s.sync(s.publish(s.build("1.4.0", web("2"))))
	s.awaitPruned("Deployment $NAME-dashboard/dashboard")
}

//go:build e2e

package gitops

// firstSync takes an empty cluster to a release and then to the next, with nothing in the way.
func firstSync(s *scenario) {
	s.flags = "--fact region=north"
	publish := func(version, tag string) release {
		return s.publish(s.build(version,
			component{name: "store", objects: deployment("store", "1") + claim("data"), crds: ownDefinition("Cart")},
			component{
				name: "shop", settings: regionFact + "needs: [store]",
				objects: deployment("shop", tag, readsRegion) + customResource("Cart"),
			},
		))
	}
	s.sync(publish("1.0.0", "1"))
	before := s.snapshot("Namespace $NAME", "Deployment store", "Deployment shop", "PersistentVolumeClaim data", "Cart first")

	s.sync(publish("1.1.0", "2"))
	s.Must(s.deletedSince(before))
	if s.onlyPod(s.running("store", "1")).Ready.IsZero() || s.onlyPod(s.running("shop", "2")).Ready.IsZero() {
		s.Error("the controllers report success, although a pod is not ready")
	}
}

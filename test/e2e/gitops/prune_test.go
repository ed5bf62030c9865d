//go:build e2e

package gitops

import (
	"time"
)

// statefulApp returns a Deployment, a claim and a ConfigMap of one name, and statefulAppReferences their references.
func statefulApp(name string) string {
	return deployment(name, "1") + claim(name) + configMap(name, "settings")
}

func statefulAppReferences(name string) []string {
	return []string{"Deployment " + name, "PersistentVolumeClaim " + name, "ConfigMap " + name}
}

// movedObjects moves objects to an earlier component and to a later one.
func movedObjects(s *scenario) {
	publish := func(version, first, last string) release {
		return s.publish(s.build(version,
			component{name: "first", objects: deployment("first", version) + first},
			component{name: "last", settings: "needs: [first]", objects: last},
		))
	}
	s.sync(publish("1.0.0", statefulApp("to-later"), statefulApp("to-earlier")))
	before := s.snapshot(append(statefulAppReferences("to-later"), statefulAppReferences("to-earlier")...)...)

	// While the first component is not ready, what it gave up is in no component that has been applied.
	s.kubelet.Delay(s.running("first", "1.1.0"), 5*time.Second)
	s.sync(publish("1.1.0", statefulApp("to-earlier"), statefulApp("to-later")))
	s.reconcileAll()
	throughout(s.T, quietPeriod, "moved objects keep their UIDs", func() error { return s.deletedSince(before) })
	s.onlyPod(s.running("to-later", ""))
	s.onlyPod(s.running("to-earlier", ""))

	s.Log("Their new components own them, and so prune them.")
	s.sync(publish("1.2.0", "", ""))
	s.awaitPruned("Deployment to-later", "ConfigMap to-later", "Deployment to-earlier", "ConfigMap to-earlier")
}

// renamedComponent gives a component another name, and then goes back.
func renamedComponent(s *scenario) {
	old := s.publish(s.build("1.0.0", component{name: "store", objects: statefulApp("db")}))
	s.sync(old)
	before := s.snapshot(append(statefulAppReferences("db"), "Namespace $NAME")...)

	s.sync(s.publish(s.build("1.1.0", component{name: "storage", objects: statefulApp("db")})))
	s.awaitPruned("ConfigMap store-version")
	throughout(s.T, quietPeriod, "a renamed component's objects keep their UIDs", func() error { return s.deletedSince(before) })
	s.onlyPod(s.running("db", ""))

	s.sync(old)
	s.awaitPruned("ConfigMap storage-version")
	s.Must(s.deletedSince(before))
}

// droppedObjects drops two components, and some objects of a third.
func droppedObjects(s *scenario) {
	const generated = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: password}\n" +
		"stringData:\n  password: {{ randAlphaNum 20 | quote }}\n"
	first := s.publish(s.build(
		"1.0.0",
		component{name: "stays", objects: deployment("stays", "1") + statefulApp("old") + ownDefinition("Basket")},
		component{
			name:      "plain",
			namespace: "$NAME-plain",
			objects:   statefulApp("plain") + ownDefinition("Coupon"),
			crds:      ownDefinition("Cart"),
		},
		component{
			name:      "vault",
			namespace: "$NAME-vault",
			objects:   generated + deployment("vault", "1", "envFrom: [{secretRef: {name: password}}]"),
		},
	))
	s.create(s.T, s.OK("waybill secrets "+first.folder+" --key a.pub"))
	s.sync(first)
	kept := s.snapshot(
		"Deployment stays", "PersistentVolumeClaim old", "PersistentVolumeClaim $NAME-plain/plain", "Secret $NAME-vault/password",
		"Namespace $NAME", "Namespace $NAME-plain", "Namespace $NAME-vault", "CustomResourceDefinition baskets.$NAME.example.com",
		"CustomResourceDefinition carts.$NAME.example.com", "CustomResourceDefinition coupons.$NAME.example.com",
	)

	s.sync(s.publish(s.build("1.1.0", component{name: "stays", objects: deployment("stays", "1")})))
	s.awaitPruned(
		"Deployment old",
		"ConfigMap old",
		"Deployment $NAME-plain/plain",
		"ConfigMap $NAME-plain/plain",
		"Deployment $NAME-vault/vault",
	)
	s.reconcileAll()
	throughout(s.T, quietPeriod, "claims, CRDs, Namespaces and generated Secrets stay", func() error { return s.changedSince(kept) })
}

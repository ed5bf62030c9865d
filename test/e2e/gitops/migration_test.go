//go:build e2e

package gitops

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/waybill-dev/waybill/test/internal/fakekubelet"
)

// perComponentFixture holds what the Waybill of commit 447f608 made of migrationComponents: the release 1.0.0, and for each form
// the file that has one Kustomization or Application for each component. $REGISTRY and $PUBLIC_KEY stand for a test's own.
const perComponentFixture = "testdata/per-component"

func migrationComponents() []component {
	return []component{
		{name: "store", objects: statefulApp("db"), crds: ownDefinition("Cart")},
		{
			name: "shop", settings: regionFact + "needs: [store]",
			objects: deployment("shop", "1", readsRegion) + customResource("Cart", "first") + hook{name: "seed", events: "post-install"}.String(),
		},
		{name: "dashboard", namespace: "$NAME-dashboard", objects: deployment("dashboard", "1")},
	}
}

// followMigrationSteps does what CHANGELOG.md says, on a cluster that syncs oldFile. It ends with the file of next committed.
func followMigrationSteps(s *scenario, _ string, next release) {
	s.commit(s.file(next))
}

// migration moves a cluster from the per-component file to today's.
func migration(s *scenario) {
	s.flags = "--fact region=north"
	s.Must(os.CopyFS(s.Path("old"), os.DirFS(filepath.Join(perComponentFixture, "release"))))
	digest, err := os.ReadFile(filepath.Join(perComponentFixture, "digest"))
	s.Must(err)
	old := s.publish(release{version: "1.0.0", digest: strings.TrimSpace(string(digest)), folder: "old", components: migrationComponents()})
	template, err := os.ReadFile(filepath.Join(perComponentFixture, s.form+".yaml"))
	s.Must(err)
	oldFile := strings.NewReplacer("$REGISTRY", s.registry, "$PUBLIC_KEY", strconv.Quote(s.Read("a.pub"))).Replace(string(template))
	s.commit(oldFile)
	s.awaitRelease(old)
	before := s.snapshot(append(statefulAppReferences("db"),
		"Deployment shop", "Cart first", "CustomResourceDefinition carts.$NAME.example.com", "ConfigMap waybill-facts", rolloutConfigMap,
		"Namespace $NAME", "Namespace $NAME-dashboard", "Deployment $NAME-dashboard/dashboard",
		"ConfigMap store-version", "ConfigMap shop-version", "ConfigMap $NAME-dashboard/dashboard-version",
	)...)
	podsBefore := len(s.kubelet.Pods(fakekubelet.Selector{}))

	next := s.publish(s.build("1.0.1", migrationComponents()...))
	followMigrationSteps(s, oldFile, next)
	s.awaitRelease(next)
	s.reconcileAll()
	throughout(s.T, quietPeriod, "the move deletes no object", func() error { return s.deletedSince(before) })
	for _, pod := range s.kubelet.Pods(fakekubelet.Selector{})[podsBefore:] {
		if strings.HasPrefix(pod.Spec.Containers[0].Image, "images.example.com/") {
			s.Errorf("the move started the pod %s/%s", pod.Namespace, pod.Name)
		}
	}

	s.Log("The new file owns the objects, and so prunes them.")
	s.sync(s.publish(s.build("1.1.0", migrationComponents()[:2]...)))
	s.awaitPruned("Deployment $NAME-dashboard/dashboard")
}

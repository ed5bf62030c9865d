//go:build e2e

package gitops

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/waybill-dev/waybill/test/internal/apiserver"
	"github.com/waybill-dev/waybill/test/internal/fakekubelet"
	"github.com/waybill-dev/waybill/test/internal/tool"
)

// perComponentFixture holds what the Waybill of commit 447f608 made of migrationComponents: the release 1.0.0, and for each form
// the file that has one Kustomization or Application for each component. $REGISTRY and $PUBLIC_KEY stand for a test's own.
const perComponentFixture = "testdata/per-component"

func migrationComponents() []component {
	return []component{
		{name: "store", objects: statefulApp("db"), crds: ownDefinition("Cart")},
		{
			name:     "shop",
			settings: regionFact + "needs: [store]",
			objects: deployment(
				"shop",
				"1",
				readsRegion,
			) + customResource("Cart") + hook{
				name:   "seed",
				events: "post-install",
			}.String(),
		},
		{name: "dashboard", namespace: "$NAME-dashboard", objects: deployment("dashboard", "1")},
	}
}

// followChangelog runs the commands that CHANGELOG.md gives for the scenario's form, "before" or "after" the commit.
func followChangelog(s *scenario, when string) {
	changelog, err := os.ReadFile(filepath.Join("..", "..", "..", "CHANGELOG.md"))
	s.Must(err)
	blocks := regexp.MustCompile("(?s)```sh\n *# ([a-z -]+), "+when+" the commit\n(.*?)```").FindAllStringSubmatch(string(changelog), -1)
	if blocks == nil {
		s.Fatalf("the changelog has no commands for %s the commit", when)
	}
	kubectl := filepath.Dir(tool.Path(s.T, "kubernetes-"+apiserver.Newest, "kubectl"))
	for _, block := range blocks {
		if slices.Contains(strings.Fields(block[1]), s.form) {
			cmd := tool.Command(s.T, "sh", "-ec", strings.ReplaceAll(block[2], "platform", s.name))
			cmd.Dir = s.Path(".")
			cmd.Env = append(cmd.Env, "KUBECONFIG="+s.Kubeconfig, "PATH="+kubectl+string(os.PathListSeparator)+os.Getenv("PATH"))
			s.Log(tool.Output(s.T, cmd))
		}
	}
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

	s.Must(os.WriteFile(s.Path("old.yaml"), []byte(oldFile), 0o600))
	followChangelog(s, "before")
	s.commit(s.file(old, "--no-hooks"))
	await(s.T, "the new file is synced", func() error {
		if !s.engine.hasSynced(s.syncObjects(0)[0], s.head) {
			return errors.New("the parent has not synced it")
		}
		return nil
	})
	followChangelog(s, "after")
	s.awaitRelease(old)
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
	if runs := s.kubelet.Pods(s.running("seed", "")); len(runs) != 1 {
		s.Errorf("the install hook ran %d times", len(runs))
	}
}

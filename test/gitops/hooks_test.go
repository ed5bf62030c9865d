package gitops

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/cluster"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/shop"
)

func hookJob(name, annotations string) string {
	return "---\napiVersion: batch/v1\nkind: Job\nmetadata: {name: " + name + ", annotations: {" + annotations + "}}\n" +
		"spec: {ttlSecondsAfterFinished: 0, template: {spec: {restartPolicy: Never, containers: [{name: c, image: r.example.com/c:1}]}}}\n"
}

func withHooks(t *testing.T, hooks string) *built.Release {
	t.Helper()
	dir := built.Tree(t, map[string]string{
		"release.yaml":           built.Header + "base: none\ncomponents: [{chart: app}]\n",
		"app/Chart.yaml":         "apiVersion: v2\nname: app\nversion: 1.0.0\n",
		"app/templates/app.yaml": shop.Deployment("web", "") + shop.ConfigMap("settings", "of: the release") + hooks,
	})
	r, err := built.Input(t, builder.Input{File: filepath.Join(dir, "release.yaml")})
	check(t, err)
	return r
}

func TestArgoCDRunsEachHookOnceAndInOrder(t *testing.T) {
	r := withHooks(t, hookJob("seed", "helm.sh/hook: post-install")+
		hookJob("migrate", `helm.sh/hook: pre-upgrade, helm.sh/hook-weight: "1"`)+
		hookJob("z-check", `helm.sh/hook: "pre-install,pre-upgrade,post-upgrade"`)+
		"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, annotations: {helm.sh/hook: pre-install}}}\n")
	digest := r.Digest.Hex[:12]
	migrate := "Job/migrate-pre-" + digest
	got := waves(t, r, cluster.GitOpsOptions{})
	wantOrder(t, got, "Job/z-check-pre-"+digest, migrate, "Deployment/web", "Job/seed-post", "Job/z-check-post-"+digest)
	wantOrder(t, got, "ConfigMap/settings", migrate)

	for _, c := range []struct {
		options                 cluster.GitOpsOptions
		skipsMigrate, skipsSeed bool
	}{
		{cluster.GitOpsOptions{}, false, false},
		{cluster.GitOpsOptions{FirstSync: true}, true, false},
		{cluster.GitOpsOptions{NoHooks: true}, true, true},
	} {
		objects := syncedByArgoCD(t, r, c.options)
		skips := func(name string) bool {
			completions, found, _ := unstructured.NestedInt64(objects[name].Object, "spec", "completions")
			return found && completions == 0
		}
		if skips(migrate) != c.skipsMigrate || skips("Job/seed-post") != c.skipsSeed {
			t.Errorf("want %+v", c)
		}
		if text := asJSON(t, objects); strings.Contains(text, "helm.sh/hook") || strings.Contains(text, "ttlSecondsAfterFinished") {
			t.Errorf("Argo CD would run a hook again: %s", text)
		}
	}
}

func TestFluxRefusesTwoHooksOfOneName(t *testing.T) {
	r := withHooks(t, hookJob("job", "helm.sh/hook: pre-install")+hookJob("job", "helm.sh/hook: post-upgrade"))
	_, err := cluster.GitOps(r.Bundle, cluster.GitOpsOptions{For: cluster.Flux, Repository: "oci://r.example.com/x"})
	if hints := problem.Hints(err); !errors.Is(err, problem.ErrBadInput) || len(hints) != 1 || hints[0].Value != "flux-helm" {
		t.Errorf("got %v with the hints %v", err, hints)
	}
}

func TestTheChartIsCheckedOnlyIfFluxPullsIt(t *testing.T) {
	unsigned := errors.New("not signed")
	plain, hooked := withHooks(t, ""), withHooks(t, hookJob("job", "helm.sh/hook: pre-install"))
	for _, c := range []struct {
		release    *built.Release
		controller cluster.Controller
		pulls      bool
	}{{plain, cluster.Flux, false}, {plain, cluster.FluxHelm, true}, {hooked, cluster.Flux, true}, {hooked, cluster.ArgoCD, false}} {
		options := cluster.GitOpsOptions{
			For:        c.controller,
			Repository: "oci://r.example.com/x",
			CheckChart: func() error { return unsigned },
		}
		if _, err := cluster.GitOps(c.release.Bundle, options); errors.Is(err, unsigned) != c.pulls {
			t.Errorf("%s, with hooks: %t: %v", c.controller, c.release == hooked, err)
		}
	}
}

//go:build e2e

package cluster

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/waybill-dev/waybill/cluster"
	"github.com/waybill-dev/waybill/test/errkind"
	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/shop"
)

func testOrder(t *testing.T, s *server) {
	r := shop.Build(t, "order", nil)
	run := s.begin(t.Context(), r, cluster.ApplyOptions{})
	run.says(t, "waiting for Deployment/order/operator")
	if s.deployment(t, "order", "web") != nil || s.configMap(t, "order", "waybill-facts") == nil {
		t.Fatal("the facts must be there, and web must not, while the operator is not ready")
	}
	s.makeReady(t, "order", "operator")
	run.says(t, "created Cart/order/first", "waiting for Deployment/order/web")
	s.makeReady(t, "order", "web")
	check(t, run.wait())

	again := s.begin(t.Context(), r, cluster.ApplyOptions{})
	check(t, again.wait())
	if again.said("created") || again.said("configured") || !again.said("unchanged Deployment/order/web") {
		t.Errorf("applying twice changed something: %q", again.lines)
	}
}

func testTimeout(t *testing.T, s *server) {
	r := shop.Build(t, "slow", nil)
	s.apply(t, r, cluster.ApplyOptions{})
	const want = "s\n  Deployment/slow/operator is not ready"
	var err error
	// On a slow machine, a short time may end before the wait begins.
	for timeout := 2 * time.Second; timeout < time.Minute && (err == nil || !strings.Contains(err.Error(), want)); timeout *= 2 {
		err = s.begin(t.Context(), r, cluster.ApplyOptions{Timeout: timeout}).wait()
	}
	wantError(t, err, "gave up after")
	wantError(t, err, want)
	if errkind.Of(err) != errkind.Failed {
		t.Errorf("the error is of the kind %s", errkind.Of(err))
	}
}

func testNoDeadlock(t *testing.T, s *server) {
	files := shop.StarvingOverlay()
	files["release.yaml"] = strings.Replace(files["release.yaml"], "{path: ./web}",
		"{path: ./web}, {name: zone, manifests: ./zone, namespace: $NAME}", 1)
	files["zone/gpu.yaml"] = strings.Replace(shop.Deployment("gpu", "nodeSelector: {gpu: present}"), "Deployment", "DaemonSet", 1)
	run := s.begin(t.Context(), shop.Build(t, "vain", files), cluster.ApplyOptions{})
	// The overlay's ConfigMap arrives although the pod that mounts it is not ready, and the DaemonSet never will be.
	run.says(t, "no node can run DaemonSet/vain/gpu", "created ConfigMap/vain/site", "waiting for Deployment/vain/operator")
	s.makeReady(t, "vain", "operator")
	s.makeReady(t, "vain", "web")
	check(t, run.wait())

	// A component that is not ready holds up only those that need it.
	apart := strings.NewReplacer("overlays: [./site]", "", "namespace: $NAME", "namespace: default").Replace(files["release.yaml"])
	files = map[string]string{"release.yaml": apart, "zone/cni.yaml": shop.Deployment("cni", "")}
	run = s.begin(t.Context(), shop.Build(t, "apart", files), cluster.ApplyOptions{})
	run.says(t, "waiting for Deployment/apart/operator", "created Deployment/default/cni")
	s.makeReady(t, "default", "cni")
	s.makeReady(t, "apart", "operator")
	run.says(t, "created Deployment/apart/web")
	s.makeReady(t, "apart", "web")
	check(t, run.wait())
}

func testJobs(t *testing.T, s *server) {
	hook := func(argument string) *built.Release {
		return plain(t, "jobs", `apiVersion: batch/v1
kind: Job
metadata: {name: migrate, annotations: {kustomize.toolkit.fluxcd.io/force: enabled}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "images.example.com/migrate:1", args: [`+argument+`]}]}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: ignored, annotations: {kustomize.toolkit.fluxcd.io/ssa: Ignore}}
`)
	}
	s.apply(t, hook("one"), cluster.ApplyOptions{})
	run := s.begin(t.Context(), hook("two"), cluster.ApplyOptions{})
	run.says(t, "skipped ConfigMap/default/ignored", "created Job/default/migrate", "waiting for Job/default/migrate")
	// Its time to live deletes it as soon as it has ended.
	end := func(succeeded bool) {
		job := s.get(t, "batch/v1", "Job", "default", "migrate")
		check(t, s.finishJob(t.Context(), job, succeeded))
		check(t, s.objects.Delete(t.Context(), job, client.PropagationPolicy("Background")))
	}
	end(false)
	wantError(t, run.wait(), "Job/default/migrate: it has failed")
	run = s.begin(t.Context(), hook("two"), cluster.ApplyOptions{})
	run.says(t, "created Job/default/migrate")
	end(true)
	check(t, run.wait())
}

func testFacts(t *testing.T, s *server) {
	r, none := shop.Build(t, "facts", nil), cluster.ApplyOptions{Site: cluster.Site{Facts: map[string]string{}}}
	err := s.begin(t.Context(), r, none).wait()
	wantError(t, err, "use Facts region=VALUE")
	if errkind.Of(err) != errkind.BadInput || s.get(t, "v1", "Namespace", "", "facts") != nil ||
		s.configMap(t, "kube-system", "waybill-inventory-facts") != nil ||
		s.get(t, "coordination.k8s.io/v1", "Lease", "kube-system", "waybill-apply-facts") != nil {
		t.Fatal("a missing fact must be bad input, before any change")
	}
	s.apply(t, r, cluster.ApplyOptions{Site: cluster.Site{Facts: map[string]string{"region": "north", "zone": "a"}}}).says(t,
		"declares the cluster fact zone")
	s.apply(t, r, none)
	s.apply(t, r, cluster.ApplyOptions{Site: cluster.Site{Facts: map[string]string{"region": "south"}}})
	got, _, _ := unstructured.NestedStringMap(s.configMap(t, "facts", "waybill-facts").Object, "data")
	if diff := cmp.Diff(map[string]string{"region": "south", "zone": "a"}, got); diff != "" {
		t.Error(diff)
	}
}

func testMissingSecret(t *testing.T, s *server) {
	r := shop.Build(t, "secret", map[string]string{
		"operator/component.yaml": shop.Files()["operator/component.yaml"] +
			"secrets: [{name: login, keys: [user, password], description: The till's.}]\n",
	})
	run := s.begin(t.Context(), r, cluster.ApplyOptions{})
	run.says(t, "warning: operator needs the Secret secret/login, which is missing", "created Deployment/secret/web")
	check(t, run.wait())

	secret := &corev1.Secret{StringData: map[string]string{"user": "till"}}
	secret.Namespace, secret.Name = "secret", "login"
	check(t, s.objects.Create(t.Context(), secret))
	s.apply(t, r, cluster.ApplyOptions{}).says(t, "the Secret secret/login to hold password")
}

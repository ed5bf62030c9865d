package diff_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/bundle/diff"
	"github.com/waybill-dev/waybill/node"
	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/test/internal/built"
)

func compare(t *testing.T, from, to *built.Release) *diff.Report {
	t.Helper()
	report, err := diff.Compare(from.Bundle, to.Bundle)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// The agent's own plan is the judge of what a diff foretells.
func TestADiffForetellsWhatTheAgentDoes(t *testing.T) {
	choices := []string{
		"kube_tag=v1.33.4", "kubelet_options=--max-pods=50", "kubeproxy_options=--v=3", "https_proxy=http://p.example.com:3128", "network_driver=calico",
		"kube_proxy_enabled=false", "containerd_enabled=false", "audit_log_enabled=true", "auto_healing_enabled=true", "api_proxy_enabled=true",
	}
	random := rand.New(rand.NewPCG(5, 6))
	agent, err := node.New(node.Options{Root: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	var (
		previous *built.Release
		labels   []string
	)
	for range 12 {
		if choice := choices[random.IntN(len(choices))]; slices.Contains(labels, choice) {
			labels = slices.DeleteFunc(labels, func(l string) bool { return l == choice })
		} else {
			labels = append(labels, choice)
		}
		r, dir := built.Labels(t, labels...), t.TempDir()
		if err := registry.WriteFolder(t.Context(), dir, r.Artifact, r.ChartArtifact); err != nil {
			t.Fatal(err)
		}
		facts := map[string]node.Fact{"node_name": {Value: "n"}, "node_ip": {Value: "192.0.2.1"}, "api_server": {Value: "https://192.0.2.1:6443"}}
		did, err := agent.Apply(t.Context(), node.ApplyOptions{Bundle: dir, NoVerify: true, Force: true, Group: "control-plane", Facts: facts})
		if err != nil {
			t.Fatal(err)
		}
		if previous != nil {
			report, foretold := compare(t, previous, r), diff.NodeGroup{}
			if i := slices.IndexFunc(report.NodeGroups, func(g diff.NodeGroup) bool { return g.Name == "control-plane" }); i >= 0 {
				foretold = report.NodeGroups[i]
			}
			want := []any{did.Stops, did.Restarts, did.Drain, len(did.Irreversible)}
			if d := cmp.Diff(want, []any{foretold.Stops, foretold.Restarts, foretold.Drain, len(report.Irreversible)}, cmpopts.EquateEmpty()); d != "" {
				t.Errorf("going to %q (-agent +diff):\n%s", labels, d)
			}
		}
		previous = r
	}
}

func manifests(t *testing.T, component, text string) *built.Release {
	t.Helper()
	dir := built.Tree(t, map[string]string{"r.yaml": built.Header + "base: none\ncomponents: [{name: " + component + ", manifests: m.yaml}]\n", "m.yaml": text})
	r, err := built.Input(t, builder.Input{File: filepath.Join(dir, "r.yaml")})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestObjectsAndTheirImmutableFields(t *testing.T) {
	const text = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: d}, spec: {selector: {matchLabels: {v: %[1]s}}}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: mutable, labels: {v: %[1]s}}, spec: {selector: {matchLabels: {v: a}}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: b}, roleRef: {kind: ClusterRole, name: %[1]s}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: frozen}, immutable: true, data: {v: %[1]s}}
---
{apiVersion: example.com/v1, kind: Deployment, metadata: {name: custom}, spec: {selector: %[1]s}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %[1]s}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: same}}
`
	report := compare(t, manifests(t, "before", fmt.Sprintf(text, "one")), manifests(t, "after", fmt.Sprintf(text, "two")))
	var changes []string
	for _, c := range slices.Concat(report.Components, report.Objects) {
		changes = append(changes, string(c.Action)+" "+c.Name)
	}
	want := []any{
		[]string{
			"added after", "removed before", "changed ClusterRoleBinding/b", "changed ConfigMap/default/frozen", "changed DaemonSet/default/mutable",
			"changed Deployment/default/custom", "changed Deployment/default/d", "removed PersistentVolumeClaim/default/one", "added PersistentVolumeClaim/default/two",
		},
		[]diff.Conflict{
			{Object: "ClusterRoleBinding/b", Field: "roleRef"}, {Object: "ConfigMap/default/frozen", Field: "data"}, {Object: "Deployment/default/d", Field: "spec.selector"},
		},
		[]string{"PersistentVolumeClaim/default/one leaves the release: waybill apply keeps it, but Flux, Argo CD or Helm may delete it with its data"},
	}
	if d := cmp.Diff(want, []any{changes, report.Conflicts, report.Irreversible}); d != "" {
		t.Errorf("(-want +got):\n%s", d)
	}
}

func TestNewSecretsAndFactsAreListed(t *testing.T) {
	report := compare(t, built.Labels(t), built.Labels(t, "cloud_provider_enabled=true"))
	if !slices.ContainsFunc(report.Expectations, func(c diff.Change) bool {
		return c.Action == diff.Added && strings.HasPrefix(c.Name, "Secret kube-system/")
	}) {
		t.Errorf("no new Secret in %v", report.Expectations)
	}
}

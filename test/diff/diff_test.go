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

// A diff must predict the same stops and restarts that the agent performs.
func TestADiffPredictsWhatTheAgentDoes(t *testing.T) {
	choices := []string{
		"kube_tag=v1.33.4", "kubelet_options=--max-pods=50", "kubeproxy_options=--v=3", "https_proxy=http://p.example.com:3128",
		"network_driver=calico", "kube_proxy_enabled=false", "containerd_enabled=false", "audit_log_enabled=true",
		"auto_healing_enabled=true", "api_proxy_enabled=true",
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
		facts := map[string]node.Fact{
			"node_name": {Value: "n"}, "node_ip": {Value: "192.0.2.1"}, "api_server": {Value: "https://192.0.2.1:6443"},
		}
		did, err := agent.Apply(t.Context(), node.ApplyOptions{
			Bundle: dir, NoVerify: true, Group: "control-plane", Facts: facts, ChangeOptions: node.ChangeOptions{Force: true},
		})
		if err != nil {
			t.Fatal(err)
		}
		if previous != nil {
			report, predicted := compare(t, previous, r), diff.NodeGroup{}
			if i := slices.IndexFunc(report.NodeGroups, func(g diff.NodeGroup) bool { return g.Name == "control-plane" }); i >= 0 {
				predicted = report.NodeGroups[i]
			}
			// The agent does not know about settings that are fixed for the whole cluster.
			report.Irreversible = slices.DeleteFunc(report.Irreversible,
				func(s string) bool { return strings.HasPrefix(s, "network_driver ") })
			want := []any{did.Stops, did.Restarts, did.Drain, len(did.Irreversible)}
			got := []any{predicted.Stops, predicted.Restarts, predicted.Drain, len(report.Irreversible)}
			if d := cmp.Diff(want, got, cmpopts.EquateEmpty()); d != "" {
				t.Errorf("going to %q (-agent +diff):\n%s", labels, d)
			}
		}
		previous = r
	}
}

func manifests(t *testing.T, component, text string) *built.Release {
	t.Helper()
	dir := built.Tree(t, map[string]string{
		"r.yaml": built.Header + "base: none\ncomponents: [{name: " + component + ", manifests: m.yaml}]\n", "m.yaml": text,
	})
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
		changes = append(changes, c.Action+" "+c.Name)
	}
	want := []any{
		[]string{
			"added after", "removed before", "changed ClusterRoleBinding/b", "changed ConfigMap/default/frozen",
			"changed DaemonSet/default/mutable",
			"changed Deployment/default/custom", "changed Deployment/default/d", "removed PersistentVolumeClaim/default/one",
			"added PersistentVolumeClaim/default/two",
		},
		[]diff.Conflict{
			{Object: "ClusterRoleBinding/b", Field: "roleRef"},
			{Object: "ConfigMap/default/frozen", Field: "data"},
			{Object: "Deployment/default/d", Field: "spec.selector"},
		},
		[]string{
			"PersistentVolumeClaim/default/one leaves the release: Waybill keeps it, but Flux, Argo CD or Helm may delete it with its data",
		},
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

func TestChangesThatALiveClusterCannotFollow(t *testing.T) {
	before := built.Labels(t)
	for label, want := range map[string]string{
		"network_driver=calico":                 "network_driver goes from flannel to calico, but ",
		"pod_network_cidr=10.244.0.0/16":        "pod_network_cidr goes from 10.100.0.0/16 to 10.244.0.0/16, but ",
		"flannel_network_cidr=10.244.0.0/16":    "pod_network_cidr goes from 10.100.0.0/16 to 10.244.0.0/16, but ",
		"service_cluster_ip_range=10.96.0.0/16": "service_cluster_ip_range goes from 10.254.0.0/16 to 10.96.0.0/16, but ",

		"kubelet_options=--register-with-taints=a=b:NoSchedule": "--register-with-taints goes from nothing " +
			"to a=b:NoSchedule on worker, but ",
		"kubelet_options=--register_with_taints a:NoExecute --v=2": "--register-with-taints goes from nothing " +
			"to a:NoExecute on worker, but ",
		"kubelet_options=--node-labels=tier=web --max-pods=50": "",
	} {
		got := strings.Join(compare(t, before, built.Labels(t, label)).Irreversible, "\n")
		if !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q, want %q", label, got, want)
		}
	}
}

func TestAFixedSettingNeedsOnlyOneSideToDeclareIt(t *testing.T) {
	earlier, later := built.Labels(t), built.Labels(t, "network_driver=calico")
	earlier.Fixed = nil
	for _, report := range []*diff.Report{compare(t, earlier, later), compare(t, later, earlier)} {
		if len(report.Irreversible) != 1 {
			t.Errorf("got %q, want the network driver", report.Irreversible)
		}
	}
}

func TestNodeLabelsThatNothingRemovesAreReported(t *testing.T) {
	dir := built.Tree(t, map[string]string{
		"r.yaml": built.Header + "overlays: [./without]\n",
		"without/kustomization.yaml": `apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: HostFile, name: /etc/systemd/system/node-labels.service}
    patch: "{$patch: delete, apiVersion: waybill.dev/v1, kind: HostFile, metadata: {name: any}}"
`,
	})
	set := []string{"kube_tag=" + built.KubeTag, "kubelet_options=--node-labels=tier=web"}
	without, err := built.Input(t, builder.Input{File: filepath.Join(dir, "r.yaml"), Set: set})
	if err != nil {
		t.Fatal(err)
	}
	if got := strings.Join(compare(t, without, built.Labels(t)).Irreversible, "\n"); !strings.Contains(got, "tier=web to ") {
		t.Errorf("got %q, want the dropped label", got)
	}
}

func TestABadFixedSettingIsRefused(t *testing.T) {
	for entry, want := range map[string]string{
		"{name: size}":                                  "needs `name` and `reason`",
		"{name: size, reason: r}":                       "declares no label size",
		"{name: size, reason: r, file: /etc/a}":         "and a `pattern`",
		"{name: size, reason: r, file: /a, pattern: (}": "missing closing )",
	} {
		dir := built.Tree(t, map[string]string{
			"r.yaml":             built.Header + "base: none\ncomponents: [{path: app}]\n",
			"app/Chart.yaml":     "{apiVersion: v2, name: app, version: 1.0.0}",
			"app/component.yaml": "apiVersion: waybill.dev/v1\nkind: Component\nfixed: [" + entry + "]\n",
		})
		if _, err := built.Input(t, builder.Input{File: filepath.Join(dir, "r.yaml")}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", entry, err, want)
		}
	}
}

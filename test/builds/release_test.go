package builds_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/hostfiles"
)

const head = "apiVersion: waybill.dev/v1\nkind: Release\n"

func TestLaterLayersWinAndKeepTheirOrigin(t *testing.T) {
	in := input(t, files{
		"base/a.yaml": head +
			"labels:\n  kube_tag: v1.30.1\n  dns_cluster_domain: a.local\n  use_podman: false\n  cgroup_driver: cgroupfs\n",
		"base/b.yaml": head + "extends: a.yaml\nlabels:\n  dns_cluster_domain: b.local\n",
		"release.yaml": built.Header + "extends: [base/b.yaml]\nlabels:\n  use_podman: null\n  kube_tag: v1.31.1\n" +
			"  auto_healing_enabled: Off\n  flannel_backend: host-gw\n",
	}, "kube_tag=v1.33.1", "kubelet_options=--feature-gates=A=true,B=true")
	in.Labels = []string{"kube_tag=v1.32.1,flannel_backend=vxlan"}
	labels, problems := builder.New(builder.Options{}).Labels(in)
	if problems.Failed() {
		t.Fatal(problems)
	}
	got := map[string]string{}
	for _, l := range labels {
		got[l.Name] = l.Value + " " + filepath.Base(l.Origin)
	}
	for name, want := range map[string]string{
		"cgroup_driver":        "cgroupfs a.yaml:7",
		"dns_cluster_domain":   "b.local b.yaml:5",
		"use_podman":           "true default",
		"auto_healing_enabled": "false release.yaml:9",
		"flannel_backend":      "vxlan Labels",
		"kube_tag":             "v1.33.1 Set",
		"kubelet_options":      "--feature-gates=A=true,B=true Set",
	} {
		equal(t, name, got[name], want)
	}
}

func TestExtendsMergesGroupsAndComponentsByName(t *testing.T) {
	r := build(t, files{
		"base/base.yaml": built.Header + "labels: {kube_tag: v1.34.3}\nimages: [busybox:1]\n" +
			"nodeGroups:\n  gpu: {labels: {kubelet_options: --max-pods=60}}\n  old: {role: worker}\n" +
			"components: [{name: one, manifests: one.yaml}, {name: two, manifests: one.yaml}]\n",
		"base/one.yaml": configMap("one", "a: b"),
		"two.yaml":      configMap("two", "a: b"),
		"release.yaml": head + "extends: [base/base.yaml]\nversion: 2.0.0\nimages: [busybox:2]\nlabels:\n  # nothing\n" +
			"nodeGroups:\n  gpu: {labels: {use_podman: no}}\n  old: null\ncomponents: [{name: two, manifests: two.yaml}]\n",
	})
	equal(t, "identity", r.Name+" "+r.Version, "platform 2.0.0")
	equal(t, "objects", objectNames(t, r, "one", "two"), []string{"ConfigMap/default/one", "ConfigMap/default/two"})
	gpu, _ := r.NodeGroup("gpu")
	equal(t, "gpu's labels", gpu.Labels, map[string]string{"kubelet_options": "--max-pods=60", "use_podman": "false"})
	equal(t, "groups", len(r.NodeGroups), 3)
	wantMatch(t, hostfiles.Fill(t, r, "gpu", nil).Text("/etc/systemd/system/kubelet.service"), "--max-pods=60")
	if strings.Contains(hostfiles.Fill(t, r, "worker", nil).Text("/etc/systemd/system/kubelet.service"), "--max-pods") {
		t.Error("a group's label reached another group")
	}
	wantProblems(t, r.Problems, `busybox:1 is not carried`)
}

func TestEveryProblemIsListedAtOnce(t *testing.T) {
	refused(t, files{
		"loop.yaml": head + "extends: [release.yaml]\n",
		"release.yaml": head + `name: Platform
version: v1.4
extends: [loop.yaml, gone.yaml]
lables: {}
platforms: linux/amd64
labels:
  flannel_network_cidr: 10.100.0.0/33
  coredns_tag: not a tag
  use_podman: maybe
  dns_cluster_domain: {a: b}
  use_podman: true
nodeGroups:
  gpu:
    role: master
    labels:
      network_driver: calico
overlays: [nope]
`,
	},
		`release.yaml:1: error: kube_tag: it is not set`,
		`release.yaml:3: .*"Platform" cannot be the name`,
		`release.yaml:4: .*"v1.4" is not a version`,
		`loop.yaml:3: .*cycle: .*release.yaml -> .*loop.yaml -> .*release.yaml`,
		`release.yaml:5: .*gone.yaml, which does not exist`,
		`release.yaml:6: .*unknown field "lables".*did you mean "labels"`,
		`release.yaml:7: .*platforms must be a list`,
		`release.yaml:9: error: flannel_network_cidr: .*not a CIDR`,
		`release.yaml:10: error: coredns_tag: .*not an image tag`,
		`release.yaml:11: error: use_podman: .*not a boolean`,
		`release.yaml:12: .*dns_cluster_domain must be a single value`,
		`release.yaml:13: .*set twice, here and on line 11`,
		`release.yaml:16: .*no role "master"`,
		`release.yaml:18: error: network_driver: .*whole cluster`,
		`release.yaml:19: .*no kustomization.yaml.*ready overlays`,
	)
}

func TestANewerReleaseFileIsRefused(t *testing.T) {
	refused(t, files{"release.yaml": "apiVersion: waybill.dev/v2\nkind: Release\nfuture: 1\n"},
		`release.yaml:1: .*newer format.*upgrade Waybill`)
	refused(t, app(files{"app/component.yaml": "apiVersion: waybill.dev/v2\nkind: Component\n"}), `component.yaml:1: .*newer format`)
}

func TestKubernetesOutsideTheKnownMinors(t *testing.T) {
	wantProblems(t, built.Labels(t, "kube_tag=v1.37.0").Problems, `warning: kube_tag: Kubernetes v1.37.0 is newer than 1.36`)
	_, err := built.Try(t, "", "kube_tag=v1.27.9")
	wantErrors(t, err, `too old.*\[Import.KubeTag .*release.yaml\]`)
}

func TestStrictMakesWarningsErrors(t *testing.T) {
	in := input(t, files{"release.yaml": bare}, "container_infra_prefx=x")
	if _, err := built.Input(t, in); err != nil {
		t.Fatal(err)
	}
	in.Strict = true
	_, err := built.Input(t, in)
	wantErrors(t, err, `container_infra_prefx.*did you mean container_infra_prefix`)
}

func TestTwoInputsCannotBuildOneRelease(t *testing.T) {
	inputs := []builder.Input{input(t, files{"release.yaml": bare}), input(t, files{"release.yaml": bare})}
	_, err := builder.New(builder.Options{}).Build(t.Context(), inputs, builder.Resolve)
	wantErrors(t, err, `it builds platform-1.0.0, as .* does`)
}

func TestExtendsMergesAComponentFieldByField(t *testing.T) {
	r := build(t, files{
		"base/base.yaml":          bare + "components: [{name: c, chart: ./c, namespace: prod, values: {m: {a: base, b: base}}}]\n",
		"base/c/Chart.yaml":       appChart,
		"base/c/templates/c.yaml": configMap("c", "v: {{ .Release.Namespace }} {{ .Values.m.a }} {{ .Values.m.b }}"),
		"release.yaml":            head + "extends: base/base.yaml\ncomponents: [{name: c, values: {m: {b: child}}}]\n",
	})
	equal(t, "value", configValue(t, r, "c", "v"), "prod base child")
}

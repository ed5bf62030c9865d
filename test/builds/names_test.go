package builds_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/hostfiles"
)

// ownNamed returns a release on the built-in base, with a chart of its own under a name.
func ownNamed(name, labels, rest string) files {
	return app(files{
		"release.yaml": built.Header + "labels: {kube_tag: " + built.KubeTag + ", " + labels + "}\n" +
			"components:\n- {chart: app, name: " + name + "}\n" + rest,
		"app/templates/d.yaml": deployment("prometheus", "r.example.com/own:1"), "c.yaml": configMap("c", "a: b"),
	})
}

func componentNamed(r *built.Release, name string) bundle.Component {
	if i := slices.IndexFunc(r.Components, func(c bundle.Component) bool { return c.Name == name }); i >= 0 {
		return r.Components[i]
	}
	return bundle.Component{}
}

func TestAChartMayTakeTheNameOfABuiltinComponentThatIsOff(t *testing.T) {
	for _, c := range []struct{ name, labels, ownSwitch string }{
		{"monitoring", "", "own_monitoring_enabled"},
		{"monitoring", "monitoring_enabled: false", "own_monitoring_enabled"},
		{"coredns", "coredns_enabled: false", "own_coredns_enabled"},
		{"calico", "network_driver: none", "own_calico_enabled"},
		{"dashboard", "", "dashboard_enabled"},
		{"cloud-provider", "", "own_cloud_provider_enabled"}, // only its switch has a namesake
	} {
		t.Run(c.name+" "+c.labels, func(t *testing.T) {
			r := build(t, ownNamed(c.name, c.labels, "- {manifests: c.yaml, needs: ["+c.name+"]}\n"))
			equal(t, "source", componentNamed(r, c.name).Source, "local")
			equal(t, "objects", objectNames(t, r, c.name), []string{"Deployment/default/prometheus"})
			equal(t, "needs", componentNamed(r, "c").Needs, []string{c.name})
			equal(t, "problems", r.Problems.Error(), "")
			equal(t, "switched off", build(t, ownNamed(c.name, c.labels, ""), c.ownSwitch+"=false").Has(c.name), false)
		})
	}
}

func TestAChartMayTakeTheSwitchWithTheName(t *testing.T) {
	tree := ownNamed("monitoring, switch: monitoring_enabled", "monitoring_enabled: true", "")
	equal(t, "objects", objectNames(t, build(t, tree), "monitoring"), []string{"Deployment/default/prometheus"})
	equal(t, "switched off", build(t, tree, "monitoring_enabled=false").Has("monitoring"), false)
}

func TestTheNameOfABuiltinComponentThatIsOnIsRefused(t *testing.T) {
	refused(t, ownNamed("coredns", "", ""), `release.yaml:7: .*built-in component named coredns already.*coredns_enabled=false`)
	refused(t, ownNamed("monitoring", "prometheus_monitoring: true", ""), `built-in component named monitoring already`)
}

func TestTakingANameChangesNoLaterBuild(t *testing.T) {
	b := builder.New(builder.Options{Source: built.Source{}})
	plain := input(t, ownNamed("app", "monitoring_enabled: true", ""))
	result, err := b.Build(t.Context(), []builder.Input{input(t, ownNamed("monitoring", "", ""))}, builder.Resolve)
	write(t, result, err)
	result, err = b.Build(t.Context(), []builder.Input{plain}, builder.Resolve)
	write(t, result, err)
	fresh, _ := buildFrom(t, built.Source{}, plain)
	equal(t, "digest", result.Releases[0].Bundle.Digest(), fresh.Digest)
}

func TestBuiltinComponentsDoNotTakeANamesakeForTheirOwn(t *testing.T) {
	namesake, other := build(t, ownNamed("api-proxy", "", "")), build(t, ownNamed("app", "", ""))
	worker, _ := other.NodeGroup("worker")
	got, want := hostfiles.Fill(t, namesake, "worker", nil), hostfiles.Fill(t, other, "worker", nil)
	for _, f := range worker.Files {
		if f.FromImage == nil {
			equal(t, f.Path, got.Text(f.Path), want.Text(f.Path))
		}
	}
	equal(t, "facts", namesake.Facts, other.Facts)

	r := build(t, ownNamed("monitoring", "", "overlays: [small, hardened]\n"))
	equal(t, "objects", objectNames(t, r, "monitoring"), []string{"Deployment/default/prometheus"})
	equal(t, "patched", strings.Contains(string(r.File(bundle.ObjectsFileName("monitoring"))), "requests"), false)
}

func TestAChartNamedCiliumIsThePodNetwork(t *testing.T) {
	r := build(t, ownNamed("cilium", "network_driver: cilium, metrics_server_enabled: true", ""))
	equal(t, "flannel", r.Has("flannel"), false)
	// Hubble's relay, which is part of the chart, is not ready until it can resolve names.
	equal(t, "DNS waits for it", slices.Contains(componentNamed(r, "coredns").Needs, "cilium"), false)
	equal(t, "metrics wait for it", slices.Contains(componentNamed(r, "metrics-server").Needs, "cilium"), true)
	equal(t, "problems", r.Problems.Error(), "")
	labels, _ := builder.New(builder.Options{}).Labels(input(t, ownNamed("cilium", "network_driver: cilium", "")))
	equal(t, "status", labels[slices.IndexFunc(labels, func(l builder.Label) bool { return l.Name == "network_driver" })].Status, "used")

	wantProblems(t, build(t, ownNamed("cilium", "", "")).Problems,
		`warning: network_driver: .*both flannel and Cilium.*network_driver=cilium`)
	refused(t, ownNamed("app", "network_driver: cilium", ""), `Cilium is not built in.*named cilium`)
}

func TestOnNamesAComponent(t *testing.T) {
	asking := func(spec string) files { return app(files{"app/component.yaml": componentHead + spec}) }
	for _, spec := range []string{
		`hostFiles: [{path: /a, content: a, when: 'on("kublet")'}]`,
		`images: {a: 'r.example.com/a:${on("kublet")}'}`,
		`checks: [{when: '!on("kublet")', message: no, fix: none}]`,
		`labels: {a: {type: bool, description: A., when: 'on(("kublet"))'}}`,
	} {
		refused(t, asking(spec), `asks on\("kublet"\), which is not a component.*did you mean kubelet`)
	}
	refused(t, asking(`when: on("app")`), "the `when` of app calls on")
	r := build(t,
		asking("after: [optional]\n"+`figures: [{name: a, value: 'on("app") && !on("kubelet") && !on("optional")', description: A.}]`))
	equal(t, "value", r.Figures[0].Value, "true")
}

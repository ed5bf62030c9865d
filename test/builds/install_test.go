package builds_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/test/internal/built"
)

// These tests hold what `helm install` does and `helm template` does not show.

const gadgets = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
    - {name: v0, served: false, storage: false, schema: {openAPIV3Schema: {type: object}}}
`

func asksForGadgets() string {
	return configMap("asks",
		`v: {{ range list "example.com/v1" "example.com/v1/Gadget" "example.com/v0" }}{{ $.Capabilities.APIVersions.Has . }}-{{ end }}`)
}

func hookNamed(name, events, data string) string {
	return "---\n" + strings.Replace(configMap(name, data), "metadata: {", "metadata: {annotations: {helm.sh/hook: '"+events+"'}, ", 1)
}

func TestAChartSeesTheAPIsThatAreInstalledBeforeIt(t *testing.T) {
	r := build(t, app(files{"app/crds/g.yaml": gadgets, "app/templates/c.yaml": asksForGadgets()}))
	equal(t, "with its own crds/", configValue(t, r, "asks", "v"), "true-true-false-")

	for needs, want := range map[string]string{"[between]": "true-true-false-", "[]": "false-false-false-"} {
		r = build(t, app(files{
			"release.yaml": bare + "components: [{manifests: g.yaml}, {manifests: between.yaml, needs: [g]}, {path: app, needs: " +
				needs + "}]\n",
			"g.yaml": gadgets, "between.yaml": configMap("between", "a: b"), "app/templates/c.yaml": asksForGadgets(),
		}))
		equal(t, "with the needs "+needs, configValue(t, r, "asks", "v"), want)
	}
}

func TestACRDInTwoCRDFoldersIsInstalledOnce(t *testing.T) {
	r := build(t, app(files{
		"app/Chart.yaml": appChart +
			"dependencies: [{name: sub, version: 1.0.0, alias: left}, {name: sub, version: 1.0.0, alias: right}]\n",
		"app/charts/sub/Chart.yaml":       "apiVersion: v2\nname: sub\nversion: 1.0.0\n",
		"app/charts/sub/crds/g.yaml":      gadgets,
		"app/charts/sub/templates/c.yaml": configMap("'{{ .Chart.Name }}'", "v: {{ tpl `{{ keys (dict .Chart.Name 1) | first }}` . }}"),
	}))
	equal(t, "objects", objectNames(t, r), []string{
		"CustomResourceDefinition/gadgets.example.com", "ConfigMap/default/left", "ConfigMap/default/right",
	})
	equal(t, "right's value", configValue(t, r, "right", "v"), "right")

	tree := app(files{"release.yaml": bare + "components: [{path: app}, {path: app, name: second}]\n", "app/crds/g.yaml": gadgets})
	r = build(t, tree)
	equal(t, "objects of two components", len(r.Objects(t)), 1)
	equal(t, "the second's needs", r.Components[1].Needs, []string{"app"})
}

// Helm trims each document and ends it with a line break.
func TestABlockScalarAtADocumentsEndReadsAsInHelm(t *testing.T) {
	for block, want := range map[string]string{
		"|\n    x": "x\n", "|\n    x  \n": "x\n", "|+\n    x\n\n\n": "x\n", "|-\n    x \n": "x", "|+\n    x \n\n  other: z\n": "x \n\n",
	} {
		r := build(t, app(files{"app/templates/c.yaml": strings.TrimSuffix(configMap("c", "v: "+block), "\n")}))
		equal(t, fmt.Sprintf("the value of %q", block), configValue(t, r, "c", "v"), want)
	}
}

func TestAHookMayShareAName(t *testing.T) {
	r := build(t, app(files{
		"release.yaml":         withApp + "overlays: [./o]\n",
		"o/kustomization.yaml": overlayHead + "namePrefix: site-\n",
		"app/templates/c.yaml": hookNamed("c", "pre-install", "v: install") + hookNamed("c", "pre-upgrade", "v: upgrade") + "---\n" +
			configMap("c", "v: ordinary"),
	}))
	equal(t, "what a kustomization lists", objectNames(t, r), []string{"ConfigMap/default/site-c"})
	equal(t, "its value", configValue(t, r, "site-c", "v"), "ordinary")
	equal(t, "format", r.Format, 2)
	equal(t, "hooks", hooksOf(t, r), []string{"site-c pre-install map[v:install]", "site-c pre-upgrade map[v:upgrade]"})
}

func hooksOf(t *testing.T, r *built.Release) []string {
	t.Helper()
	var hooks []string
	for _, o := range append(r.Objects(t), built.Decode(t, r.File(bundle.HooksFileName("app")))...) {
		if events := o.GetAnnotations()["helm.sh/hook"]; events != "" {
			hooks = append(hooks, fmt.Sprint(o.GetName(), " ", events, " ", o.Object["data"]))
		}
	}
	return hooks
}

func TestUpgradeHooksAreRenderedAsAnUpgrade(t *testing.T) {
	r := build(t, app(files{
		"app/templates/c.yaml": hookNamed("alike", "pre-install,pre-upgrade", "v: a") +
			hookNamed("differs", "pre-install,pre-upgrade", "v: r{{ .Release.IsUpgrade }}") +
			"{{ if .Release.IsUpgrade }}\n" + hookNamed("late", "pre-install,post-upgrade", "v: a") + "{{ else }}\n" +
			hookNamed("never", "pre-upgrade", "v: a") + "{{ end }}\n" + hookNamed("unknown", "crd-install", "v: a"),
	}))
	equal(t, "hooks", hooksOf(t, r), []string{
		"alike pre-install,pre-upgrade map[v:a]", "differs pre-install map[v:rfalse]", "late post-upgrade map[v:a]",
		"differs pre-upgrade map[v:rtrue]",
	})
}

func TestAHookNeedsNoFixedName(t *testing.T) {
	r := build(t, app(files{
		"app/templates/c.yaml": strings.Replace(hookNamed("x", "pre-install", "v: a"), "name: x", "generateName: seed-", 1) +
			hookNamed("'r-{{ randAlpha 5 | lower }}'", "post-install", "v: a"),
	}))
	wantMatch(t, strings.Join(objectNames(t, r), " "), `^ConfigMap/default/r-[a-z]{5} ConfigMap/default/seed-hook$`)
}

func TestAValueThatRunsItselfIsRefused(t *testing.T) {
	const values, call = `loop: "{{ tpl .Values.loop . }}{{ tpl .Values.loop . }}"`, "{{ tpl .Values.loop . }}"
	for _, more := range []files{
		{"app/templates/c.yaml": configMap("c", "v: "+call)},
		{"app/templates/c.yaml": `{{ define "again" }}{{ tpl "{{ include \"again\" . }}" . }}{{ end }}{{ include "again" . }}`},
		{"app/component.yaml": componentHead + "hostFiles: [{path: /v, template: host/v}]\n", "app/host/v": call},
	} {
		more["app/values.yaml"] = values
		refused(t, app(more), "`tpl` calls itself more than 64 deep")
	}
}

package builds_test

import (
	"fmt"
	"strings"
	"testing"
)

// nestedAliases returns a map of nine lists, each of which holds the one before it nine times.
func nestedAliases() string {
	text := "{l0: &l0 [x, x, x]"
	for level := 1; level <= 9; level++ {
		text += fmt.Sprintf(", l%d: &l%[1]d [%s]", level, strings.Repeat(fmt.Sprintf("*l%d, ", level-1), 9))
	}
	return text + "}"
}

func TestRunawayAliasesAreBadInputWhereverTheyStand(t *testing.T) {
	for form, value := range map[string]string{
		"nested": nestedAliases(), "itself": "&a {b: [*a, *a]}", "merged into itself": "&a {<<: *a}",
		"long text": "{t: &t " + strings.Repeat("x", 1<<20) + ", l: [" + strings.Repeat("*t, ", 1000) + "]}",
	} {
		object := "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, more: " + value + "}"
		values, operations := "more: "+value, "[{op: add, path: /more, value: "+value+"}]"
		kustomization := func(text string) files {
			return files{"release.yaml": withKustomization, "k/kustomization.yaml": text, "k/object.yaml": object, "k/values.yaml": values}
		}
		for place, tree := range map[string]files{
			"a resource":        kustomization("resources: [object.yaml]"),
			"a kustomization":   kustomization(values),
			"a patch's file":    kustomization("patches: [{path: object.yaml}]"),
			"a strategic patch": kustomization("patchesStrategicMerge: ['" + object + "']"),
			"a JSON patch":      kustomization("patches: [{target: {name: a}, patch: '" + operations + "'}]"),
			"a plugin":          kustomization("transformers: ['" + object + "']"),
			"a plugin's patch": kustomization(`transformers: ["{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, ` +
				`patch: '` + object + `'}"]`),
			"replacements":          kustomization("replacements: [{path: values.yaml}]"),
			"an overlay's resource": withOverlay("resources: [object.yaml]", files{"site/object.yaml": object}),
			"an overlay's patch":    withOverlay("patches: [{patch: '"+object+"'}]", nil),
			"manifests":             {"release.yaml": bare + "components: [{manifests: object.yaml}]", "object.yaml": object},
			"a values file": app(files{
				"release.yaml": bare + "components: [{chart: app, valuesFiles: [v.yaml]}]", "v.yaml": "a: b\n---\n" + values,
			}),
			"a chart's values":  app(files{"app/values.yaml": "a: b\n---\n" + values}),
			"Chart.yaml":        app(files{"app/Chart.yaml": appChart + values}),
			"a packed subchart": app(files{"app/charts/sub.tgz": packed(t, files{"Chart.yaml": appChart, "values.yaml": values})}),
			"rendered output":   app(files{"app/templates/c.yaml": object}),
			"a chart's CRD":     app(files{"app/crds/c.yaml": object}),
		} {
			t.Run(form+" in "+place, func(t *testing.T) { refused(t, tree, `aliases expand past the limit|nests deeper than the limit`) })
		}
	}
}

func TestAKustomizationsFilesShareTheLimitOnAliases(t *testing.T) {
	wide := "{a: &a [" + strings.Repeat("x, ", 250) + "], b: [" + strings.Repeat("*a, ", 250) + "]}"
	tree := files{"release.yaml": withKustomization, "k/kustomization.yaml": "resources: [a.yaml, b.yaml]"}
	for _, name := range []string{"a", "b"} {
		tree["k/"+name+".yaml"] = "{apiVersion: example.com/v1, kind: Thing, metadata: {name: " + name + "}, spec: " + wide + "}"
	}
	refused(t, tree, `b.yaml: error: with those of the kustomization's other files`)
}

func TestALargeFileMayUseManyAliases(t *testing.T) {
	item := "- {a: &a [1, 2, 3, 4, 5, 6, 7, 8, 9], b: *a}\n"
	equal(t, "size", len(valuesSeen(t, "", "items:\n"+strings.Repeat(item, 11_000))) > 11_000*40, true)
}

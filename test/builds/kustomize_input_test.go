package builds_test

import (
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/waybill-dev/waybill/test/internal/built"
)

const withKustomization = bare + "components: [{kustomize: k}]\n"

// byName keys objects by kind, namespace and name, with the default namespace left out.
func byName(objects []*unstructured.Unstructured) map[string]any {
	keyed := map[string]any{}
	for _, o := range objects {
		if o.GetNamespace() == "default" {
			o.SetNamespace("")
		}
		keyed[o.GetKind()+"/"+o.GetNamespace()+"/"+o.GetName()] = o.Object
	}
	return keyed
}

// stockKustomize builds a folder on disk with kustomize's own engine.
func stockKustomize(t *testing.T, dir string) map[string]any {
	t.Helper()
	resources, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), dir)
	if err != nil {
		t.Fatal(err)
	}
	text, err := resources.AsYaml()
	if err != nil {
		t.Fatal(err)
	}
	return byName(built.Decode(t, text))
}

func TestAKustomizationGivesWhatKustomizeGives(t *testing.T) {
	const patch = "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {patched: 'yes'}}"
	c := configMap("c", "a: b")
	data := under("k", awkwardData())
	data["k/marked.txt"], data["k/vars.env"] = "\ufefftext", "\ufeffA=b\r\nC=d\r\n"
	data["k/kustomization.yaml"] = "configMapGenerator:\n- {name: g, envs: [vars.env], files: [other=marked.txt, " +
		strings.Join(slices.Sorted(maps.Keys(awkwardData())), ", ") + "]}\n"
	for name, tree := range map[string]files{
		"data files": data,
		"names with a colon or an at sign": {
			"k/kustomization.yaml": "resources: ['system:reader.yaml', me@example.com.yaml, 'a:b']\n" +
				"configMapGenerator: [{name: g, files: [u=getty@.service]}]",
			"k/system:reader.yaml": c, "k/me@example.com.yaml": configMap("d", "a: b"), "k/getty@.service": "[Unit]",
			"k/a:b/kustomization.yaml": "resources: [a=b.yaml]", "k/a:b/a=b.yaml": configMap("e", "a: b"),
		},
		"a base and a component outside": {
			"k/kustomization.yaml":      "resources: [../base.v1]\ncomponents: [../part]\nnamespace: prod\n",
			"base.v1/kustomization.yml": "resources: [c.yaml]", "base.v1/c.yaml": c,
			"part/Kustomization": overlayHead + "patches: [{patch: \"" + patch + "\"}]",
		},
		"plugins in a folder": {
			"k/kustomization.yaml": "resources: [c.yaml]\ntransformers: [plugins]\n", "k/c.yaml": c, "k/patch.yaml": patch,
			"k/plugins/kustomization.yaml": "resources: [p.yaml]",
			"k/plugins/p.yaml":             "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: patch.yaml}",
		},
		"two documents and any letter case": {
			"k/kustomization.yaml": "Resources: [c.yaml]\nNamePrefix: p-\n---\nnameSuffix: -s\n", "k/c.yaml": c,
		},
		"anchors": {"k/kustomization.yaml": "resources: [c.yaml]", "k/c.yaml": configMap("c", "a: &a b\n  c: *a\n  <<: {d: e}")},
		"a patch that matches nothing": {
			"k/kustomization.yaml": "resources: [c.yaml]\npatches: [{target: {kind: Job}, path: patch.yaml}]", "k/c.yaml": c,
			"k/patch.yaml": patch,
		},
	} {
		t.Run(name, func(t *testing.T) {
			tree["release.yaml"] = withKustomization
			in := input(t, tree)
			r, _ := buildFrom(t, built.Source{}, in)
			equal(t, "objects", byName(r.Objects(t)), stockKustomize(t, filepath.Join(filepath.Dir(in.File), "k")))
		})
	}
}

func TestAnOverlaysGeneratorKeepsAFilesBytes(t *testing.T) {
	r := build(t, withOverlay("configMapGenerator: [{name: g, files: [answer.http, wide.json], options: {disableNameSuffixHash: true}}]\n",
		under("site", awkwardData())))
	equal(t, "text", configValue(t, r, "g", "answer.http"), awkwardData()["answer.http"])
	binary, _, _ := unstructured.NestedString(r.Objects(t, "overlay-site")[0].Object, "binaryData", "wide.json")
	equal(t, "binary", binary, base64.StdEncoding.EncodeToString([]byte(awkwardData()["wide.json"])))
}

func TestALinkedBaseStartsFromWhereItReallyIs(t *testing.T) {
	in := input(t, files{
		"release.yaml": withKustomization, "k/kustomization.yaml": "resources: [base]",
		"shared/base/kustomization.yaml":   "resources: [../common]",
		"shared/common/kustomization.yaml": "resources: [c.yaml]", "shared/common/c.yaml": configMap("real", "a: b"),
		"k/common/kustomization.yaml": "resources: [c.yaml]", "k/common/c.yaml": configMap("beside-the-link", "a: b"),
	})
	dir := filepath.Join(filepath.Dir(in.File), "k")
	if err := os.Symlink("../shared/base", filepath.Join(dir, "base")); err != nil {
		t.Fatal(err)
	}
	r, _ := buildFrom(t, built.Source{}, in)
	equal(t, "objects", byName(r.Objects(t)), stockKustomize(t, dir))
}

func TestAKustomizationsIdlePatchIsAWarning(t *testing.T) {
	r := build(t, files{
		"release.yaml": withKustomization, "k/c.yaml": configMap("c", "a: b"),
		"k/kustomization.yaml": "resources: [c.yaml]\npatches: [{target: {kind: Job}, patch: '- {op: remove, path: /spec}'}]",
	})
	wantProblems(t, r.Problems, `warning: the patch for Job matches nothing`)
}

func TestAPatchMayBeAList(t *testing.T) {
	r := build(t, withOverlay("patches: [{path: list.yaml}]\n", files{
		"site/list.yaml": "{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: " +
			"patched}}]}",
	}))
	equal(t, "value", configValue(t, r, "settings", "a"), "patched")
}

func TestOverlaysInBatchesGiveWhatKustomizeGives(t *testing.T) {
	var objects strings.Builder
	for i := range 70 {
		namespace, settings := []string{"default", "kube-system"}[i%5/4], []string{"made", "settings", "other"}[i%7/3]
		fmt.Fprintf(&objects, `---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: app-%d, namespace: %s},
 spec: {template: {spec: {volumes: [{name: v, configMap: {name: %s}}]}}}}
`, i, namespace, settings)
	}
	objects.WriteString(`---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: default}, data: {a: b}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: r},
 rules: [{resources: [configmaps], resourceNames: [made]}]}
---
{apiVersion: example.com/v1, kind: Thing, metadata: {name: t, namespace: default}, spec: {from: made}}
`)
	generators := []string{
		"{name: made, literals: [a=b]}", "{name: made, namespace: kube-system, literals: [a=b]}", "{name: unused, literals: [a=b]}",
		"{name: settings, behavior: merge, literals: [c=d]}", "{name: settings, namespace: default, behavior: replace, literals: [c=d]}",
		"{name: settings, namespace: kube-system, literals: [c=d]}",
	}
	fields := []string{
		"labels: [{pairs: {site: a}}]", "replicas: [{name: app-7, count: 3}, {name: app-69, count: 0}]",
		"configurations: [references.yaml]",
		"generatorOptions: {labels: {made: here}}", "resources: [own.yaml]",
		"patches: [{target: {kind: ConfigMap}, patch: '- {op: add, path: /data/patched, value: here}'}, " +
			"{target: {name: '.*1'}, patch: '- {op: replace, path: /spec/template/spec/volumes/0/configMap/name, value: made}'}]",
	}
	for seed := range 2 * len(generators) {
		chosen := rapid.SliceOfNDistinct(rapid.SampledFrom(fields), 1, 4, rapid.ID).Example(seed)
		in := input(t, files{
			"release.yaml": bare + "components: [{manifests: objects.yaml}]\noverlays: [./site]\n", "objects.yaml": objects.String(),
			"kustomization.yaml":      "resources: [objects.yaml]\ncomponents: [site]\n",
			"site/kustomization.yaml": overlayHead + strings.Join(chosen, "\n") + "\nconfigMapGenerator: [" + generators[seed/2] + "]\n",
			"site/references.yaml":    "nameReference: [{kind: ConfigMap, fieldSpecs: [{kind: Thing, path: spec/from}]}]",
			"site/own.yaml": "{apiVersion: v1, kind: Pod, metadata: {name: own}, spec: {volumes: [{name: v, configMap: {name: " +
				"made}}]}}",
		})
		got, _ := buildFrom(t, built.Source{}, in)
		equal(t, fmt.Sprint(generators[seed/2], chosen), byName(got.Objects(t)), stockKustomize(t, filepath.Dir(in.File)))
	}
}

func TestKustomizesErrorsDoNotRepeatTheirInput(t *testing.T) {
	const patch = "{apiVersion: v1, kind: ConfigMap, metadata: {name: own}, data: {a: s3cret}}"
	for text, cause := range map[string]string{
		`patches: [{patch: "data: {a: s3cret"}]`: `unable to parse SM or ` +
			`JSON patch`,
		`patches: [{patch: "- {op: add, path: /a, value: s3cret}"}]`: `must specify a target`,
		`patches: [{path: own.yaml, patch: "` + patch + `"}]`:        `can't be set at the same time`,
		`patches: [{target: {name: own}, patch: "` + patch + `\n---\n` + patch +
			`"}]`: `Multiple Strategic-Merge Patches`,
		`patches: [{target: {name: own}, patch: "- {op: add, path: /a/b, value: s3cret}"}]`:              `missing path`,
		`patchesJson6902: [{target: {name: own}, patch: "{a: s3cret"}]`:                                  `PatchJson6902Transformer`,
		`patchesStrategicMerge: ["{kind: ConfigMap, data: {a: s3cret}}"]`:                                `with a kind`,
		`patchesStrategicMerge: ["data: {a: s3cret"]`:                                                    `not valid YAML`,
		`patches: [{patch: "{apiVersion: v1, kind: ConfigMap, metadata: {name: own}, data: [s3cret]}"}]`: `wrong node kind`,
		`secretGenerator: [{name: g, literals: [a=s3cret, s3cret]}]`:                                     `invalid literal source`,
		`secretGenerator: [{name: g, literals: [a=s3cret, a=s3cret]}]`:                                   `repeats the key`,
		`secretGenerator: [{name: g, envs: [latin.env]}]`: `latin.env:1: error: the byte ` +
			`0xe9 is not UTF-8`,
		`transformers: ["{kind: PatchTransformer, patch: s3cret}"]`: `written inline`,
		`components: [nameless]`:                                    `missing metadata.name`,
	} {
		t.Run(cause, func(t *testing.T) {
			more := files{
				"site/own.yaml": configMap("own", "a: b"), "site/latin.env": "A=s3cret\xe9\n",
				"site/nameless/kustomization.yaml": overlayHead + "resources: [o.yaml]",
				"site/nameless/o.yaml":             "{apiVersion: v1, kind: ConfigMap, metadata: {labels: {a: s3cret}}}",
			}
			asOverlay := withOverlay("resources: [own.yaml]\n"+text, more)
			more["release.yaml"], more["site/kustomization.yaml"] = bare+"components: [{kustomize: site}]", "resources: [own.yaml]\n"+text
			for _, tree := range []files{asOverlay, more} {
				_, err := built.Input(t, input(t, tree))
				wantErrors(t, err, cause)
				wantNoToken(t, err)
			}
		})
	}
}

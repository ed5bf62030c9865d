// Package shop builds a small release that has what is hard to take to a cluster:
// a CRD and its object, a namespace of its own with a fact and a Secret, a
// component with no objects in the middle of the order, and images outside containers.
package shop

import (
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/test/internal/built"
)

// Build builds the release under a name, which its namespace and API group take
// too, with some of its files replaced. $NAME in a file stands for the name.
func Build(t testing.TB, name string, replaced map[string]string) *built.Release {
	t.Helper()
	release, err := built.Input(t, builder.Input{File: Write(t, name, replaced)})
	if err != nil {
		t.Fatal(err)
	}
	return release
}

// Write writes the release's files, and returns the path of its release file.
func Write(t testing.TB, name string, replaced map[string]string) string {
	t.Helper()
	files := Files()
	maps.Copy(files, replaced)
	for path, text := range files {
		files[path] = strings.ReplaceAll(text, "$NAME", name)
	}
	return filepath.Join(built.Tree(t, files), "release.yaml")
}

// Deployment returns a Deployment whose pod has some more fields, written on one line.
func Deployment(name, more string) string {
	return `---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ` + name + `}
spec:
  selector: {matchLabels: {app: ` + name + `}}
  template:
    metadata: {labels: {app: ` + name + `}}
    spec: {containers: [{name: main, image: "images.example.com:5000/team/` + name + `:1.0"}], ` + more + `}
`
}

// ConfigMap returns a ConfigMap with data, written on one line.
func ConfigMap(name, data string) string {
	return "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\ndata: {" + data + "}\n"
}

// Files returns the release's files. The order is operator, meter, web.
func Files() map[string]string {
	const header = "apiVersion: waybill.dev/v1\nkind: Component\nnamespace: $NAME\n"
	return map[string]string{
		"release.yaml": `apiVersion: waybill.dev/v1
kind: Release
name: $NAME
version: 1.0.0
base: none
components: [{path: ./operator}, {path: ./meter}, {path: ./web}]
images: [images.example.com/team/helper:2.0]
`,
		"operator/Chart.yaml":              "apiVersion: v2\nname: operator\nversion: 1.0.0\n",
		"operator/component.yaml":          header,
		"operator/templates/operator.yaml": Deployment("operator", ""),
		"operator/crds/carts.yaml": `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: carts.$NAME.example.com}
spec:
  group: $NAME.example.com
  scope: Namespaced
  names: {kind: Cart, plural: carts}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`,
		"meter/component.yaml": header + "needs: [operator]\nhostFiles: [{path: /etc/meter.conf, content: hello}]\n",
		"web/Chart.yaml":       "apiVersion: v2\nname: web\nversion: 1.0.0\n",
		"web/component.yaml": header + `needs: [meter]
facts: [{name: region, scope: cluster, description: Where the shop is.}]
`,
		"web/templates/cart.yaml": "apiVersion: $NAME.example.com/v1\nkind: Cart\nmetadata: {name: first}\n" +
			"spec: {runner: images.example.com/team/helper:2.0}\n",
		"web/templates/extra.yaml": ConfigMap("jobs.v1", `"job.yaml": "image: images.example.com/team/helper:2.0\nretries: 3\n"`),
		"web/templates/web.yaml": Deployment("web", `imagePullSecrets: [{name: own}], `+
			`initContainers: [{name: first, image: "images.example.com/team/helper:2.0", `+
			`args: ["--helper=images.example.com/team/helper:2.0"], envFrom: [{configMapRef: {name: waybill-facts}}]}]`),
	}
}

// StarvingOverlay returns the files of an overlay that mounts its own ConfigMap in the first component's pod.
func StarvingOverlay() map[string]string {
	return map[string]string{
		"release.yaml":                     Files()["release.yaml"] + "overlays: [./site]\n",
		"operator/templates/operator.yaml": Deployment("operator", "volumes: [{name: site, configMap: {name: site}}]"),
		"site/kustomization.yaml":          "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [site.yaml]\n",
		"site/site.yaml":                   "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: site, namespace: $NAME}\n",
	}
}

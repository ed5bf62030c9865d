package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// The steps of the workloads that stock kustomize runs too. Every Deployment refers to the generated ConfigMap.
const (
	generatorStep = "configMapGenerator: [{name: site, literals: [zone=a]}]\n"
	prefixStep    = "namePrefix: site-\n"
)

// kustomized writes a number of objects and a step to run over them, as an overlay and as a plain
// kustomization, with a release file for each. It returns their folder.
func (b *bench) kustomized(name, step string, objects int) string {
	dir := fmt.Sprintf("%s-%d", name, objects)
	b.writeApps()
	b.write(dir+"/site/kustomization.yaml", "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n"+step)
	b.write(dir+"/plain/kustomization.yaml", "resources: [objects.yaml]\n"+step)
	b.write(dir+"/overlay.yaml", header+"name: overlay\nbase: none\ncomponents: [{manifests: plain/objects.yaml}]\noverlays: [./site]\n")
	b.write(dir+"/component.yaml", header+"name: component\nbase: none\ncomponents: [{kustomize: plain}]\n")
	b.shell(fmt.Sprintf("helm template apps --set apps=%d >%s/plain/objects.yaml", objects/3, dir))
	// The images are the same for every step, so the lock is made without one.
	b.write(dir+"/images.yaml", header+"name: images\nbase: none\ncomponents: [{manifests: plain/objects.yaml}]\n")
	b.shell("cd " + dir + " && waybill lock images.yaml " + b.upstream + " && cp images.lock overlay.lock && cp images.lock component.lock")
	return dir
}

func buildIn(dir, release string) string {
	return "cd " + dir + " && rm -rf dist/" + release + "-* && waybill build --locked " + release + ".yaml"
}

func kustomizeIn(dir string) string { return "cd " + dir + " && kustomize build plain >stock.yaml" }

func (b *bench) generator() (small, large cost) {
	few, many := b.kustomized("generator", generatorStep, 300), b.kustomized("generator", generatorStep, 3000)
	costs := b.compare(
		contender{"`build --locked` of 300 objects and a generator", buildIn(few, "overlay")},
		contender{"`build --locked` of 3000 objects and a generator", buildIn(many, "overlay")})
	b.shell(kustomizeIn(many))
	b.checkSameAsStock(many, "overlay")
	return costs[0], costs[1]
}

func (b *bench) prefix() (overlay, component, stock cost) {
	dir := b.kustomized("prefix", prefixStep, 3000)
	costs := b.compare(
		contender{"`build --locked` of 3000 objects and an overlay with a name prefix", buildIn(dir, "overlay")},
		contender{"the same as a `kustomize:` component", buildIn(dir, "component")},
		contender{"`kustomize build` of the same", kustomizeIn(dir)})
	b.checkSameAsStock(dir, "overlay")
	b.checkSameAsStock(dir, "component")
	return costs[0], costs[1], costs[2]
}

// checkSameAsStock fails the bench unless a built release has the objects that kustomize printed.
func (b *bench) checkSameAsStock(dir, release string) {
	// Only Waybill pins images, so their digests are taken out.
	b.shell(fmt.Sprintf("cd %s && waybill extract dist/%s-1.0.0 %[2]s && for f in %[2]s/manifests/*/objects.yaml; do "+
		`echo ---; sed 's/@sha256:[0-9a-f]*//' "$f"; done >%[2]s.objects`, dir, release))
	if b.err != nil {
		return
	}
	ours, ourErr := readObjects(filepath.Join(b.dir, dir, release+".objects"))
	stock, stockErr := readObjects(filepath.Join(b.dir, dir, "stock.yaml"))
	b.err = cmp.Or(ourErr, stockErr)
	if b.err == nil && !maps.EqualFunc(ours, stock, func(x, y unstructured.Unstructured) bool { return reflect.DeepEqual(x, y) }) {
		b.err = fmt.Errorf("%s/%s.yaml gives other objects than kustomize does", dir, release)
	}
}

// readObjects returns a file's objects by kind and name, without the namespace that Waybill gives to all of them.
func readObjects(file string) (map[string]unstructured.Unstructured, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	objects := map[string]unstructured.Unstructured{}
	for document := range strings.SplitSeq(strings.TrimPrefix(string(text), "---\n"), "\n---\n") {
		var o unstructured.Unstructured
		if err := yaml.Unmarshal([]byte(document), &o.Object); err != nil {
			return nil, fmt.Errorf("reading %s: %w", file, err)
		}
		o.SetNamespace("")
		objects[o.GetKind()+"/"+o.GetName()] = o
	}
	return objects, nil
}

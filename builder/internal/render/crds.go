package render

import (
	"slices"

	"github.com/waybill-dev/waybill/builder/internal/helm"
	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

// parseCRDs reads the files of crds/. If two objects have the same name, Helm creates the first and skips the second.
func (p *part) parseCRDs(files []helm.File) (crds []*object.Object, problems problem.List) {
	seen := map[object.ID]bool{}
	for _, file := range files {
		objects, more := object.Parse(p.file(file.Name), file.Text)
		problems.Add(more...)
		for _, o := range objects {
			if !seen[o.ID()] {
				// Helm installs them as they are, and runs none as a hook.
				o.Annotate(object.HookAnnotation, "")
				crds, seen[o.ID()] = append(crds, o), true
			}
		}
	}
	return crds, problems
}

// apisOf returns what the CRDs among the objects add to .Capabilities.APIVersions.
func apisOf(objects []*object.Object) []string {
	var apis []string
	for _, o := range objects {
		if !o.IsCRD() {
			continue
		}
		spec := yamlfile.Get(o.Node, "spec")
		for _, version := range yamlfile.Items(yamlfile.Get(spec, "versions")) {
			if yamlfile.GetText(version, "served") == "true" {
				api := yamlfile.GetText(spec, "group") + "/" + yamlfile.GetText(version, "name")
				apis = append(apis, api, api+"/"+yamlfile.GetText(spec, "names", "kind"))
			}
		}
	}
	return apis
}

// earlierAPIs returns the APIs of the components that are applied before this one. It waits until they are rendered.
func (p *part) earlierAPIs() []string {
	var apis []string
	for _, earlier := range p.earlier {
		apis = append(apis, apisOf(earlier.render().objects)...)
	}
	slices.Sort(apis)
	return slices.Compact(apis)
}

// shareCRDs returns a component's objects without the files in crds/ that an earlier component already has, and records that it depends
// on that component.
func (out *Output) shareCRDs(r *rendered, first map[object.ID]*object.Object) []*object.Object {
	return slices.DeleteFunc(slices.Clone(r.objects), func(o *object.Object) bool {
		if !o.IsCRD() {
			return false
		}
		other := first[o.ID()]
		if other == nil {
			first[o.ID()] = o
			return false
		}
		isShared := other.Component != o.Component && slices.Contains(r.crds, o) && yamlfile.Equal(o.Node, other.Node)
		if isShared {
			out.Needs[o.Component] = append(out.Needs[o.Component], other.Component)
		}
		return isShared
	})
}

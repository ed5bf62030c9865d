package render

import (
	"cmp"

	"github.com/waybill-dev/waybill/builder/internal/component"
	"github.com/waybill-dev/waybill/builder/internal/kubeapi"
	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/internal/yamlfile"
)

// keepAnnotation stops Helm from deleting a namespace, which would also delete whatever others have put in it.
const keepAnnotation = "helm.sh/resource-policy"

// PlaceInNamespaces does what Helm does when it installs a chart: it puts each object that has no namespace into its component's
// namespace, and adds a Namespace object for each one that is missing.
func (out *Output) PlaceInNamespaces(components []*component.Component) {
	exists := map[string]bool{"default": true, "kube-system": true, "kube-public": true, "kube-node-lease": true}
	scopes := map[[2]string]string{}
	for _, o := range out.Objects {
		if o.IsCRD() {
			spec := yamlfile.Get(o.Node, "spec")
			scopes[[2]string{yamlfile.GetText(spec, "group"), yamlfile.GetText(spec, "names", "kind")}] = yamlfile.GetText(spec, "scope")
		} else if o.Kind() == "Namespace" {
			exists[o.Name()] = true
		}
	}
	byName := map[string]*component.Component{}
	for _, c := range components {
		byName[c.Name] = c
	}
	ofOverlay := &component.Component{Spec: component.Spec{Namespace: "default"}}
	for _, o := range out.Objects {
		id, c := o.ID(), cmp.Or(byName[o.Component], ofOverlay)
		scope, defined := scopes[[2]string{id.Group, id.Kind}]
		switch {
		case scope == "Cluster", !defined && kubeapi.IsClusterScoped(id.Group, id.Kind):
			if defined || kubeapi.IsBuiltinGroup(id.Group) {
				yamlfile.Delete(yamlfile.Get(o.Node, "metadata"), "namespace")
			}
		case id.Namespace == "":
			yamlfile.Set(o.Node, yamlfile.NewText(c.Namespace), "metadata", "namespace")
		}
		if id.Kind == "Namespace" {
			o.Annotate(keepAnnotation, "keep")
		}
		if o.Namespace() == c.Namespace && !exists[c.Namespace] {
			exists[c.Namespace] = true
			namespace := object.New("Namespace", c.Namespace)
			namespace.Component, namespace.Origin = c.Name, c.Origin
			namespace.Annotate(keepAnnotation, "keep")
			out.Objects = append(out.Objects, namespace)
		}
	}
}

// Package check finds the errors in a release's final content that would make a cluster or a host refuse it.
package check

import (
	"bytes"
	"encoding/json"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
	strictjson "sigs.k8s.io/json"

	"github.com/waybill-dev/waybill/builder/internal/kubeapi"
	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

// Objects checks objects against the APIs of a Kubernetes minor, and for duplicates.
func Objects(objects []*object.Object, minor int) problem.List {
	var problems problem.List
	first := make(map[object.ID]*object.Object, len(objects))
	distinct, _ := object.SplitDuplicateHooks(objects)
	for _, o := range distinct {
		if other := first[o.ID()]; other != nil {
			problems.Add(problem.Errorf(o.Origin, "%s is in the release twice: from %s here, and from %s in %s",
				o, o.Component, other.Component, other.Origin).
				WithFix("remove or rename one of them"))
		}
		first[o.ID()] = o
	}
	for _, o := range objects {
		problems.Add(checkAgainstAPI(o, minor)...)
	}
	return problems
}

func checkAgainstAPI(o *object.Object, minor int) problem.List {
	gvk := schema.FromAPIVersionAndKind(o.APIVersion(), o.Kind())
	typed := kubeapi.New(gvk)
	switch life := kubeapi.LifetimeOf(gvk); {
	case life.Removed != 0 && minor >= life.Removed:
		p := problem.Errorf(o.Origin, "%s is of %s, which Kubernetes removed in 1.%d; this release is for 1.%d",
			o, o.APIVersion(), life.Removed, minor)
		if life.Instead == "" || life.Instead == "/" {
			return problem.List{p.WithFix("move it to a current version of the API, or remove it")}
		}
		return problem.List{p.WithFix("use %s instead", life.Instead)}
	case minor < life.Introduced:
		return problem.List{problem.Errorf(o.Origin, "%s is of %s, which came with Kubernetes 1.%d; this release is for 1.%d",
			o, o.APIVersion(), life.Introduced, minor).
			WithFix("raise kube_tag, or remove the object")}
	case typed == nil && kubeapi.IsBuiltinGroup(gvk.Group) && minor <= label.NewestMinor:
		return problem.List{problem.Errorf(o.Origin, "%s: Kubernetes has no kind %s in %s", o, o.Kind(), o.APIVersion()).
			WithFix("check its apiVersion and kind")}
	case typed == nil:
		return nil
	}
	fieldErrors, err := strictjson.UnmarshalStrict(appendJSON(nil, o.Node), typed, strictjson.DisallowUnknownFields)
	var problems problem.List
	for _, fieldErr := range fieldErrors {
		p := problem.Errorf(o.Origin, "%s: %v", o, fieldErr).
			WithFix("correct its spelling or indentation; `kubectl explain %s` lists the fields", o.Kind())
		if minor > label.NewestMinor {
			p.Severity = problem.Warning // the field may be newer than our types
		}
		problems.Add(p)
	}
	for _, spec := range object.PodSpecs(o.Node) {
		for _, container := range object.Containers(spec) {
			if yamlfile.GetText(container, "image") == "" && !o.IsCRD() {
				problems.Add(problem.Errorf(o.Origin, "%s: the container %q has no image", o, yamlfile.GetText(container, "name")).
					WithFix("give it one; if a patch added it, check the container's name there"))
			}
		}
	}
	if err != nil {
		problems.Add(problem.Errorf(o.Origin, "%s: %s", o, strings.TrimPrefix(err.Error(), "json: ")).
			WithFix("give the field the type that the API expects; put text such as true or 8080 in quotes"))
	}
	return problems
}

// appendJSON writes a tree whose scalars are in canonical form.
func appendJSON(out []byte, n *yaml.Node) []byte {
	if n.Kind == yaml.ScalarNode {
		if tag := n.ShortTag(); tag != "!!str" && json.Valid([]byte(n.Value)) {
			return append(out, n.Value...)
		}
		return appendString(out, n.Value)
	}
	brackets := "[]"
	if n.Kind == yaml.MappingNode {
		brackets = "{}"
	}
	out = append(out, brackets[0])
	for key, value := range yamlfile.Entries(n) {
		out = append(appendJSON(append(appendString(out, key.Value), ':'), value), ',')
	}
	for _, item := range yamlfile.Items(n) {
		out = append(appendJSON(out, item), ',')
	}
	return append(bytes.TrimSuffix(out, []byte(",")), brackets[1])
}

func appendString(out []byte, text string) []byte {
	quoted, _ := json.Marshal(text) // a string always marshals
	return append(out, quoted...)
}

// Package gitops tests what `waybill gitops` prints with Flux's own types and libraries.
package gitops

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	clientgo "k8s.io/client-go/kubernetes/scheme"

	"github.com/waybill-dev/waybill/cluster"
	"github.com/waybill-dev/waybill/test/internal/built"
)

const sitePrefix = "registry.site.example:5000/k8s"

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// generate gives each of the release's facts a value, and returns the objects.
func generate(t testing.TB, r *built.Release, options cluster.GitOpsOptions) []*unstructured.Unstructured {
	t.Helper()
	if options.Repository == "" {
		options.Repository = "oci://" + sitePrefix + "/" + r.Repository()
	}
	if options.Facts == nil {
		options.Facts = map[string]string{}
		for _, fact := range r.Facts {
			options.Facts[fact.Name] = "some-" + fact.Name
		}
	}
	text, err := cluster.GitOps(r.Bundle, options)
	check(t, err)
	return built.Decode(t, text)
}

// strictly decodes every object, refusing any field that its type lacks, and returns those of type T.
func strictly[T runtime.Object](t testing.TB, objects []*unstructured.Unstructured) []T {
	t.Helper()
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(clientgo.AddToScheme, sourcev1.AddToScheme, kustomizev1.AddToScheme, helmv2.AddToScheme)
	check(t, builder.AddToScheme(scheme))
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	var found []T
	for _, o := range objects {
		decoded, _, err := decoder.Decode([]byte(asJSON(t, o)), nil, nil)
		check(t, err)
		if typed, ok := decoded.(T); ok {
			found = append(found, typed)
		}
	}
	return found
}

func ofKind(objects []*unstructured.Unstructured, kind string) []*unstructured.Unstructured {
	return slices.DeleteFunc(slices.Clone(objects), func(o *unstructured.Unstructured) bool { return o.GetKind() != kind })
}

func byName(objects []*unstructured.Unstructured) map[string]*unstructured.Unstructured {
	named := map[string]*unstructured.Unstructured{}
	for _, o := range objects {
		named[o.GetKind()+"/"+o.GetNamespace()+"/"+o.GetName()] = o
	}
	return named
}

func asJSON(t testing.TB, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	check(t, err)
	return string(text)
}

// atSite returns the release's objects with each image under the site's prefix, by plain replacement of text.
func atSite(t testing.TB, r *built.Release) []*unstructured.Unstructured {
	t.Helper()
	objects := r.Objects(t)
	for _, o := range objects {
		text := asJSON(t, o)
		for _, image := range r.Images {
			text = strings.ReplaceAll(text, image.Reference, sitePrefix+"/"+image.Path+":"+image.Tag()+"@"+image.Digest)
		}
		check(t, o.UnmarshalJSON([]byte(text)))
	}
	return objects
}

// unprotect checks that CRDs and Namespaces, and nothing else, have an annotation, and removes it.
func unprotect(t testing.TB, objects []*unstructured.Unstructured, key, value string) {
	t.Helper()
	for _, o := range objects {
		annotations := o.GetAnnotations()
		if want := o.GetKind() == "Namespace" || o.GetKind() == "CustomResourceDefinition"; (annotations[key] == value) != want {
			t.Errorf("%s/%s has %s: %q", o.GetKind(), o.GetName(), key, annotations[key])
		}
		if delete(annotations, key); len(annotations) == 0 {
			annotations = nil
		}
		o.SetAnnotations(annotations)
	}
}

package apiserver

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"
)

// Grant creates roles and bindings.
func Grant(t testing.TB, client kubernetes.Interface, objects []*unstructured.Unstructured) {
	t.Helper()
	for _, object := range objects {
		body, err := object.MarshalJSON()
		check(t, err)
		check(t, client.RbacV1().RESTClient().Post().NamespaceIfScoped(object.GetNamespace(), object.GetNamespace() != "").
			Resource(strings.ToLower(object.GetKind())+"s").SetHeader("Content-Type", "application/json").
			Body(body).Do(t.Context()).Error())
	}
}

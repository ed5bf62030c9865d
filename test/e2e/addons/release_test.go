//go:build e2e

package addons_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/waybill-dev/waybill/test/internal/apiserver"
	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/objects"
)

func build(t *testing.T, labels []string, overlays ...string) *built.Release {
	t.Helper()
	return built.File(t, "overlays: ["+strings.Join(overlays, ", ")+"]\n", labels...)
}

func buildObjects(t *testing.T, labels ...string) objects.Set {
	t.Helper()
	return objects.Read(t, build(t, labels))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A cluster applies objects strictly. A refusal or a warning fails the test.
type cluster struct {
	*apiserver.Server
	t        *testing.T
	client   dynamic.Interface
	applying string
}

func startCluster(t *testing.T, options apiserver.Options) *cluster {
	t.Helper()
	c := &cluster{Server: apiserver.Start(t, options), t: t}
	config := rest.CopyConfig(c.Config)
	config.WarningHandler = c
	c.client = dynamic.NewForConfigOrDie(config)
	return c
}

func (c *cluster) HandleWarningHeader(_ int, _, text string) {
	c.t.Errorf("%s: warning: %s", c.applying, text)
}

func (c *cluster) apply(o *unstructured.Unstructured, dryRun ...string) {
	c.t.Helper()
	c.applying = o.GetKind() + " " + o.GetName()
	data, err := o.MarshalJSON()
	check(c.t, err)
	resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())
	options := metav1.PatchOptions{FieldManager: "test", FieldValidation: metav1.FieldValidationStrict, DryRun: dryRun}
	if _, err := c.client.Resource(
		resource,
	).Namespace(
		o.GetNamespace(),
	).Patch(
		c.t.Context(),
		o.GetName(),
		types.ApplyPatchType,
		data,
		options,
	); err != nil {
		c.t.Errorf("%s: %v", c.applying, err)
	}
}

// applyAll applies the namespaces, and then the rest.
func (c *cluster) applyAll(set objects.Set) {
	c.t.Helper()
	c.applyNamespaces(set)
	for _, o := range set.Objects {
		c.apply(o.Unstructured)
	}
}

func (c *cluster) applyNamespaces(set objects.Set) {
	c.t.Helper()
	for _, o := range set.Objects {
		if o.GetKind() == "Namespace" {
			c.apply(o.Unstructured)
		}
	}
}

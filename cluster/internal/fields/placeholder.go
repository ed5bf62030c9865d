package fields

import (
	"bytes"
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/waybill-dev/waybill/cluster/internal/plan"
)

// DropPlaceholders removes from a manifest the fields that only hold a place, where someone else has filled
// them in live, which may be nil. A value that the manager itself wrote is not spared, so a release can empty it.
func (m Manager) DropPlaceholders(manifest, live *unstructured.Unstructured) {
	id := plan.IDOf(manifest)
	switch {
	case id.IsCRD():
		// Since Kubernetes 1.31, a CRD whose caBundle is not a certificate is not served.
		path := []string{"spec", "conversion", "webhook", "clientConfig", "caBundle"}
		if value, _, _ := unstructured.NestedFieldNoCopy(manifest.Object, path...); !isCertificate(value) {
			unstructured.RemoveNestedField(manifest.Object, path...)
		}
	case id.Group == "rbac.authorization.k8s.io" && manifest.Object["aggregationRule"] != nil:
		delete(manifest.Object, "rules")
	}
	if live == nil {
		return
	}
	if id.IsSecret() || id.IsConfigMap() {
		m.dropEmptyKeys(manifest, live)
		return
	}
	w := bundleWalk{manager: m, live: live, injected: asksForInjection(manifest)}
	w.visit(manifest.Object, live.Object, nil)
	if id.Group == "admissionregistration.k8s.io" {
		w.visitWebhooks(manifest)
	}
}

func (m Manager) dropEmptyKeys(manifest, live *unstructured.Unstructured) {
	for _, field := range []string{"data", "binaryData"} {
		wanted, _ := manifest.Object[field].(map[string]any)
		present, _ := live.Object[field].(map[string]any)
		maps.DeleteFunc(wanted, func(key string, value any) bool {
			return isEmpty(value) && !isEmpty(present[key]) && !m.Owns(live, field, key)
		})
	}
}

// A bundleWalk drops each placeholder caBundle.
type bundleWalk struct {
	manager Manager
	live    *unstructured.Unstructured
	// injected says that a controller overwrites the field, whatever the manifest has there.
	injected bool
}

func (w bundleWalk) visit(wanted, present map[string]any, path []any) {
	for key, value := range wanted {
		inner, isMap := value.(map[string]any)
		switch {
		case isMap:
			innerPresent, _ := present[key].(map[string]any)
			w.visit(inner, innerPresent, append(slices.Clip(path), key))
		case key != "caBundle" || isEmpty(present[key]) || (isCertificate(value) && !w.injected):
		case !w.manager.Owns(w.live, append(slices.Clip(path), key)...):
			delete(wanted, key)
		}
	}
}

func (w bundleWalk) visitWebhooks(manifest *unstructured.Unstructured) {
	present := webhooksByName(w.live)
	for name, webhook := range webhooksByName(manifest) {
		w.visit(webhook, present[name], []any{"webhooks", fieldpath.KeyByFields("name", name)})
	}
}

func webhooksByName(o *unstructured.Unstructured) map[string]map[string]any {
	byName := map[string]map[string]any{}
	items, _ := o.Object["webhooks"].([]any)
	for _, item := range items {
		webhook, _ := item.(map[string]any)
		name, _ := webhook["name"].(string)
		byName[name] = webhook
	}
	return byName
}

func asksForInjection(o *unstructured.Unstructured) bool {
	for key := range o.GetAnnotations() {
		if strings.HasPrefix(key, "cert-manager.io/inject-") || key == "service.beta.openshift.io/inject-cabundle" {
			return true
		}
	}
	return false
}

func isEmpty(value any) bool { return value == nil || value == "" }

// isCertificate reports whether a value is PEM, as it is or in base64.
func isCertificate(value any) bool {
	const header = "-----BEGIN "
	text, _ := value.(string)
	decoded, _ := base64.StdEncoding.DecodeString(text)
	return strings.Contains(text, header) || bytes.Contains(decoded, []byte(header))
}

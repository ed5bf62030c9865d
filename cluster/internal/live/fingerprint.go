package live

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"maps"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/waybill-dev/waybill/cluster/internal/plan"
)

// Fingerprint returns a short hash of a manifest and its live object, without the status.
func Fingerprint(manifest, live *unstructured.Unstructured) string {
	if plan.IDOf(manifest).IsSecret() {
		// More users can read an inventory than a Secret, so the hash must not cover the Secret's live data.
		return hash(manifest.Object, live.GetUID(), live.GetResourceVersion())
	}
	return hash(manifest.Object, content(live))
}

// Identity returns a short hash of a manifest and the UID of its live object.
func Identity(manifest, live *unstructured.Unstructured) string {
	return hash(manifest.Object, live.GetUID())
}

// Equal reports whether two states of an object are the same apart from status, resource version, generation and managed fields.
func Equal(a, b *unstructured.Unstructured) bool {
	return equality.Semantic.DeepEqual(content(a), content(b))
}

func content(o *unstructured.Unstructured) map[string]any {
	fields := maps.Clone(o.Object)
	metadata, _ := fields["metadata"].(map[string]any)
	metadata = maps.Clone(metadata)
	for _, key := range []string{"resourceVersion", "generation", "managedFields"} {
		delete(metadata, key)
	}
	fields["metadata"] = metadata
	delete(fields, "status")
	return fields
}

func hash(values ...any) string {
	h := sha256.New()
	_ = json.NewEncoder(h).Encode(values) // they were all decoded from JSON
	return base64.RawURLEncoding.EncodeToString(h.Sum(nil)[:12])
}

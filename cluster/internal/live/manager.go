package live

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/ssa"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/waybill-dev/waybill/cluster/internal/plan"
	"github.com/waybill-dev/waybill/internal/owner"
)

// A FieldManager is the name of a field manager.
type FieldManager string

// Owns reports whether the manager has set the present value of a field.
// Each part of the path is a field's name, or the key of a list's item.
func (m FieldManager) Owns(live *unstructured.Unstructured, path ...any) bool {
	return slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == string(m) && fieldsOf(entry).Has(fieldpath.MakePathOrDie(path...))
	})
}

// fieldsOf returns no fields for an entry that cannot be read, as the server does.
func fieldsOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	if entry.FieldsV1 != nil {
		if set, err := ssa.FieldsToSet(*entry.FieldsV1); err == nil {
			return &set
		}
	}
	return fieldpath.NewSet()
}

// OthersMetadata returns the metadata that shows an object's owner, without the labels and annotations that m itself set.
func (m FieldManager) OthersMetadata(live *unstructured.Unstructured) owner.Metadata {
	metadata := owner.Metadata{Labels: live.GetLabels(), Annotations: live.GetAnnotations(), Managers: []string{}}
	for field, keys := range map[string]map[string]string{"labels": metadata.Labels, "annotations": metadata.Annotations} {
		maps.DeleteFunc(keys, func(key, _ string) bool { return owner.IsOwnerKey(key) && m.Owns(live, "metadata", field, key) })
	}
	field, _, _ := unstructured.NestedFieldNoCopy(live.Object, "metadata", "managedFields")
	entries, _ := field.([]any)
	for _, item := range entries {
		entry, _ := item.(map[string]any)
		name, _ := entry["manager"].(string)
		metadata.Managers = append(metadata.Managers, name)
	}
	return metadata
}

// Adopt removes the labels and annotations that name another owner from a live object, and gives that owner's fields to m. The next apply
// by m then removes the fields that its manifest lacks. Managers whose names start with prefix also count as former owners.
func (m FieldManager) Adopt(live *unstructured.Unstructured, prefix string) error {
	var former []ssa.FieldManager
	for _, entry := range live.GetManagedFields() {
		// Helm names its field manager after the program that embeds it, so it is also recognised by the annotations that it wrote.
		if owner.IsManager(entry.Manager) || strings.HasPrefix(entry.Manager, prefix) || hasOwnerKey(entry) {
			former = append(former, ssa.FieldManager{Name: entry.Manager, ExactMatch: true, OperationType: entry.Operation})
		}
	}
	patches, err := ssa.PatchReplaceFieldsManagers(live, former, string(m))
	if err != nil {
		return err
	}
	for _, patch := range patches {
		live.SetManagedFields(patch.Value)
	}
	labels, annotations := live.GetLabels(), live.GetAnnotations()
	for _, keys := range []map[string]string{labels, annotations} {
		maps.DeleteFunc(keys, func(key, _ string) bool { return owner.IsOwnerKey(key) })
	}
	live.SetLabels(labels)
	live.SetAnnotations(annotations)
	return nil
}

func hasOwnerKey(entry metav1.ManagedFieldsEntry) bool {
	found := false
	fieldsOf(entry).WithPrefix(fieldpath.PathElement{FieldName: new("metadata")}).Iterate(func(path fieldpath.Path) {
		key := path[len(path)-1].FieldName
		found = found || (key != nil && owner.IsOwnerKey(*key))
	})
	return found
}

// Disown removes fields from m's entries in a live object's managed fields. Their values stay.
func (m FieldManager) Disown(live *unstructured.Unstructured, fields *fieldpath.Set) error {
	entries := live.GetManagedFields()
	for i, entry := range entries {
		if entry.Manager != string(m) {
			continue
		}
		rest, err := ssa.SetToFields(*fieldsOf(entry).Difference(fields))
		if err != nil {
			return err
		}
		entries[i].FieldsV1 = &rest
	}
	live.SetManagedFields(entries)
	return nil
}

// DropPlaceholders removes the placeholders from a manifest, and returns their paths. A placeholder is an empty or dummy value, such as a
// webhook's caBundle, that someone else has filled in the live object. A value that m itself wrote is not protected, so a release can
// still empty it. live may be nil.
func (m FieldManager) DropPlaceholders(manifest, live *unstructured.Unstructured) *fieldpath.Set {
	w := placeholderWalk{manager: m, live: live, injected: asksForInjection(manifest), dropped: fieldpath.NewSet()}
	id := plan.IDOf(manifest)
	switch {
	case live == nil:
	case id.IsSecret() || id.IsConfigMap():
		w.visitKeys(manifest)
	case id.Group == "admissionregistration.k8s.io":
		present := webhooksByName(live)
		for name, webhook := range webhooksByName(manifest) {
			w.visit(webhook, present[name], []any{"webhooks", fieldpath.KeyByFields("name", name)})
		}
	default:
		w.visit(manifest.Object, live.Object, nil)
	}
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
	return w.dropped
}

// A placeholderWalk drops the placeholders of one manifest.
type placeholderWalk struct {
	manager FieldManager
	live    *unstructured.Unstructured
	// injected is true if a controller overwrites each caBundle, whatever value the manifest has.
	injected bool
	dropped  *fieldpath.Set
}

// drop removes a placeholder that is filled in the live object, unless the manager itself filled it.
func (w placeholderWalk) drop(parent map[string]any, path []any, key string) {
	path = append(slices.Clip(path), key)
	if !w.manager.Owns(w.live, path...) {
		delete(parent, key)
		w.dropped.Insert(fieldpath.MakePathOrDie(path...))
	}
}

func (w placeholderWalk) visitKeys(manifest *unstructured.Unstructured) {
	for _, field := range []string{"data", "binaryData"} {
		wanted, _ := manifest.Object[field].(map[string]any)
		present, _ := w.live.Object[field].(map[string]any)
		for key, value := range wanted {
			if isEmpty(value) && !isEmpty(present[key]) {
				w.drop(wanted, []any{field}, key)
			}
		}
	}
}

// visit looks for caBundle fields.
func (w placeholderWalk) visit(wanted, present map[string]any, path []any) {
	for key, value := range wanted {
		inner, isMap := value.(map[string]any)
		switch {
		case isMap:
			innerPresent, _ := present[key].(map[string]any)
			w.visit(inner, innerPresent, append(slices.Clip(path), key))
		case key == "caBundle" && !isEmpty(present[key]) && (w.injected || !isCertificate(value)):
			w.drop(wanted, path, key)
		}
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

// DropRefusedNulls removes from a manifest the null fields that the server's error names, and reports whether there were any. Charts
// leave such fields in custom resources; the server ignores them in a create, but rejects them in an apply. Other nulls stay, because a
// schema may give them a meaning.
func DropRefusedNulls(manifest *unstructured.Unstructured, err error) bool {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) || refusal.ErrStatus.Details == nil {
		return false
	}
	refused := map[string]bool{}
	for _, cause := range refusal.ErrStatus.Details.Causes {
		refused[cause.Field] = true
	}
	return dropNulls(manifest.Object, "", refused) > 0
}

func dropNulls(value any, path string, refused map[string]bool) (dropped int) {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			dropped += dropNulls(item, fmt.Sprintf("%s[%d]", path, i), refused)
		}
	case map[string]any:
		for key, item := range value {
			inner := strings.TrimPrefix(path+"."+key, ".")
			if item == nil && refused[inner] {
				delete(value, key)
				dropped++
			}
			dropped += dropNulls(item, inner, refused)
		}
	}
	return dropped
}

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

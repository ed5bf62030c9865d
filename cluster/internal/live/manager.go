package live

import (
	"maps"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/ssa"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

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

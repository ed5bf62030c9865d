package overlay

import (
	"reflect"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/internal/yamlfile"
)

// restore returns the patched data, with everything that the patch did not change exactly as it was written. kustomize converts to JSON
// and back, which loses comments and order, and changes the spelling of 1.10, 0644 and dates.
func restore(written, patched *yaml.Node) *yaml.Node {
	if written == nil || written.Kind != patched.Kind {
		return patched
	}
	merged := *written
	merged.Content = nil
	switch patched.Kind {
	case yaml.MappingNode:
		for key, value := range yamlfile.Entries(written) {
			if now := yamlfile.Get(patched, key.Value); now != nil {
				merged.Content = append(merged.Content, key, restore(value, now))
			}
		}
		for key, value := range yamlfile.Entries(patched) {
			if yamlfile.Get(written, key.Value) == nil {
				merged.Content = append(merged.Content, key, value)
			}
		}
	case yaml.SequenceNode:
		for i, item := range patched.Content {
			merged.Content = append(merged.Content, restoreItem(written.Content, i, item))
		}
	default:
		if !reflect.DeepEqual(jsonValue(written), jsonValue(patched)) {
			return patched
		}
	}
	return &merged
}

// restoreItem looks for an unchanged item anywhere in the list. If there is none, it uses the item at the same index.
func restoreItem(written []*yaml.Node, i int, item *yaml.Node) *yaml.Node {
	inPlace := item
	if i < len(written) {
		inPlace = restore(written[i], item)
		if yamlfile.Equal(written[i], inPlace) {
			return inPlace
		}
	}
	if j := slices.IndexFunc(written, func(old *yaml.Node) bool { return yamlfile.Equal(old, restore(old, item)) }); j >= 0 {
		return written[j]
	}
	return inPlace
}

// jsonValue returns a scalar as JSON would hold it.
func jsonValue(n *yaml.Node) any {
	var value any
	if n.Decode(&value) != nil {
		return n.Value
	}
	switch value := value.(type) {
	case time.Time:
		return value.Format(time.RFC3339Nano)
	case float64:
		if value == float64(int(value)) {
			return int(value)
		}
	}
	return value
}

package live

import (
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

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

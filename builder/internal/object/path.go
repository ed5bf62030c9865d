package object

import (
	"iter"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/internal/yamlfile"
)

// Scalars yields each scalar of a tree with its path of keys and list indexes. The path is valid until the next one.
func Scalars(root *yaml.Node) iter.Seq2[[]string, *yaml.Node] {
	return func(yield func([]string, *yaml.Node) bool) { walkScalars(root, nil, yield) }
}

func walkScalars(n *yaml.Node, path []string, yield func([]string, *yaml.Node) bool) bool {
	if n.Kind == yaml.ScalarNode {
		return yield(path, n)
	}
	for key, value := range yamlfile.Entries(n) {
		if !walkScalars(value, append(path, key.Value), yield) {
			return false
		}
	}
	for i, item := range yamlfile.Items(n) {
		if !walkScalars(item, append(path, strconv.Itoa(i)), yield) {
			return false
		}
	}
	return true
}

// AnyScalar reports whether the text of any scalar in a tree passes the test.
func AnyScalar(root *yaml.Node, test func(text string) bool) bool {
	return !walkScalars(root, nil, func(_ []string, n *yaml.Node) bool { return !test(n.Value) })
}

// At follows a path of keys and list indexes. It returns nil where one is missing.
func At(n *yaml.Node, path []string) *yaml.Node {
	for _, step := range path {
		items := yamlfile.Items(n)
		if i, err := strconv.Atoi(step); err == nil && 0 <= i && i < len(items) {
			n = items[i]
		} else {
			n = yamlfile.Get(n, step)
		}
	}
	return n
}

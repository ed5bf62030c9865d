package yamlfile

import (
	"bytes"
	"iter"
	"slices"

	"go.yaml.in/yaml/v3"
)

// IsNull reports whether n is absent, empty or null.
func IsNull(n *yaml.Node) bool { return n == nil || (n.Kind == yaml.ScalarNode && n.Tag == "!!null") }

// Entries yields the keys and values of a map, and nothing for any other node.
func Entries(n *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		if n == nil || n.Kind != yaml.MappingNode {
			return
		}
		for i := 0; i+1 < len(n.Content); i += 2 {
			if !yield(n.Content[i], n.Content[i+1]) {
				return
			}
		}
	}
}

// Items returns the items of a list, and nothing for any other node.
func Items(n *yaml.Node) []*yaml.Node {
	if n == nil || n.Kind != yaml.SequenceNode {
		return nil
	}
	return n.Content
}

// Get follows keys through nested maps. It returns nil where one is missing.
func Get(n *yaml.Node, keys ...string) *yaml.Node {
	for _, want := range keys {
		var next *yaml.Node
		for key, value := range Entries(n) {
			if key.Value == want {
				next = value
			}
		}
		n = next
	}
	return n
}

// GetText is like Get, but returns the scalar's text, or "" if there is none.
func GetText(n *yaml.Node, keys ...string) string {
	n = Get(n, keys...)
	if IsNull(n) {
		return ""
	}
	return n.Value
}

// Set stores value under keys in a map, and creates any missing maps on the way.
func Set(n, value *yaml.Node, keys ...string) {
	if len(keys) > 1 {
		inner := Get(n, keys[0])
		if inner == nil || inner.Kind != yaml.MappingNode {
			inner = NewMap()
		}
		Set(inner, value, keys[1:]...)
		value = inner
	}
	if old := Get(n, keys[0]); old != nil {
		n.Content[slices.Index(n.Content, old)] = value
	} else {
		n.Content = append(n.Content, NewText(keys[0]), value)
	}
}

// Delete removes a key from a map.
func Delete(n *yaml.Node, key string) {
	if value := Get(n, key); value != nil {
		i := slices.Index(n.Content, value)
		n.Content = slices.Delete(n.Content, i-1, i+1)
	}
}

// Walk calls visit on n and on every value below it.
func Walk(n *yaml.Node, visit func(*yaml.Node)) {
	if n == nil {
		return
	}
	visit(n)
	for _, value := range Entries(n) {
		Walk(value, visit)
	}
	for _, item := range Items(n) {
		Walk(item, visit)
	}
}

// Clone returns a deep copy.
func Clone(n *yaml.Node) *yaml.Node {
	clone := *n
	clone.Content = slices.Clone(n.Content)
	for i, child := range clone.Content {
		clone.Content[i] = Clone(child)
	}
	return &clone
}

// NewText returns a string.
func NewText(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}

// NewMap returns an empty map.
func NewMap() *yaml.Node { return &yaml.Node{Kind: yaml.MappingNode, Tag: "!!map"} }

// Marshal returns v as YAML, indented as Kubernetes manifests are.
func Marshal(v any) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	if err := encoder.Encode(v); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return out.Bytes(), err
}

// Equal reports whether two trees hold the same data, whatever their order of keys and their style.
func Equal(a, b *yaml.Node) bool {
	if a == nil || b == nil || a.Kind != b.Kind || len(a.Content) != len(b.Content) {
		return a == b
	}
	switch a.Kind {
	case yaml.ScalarNode:
		return a.ShortTag() == b.ShortTag() && (a.Value == b.Value || IsNull(a))
	case yaml.MappingNode:
		others := make(map[string]*yaml.Node, len(b.Content)/2)
		for key, value := range Entries(b) {
			others[key.Value] = value
		}
		for key, value := range Entries(a) {
			if !Equal(value, others[key.Value]) {
				return false
			}
		}
		return true
	default:
		return slices.EqualFunc(a.Content, b.Content, Equal)
	}
}

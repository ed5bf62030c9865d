package image

import (
	"errors"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/internal/yamlfile"
)

// parseDocuments returns the maps and lists that text holds as JSON or YAML, or nil if it is neither.
// Aliases stay as they are, so that each node is where it was written.
func parseDocuments(text string) []*yaml.Node {
	// A node from JSON has no line, and its column is its offset in text.
	if root := yamlfile.ParseJSON(text, func(n *yaml.Node, offset int) { n.Column = offset }); root != nil {
		return []*yaml.Node{root}
	}
	var roots []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return roots
		}
		if err != nil || parsesByChance(document.Content[0]) {
			return nil
		}
		roots = append(roots, document.Content[0])
	}
}

// parsesByChance reports whether a tree came from text that is valid YAML only by accident, such as prose, a script or an INI file.
func parsesByChance(root *yaml.Node) bool {
	found := root.Kind == yaml.ScalarNode && !yamlfile.IsNull(root)
	yamlfile.Walk(root, func(n *yaml.Node) {
		for name := range yamlfile.Entries(n) {
			found = found || name.Kind == yaml.SequenceNode || (name.Style == 0 && strings.Contains(name.Value, "="))
		}
	})
	return found
}

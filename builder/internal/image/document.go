package image

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/internal/yamlfile"
)

// parseDocuments returns the maps and lists that text holds as JSON or YAML, or nil if it is neither.
// Aliases stay as they are, so that each node is where it was written.
func parseDocuments(text string) []*yaml.Node {
	// The YAML parser refuses some of JSON's escapes, such as \/.
	if start := strings.TrimSpace(text); (strings.HasPrefix(start, "{") || strings.HasPrefix(start, "[")) && json.Valid([]byte(text)) {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		return []*yaml.Node{parseJSON(text, decoder)}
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

// parseJSON reads the next value of valid JSON. A scalar's Line is 0, and its Column is its offset in text.
func parseJSON(text string, decoder *json.Decoder) *yaml.Node {
	start := len(text) - len(strings.TrimLeft(text[decoder.InputOffset():], " \t\r\n,:"))
	token, _ := decoder.Token() // the text is valid
	switch token := token.(type) {
	case json.Delim:
		n := &yaml.Node{Kind: yaml.SequenceNode}
		if token == '{' {
			n.Kind = yaml.MappingNode
		}
		for decoder.More() {
			n.Content = append(n.Content, parseJSON(text, decoder))
		}
		_, _ = decoder.Token()
		return n
	case string:
		return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: token, Column: start}
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token), Column: start}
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

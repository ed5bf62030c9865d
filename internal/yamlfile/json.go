package yamlfile

import (
	"encoding/json"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// ParseJSON returns the tree of a JSON object or array, or nil if text is anything else. It reads the escapes that the YAML
// parser refuses, such as surrogate pairs. It passes each node to locate, in order, with the offset at which the node starts.
func ParseJSON(text string, locate func(n *yaml.Node, offset int)) *yaml.Node {
	start := strings.TrimSpace(text)
	if (!strings.HasPrefix(start, "{") && !strings.HasPrefix(start, "[")) || !json.Valid([]byte(text)) {
		return nil
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return nextJSON(text, decoder, locate)
}

func nextJSON(text string, decoder *json.Decoder, locate func(*yaml.Node, int)) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode}
	locate(n, len(text)-len(strings.TrimLeft(text[decoder.InputOffset():], " \t\r\n,:")))
	token, _ := decoder.Token() // the text is valid
	switch token := token.(type) {
	case json.Delim:
		n.Kind = yaml.SequenceNode
		if token == '{' {
			n.Kind = yaml.MappingNode
		}
		for decoder.More() {
			n.Content = append(n.Content, nextJSON(text, decoder, locate))
		}
		_, _ = decoder.Token() // the closing bracket
	case string:
		n.Style, n.Value = yaml.DoubleQuotedStyle, token
	case nil:
		n.Value = "null"
	default:
		n.Value = fmt.Sprint(token)
	}
	n.Tag = n.ShortTag()
	return n
}

// jsonWithLines is ParseJSON with a line number on each node.
func jsonWithLines(text string) *yaml.Node {
	line, counted := 1, 0
	return ParseJSON(text, func(n *yaml.Node, offset int) {
		line += strings.Count(text[counted:offset], "\n")
		n.Line, counted = line, offset
	})
}

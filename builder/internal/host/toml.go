package host

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/internal/yamlfile"
)

// tomlLiteral marks a scalar whose text is TOML: a float or a date, whose type YAML would lose.
const tomlLiteral = "toml"

func parseTOML(text string) (*yaml.Node, error) {
	var data map[string]any
	err := toml.Unmarshal([]byte(text), &data)
	if decodeErr, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := decodeErr.Position()
		err = fmt.Errorf("line %d: %w", line, err)
	}
	return tomlNode(data), err
}

func tomlNode(value any) *yaml.Node {
	n := yamlfile.NewText("")
	switch value := value.(type) {
	case map[string]any:
		n = yamlfile.NewMap()
		for _, key := range slices.Sorted(maps.Keys(value)) {
			n.Content = append(n.Content, yamlfile.NewText(key), tomlNode(value[key]))
		}
	case []any:
		n = &yaml.Node{Kind: yaml.SequenceNode, Tag: "!!seq"}
		for _, item := range value {
			n.Content = append(n.Content, tomlNode(item))
		}
	case bool:
		n.Tag, n.Value = "!!bool", fmt.Sprint(value)
	case int64:
		n.Tag, n.Value = "!!int", fmt.Sprint(value)
	case string:
		n.Value = value
	default:
		line, _ := toml.Marshal(map[string]any{"v": value}) // it came out of TOML
		n.Value, n.LineComment = strings.TrimSpace(strings.TrimPrefix(string(line), "v =")), tomlLiteral
		if _, isFloat := value.(float64); isFloat && !strings.ContainsAny(n.Value, "n") {
			n.Tag = "!!float"
		}
	}
	return n
}

func tomlValue(n *yaml.Node) any {
	switch {
	case n.Kind == yaml.MappingNode:
		table := map[string]any{}
		for key, value := range yamlfile.Entries(n) {
			table[key.Value] = tomlValue(value)
		}
		return table
	case n.Kind == yaml.SequenceNode:
		items := make([]any, len(n.Content))
		for i, item := range n.Content {
			items[i] = tomlValue(item)
		}
		return items
	case n.LineComment == tomlLiteral:
		var line struct{ V any }
		_ = toml.Unmarshal([]byte("v = "+n.Value), &line) // tomlNode wrote it
		return line.V
	}
	var value any
	_ = n.Decode(&value) // a scalar that was parsed decodes
	return value
}

var singleQuotedPlaceholder = regexp.MustCompile(`'[^'"\n]*` + regexp.QuoteMeta(placeholder) + `[^'\n]*'|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'`)

func marshalTOML(data *yaml.Node) ([]byte, error) {
	content, err := toml.Marshal(tomlValue(data))
	// The library prefers single quotes, but a placeholder's filter escapes the fact for double quotes.
	return singleQuotedPlaceholder.ReplaceAllFunc(content, func(quoted []byte) []byte {
		text, isLiteral := strings.CutPrefix(string(quoted), "'")
		if !isLiteral || !strings.Contains(text, placeholder) {
			return quoted
		}
		return []byte(`"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(strings.TrimSuffix(text, "'")) + `"`)
	}), err
}

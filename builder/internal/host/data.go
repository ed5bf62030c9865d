package host

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/internal/yamlfile"
)

const placeholder = "((fact:"

// Escape returns text in a form that bundle.Fill turns back into text. The escape is a placeholder without a name, which no kind of
// quoting changes.
func Escape(text string) string { return strings.ReplaceAll(text, placeholder, placeholder+"))") }

// IsData reports whether the file is YAML, JSON or TOML, going by its name.
func (f *File) IsData() bool {
	extension := path.Ext(f.Path)
	return f.FromImage == nil && (extension == ".yaml" || extension == ".yml" || extension == ".json" || extension == ".toml")
}

// Documents parses text in the file's format. IsData must be true.
func (f *File) Documents(text string) ([]*yaml.Node, error) {
	switch path.Ext(f.Path) {
	case ".toml":
		document, err := parseTOML(text)
		return []*yaml.Node{document}, err
	case ".json":
		if err := json.Unmarshal([]byte(text), new(json.RawMessage)); err != nil {
			return nil, fmt.Errorf("not valid JSON: %w", err)
		}
	}
	documents, problems := yamlfile.Parse("line", text)
	if problems != nil {
		return nil, fmt.Errorf("%s: %s", strings.Replace(problems[0].Origin, ":", " ", 1), problems[0].Message)
	}
	return documents, nil
}

// Data parses text as the one document of the file. An empty text is an empty map.
func (f *File) Data(text string) (*yaml.Node, error) {
	documents, err := f.Documents(text)
	switch {
	case err != nil:
		return nil, err
	case len(documents) > 1:
		return nil, errors.New("it holds several YAML documents")
	case len(documents) == 0:
		return yamlfile.NewMap(), nil
	}
	return documents[0], nil
}

// SetData replaces the file's content. IsData must be true.
func (f *File) SetData(data *yaml.Node) error {
	var (
		content []byte
		err     error
	)
	switch path.Ext(f.Path) {
	case ".toml":
		content, err = marshalTOML(data)
	case ".json":
		var plain any
		err = data.Decode(&plain)
		if err == nil {
			content, err = json.MarshalIndent(plain, "", "  ")
			content = append(content, '\n')
		}
	default:
		// A placeholder's filter escapes the fact for double quotes.
		yamlfile.Walk(data, func(n *yaml.Node) {
			if strings.Contains(n.Value, placeholder) && !strings.Contains(n.Value, "\n") {
				n.Style = yaml.DoubleQuotedStyle
			}
		})
		content, err = yamlfile.Marshal(data)
	}
	f.Content = string(content)
	return err
}

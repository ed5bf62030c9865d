// Package secret keeps secrets out of a bundle. It finds the values that a chart generates and the secrets that it takes from the user's
// values, and it creates the generated Secrets at the site.
//
// A build renders a chart twice, with two different sets of stand-ins: fixed values that replace random values and the clock. The fields
// that differ are the generated ones. The bundle then carries a Recipe, which holds as much of the chart as is needed to render those
// fields again with real random values.
package secret

import (
	"encoding/base64"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/builder/internal/helm"
	"github.com/waybill-dev/waybill/builder/internal/object"
)

// A Chart holds everything that rendering depends on.
type Chart struct {
	Files   helm.Files
	Request helm.Request
}

// A Location identifies a field in a chart's output.
type Location struct {
	Template string `yaml:"template"`
	// Index is the object's position in the template's output.
	Index int      `yaml:"index"`
	Path  []string `yaml:"path,flow"`
	// InSecret is true if the object is a Secret.
	InSecret bool `yaml:"inSecret,omitempty"`
}

// read renders the chart, and returns the text at each location.
func (c Chart) read(locations []Location, source helm.Source) ([]string, error) {
	out, err := c.Files.Render(c.Request, source)
	if err != nil {
		return nil, err
	}
	parsed := map[string][]*object.Object{}
	texts := make([]string, len(locations))
	for i, location := range locations {
		objects, done := parsed[location.Template]
		if !done {
			// The problems are dropped because they may quote a password. A field that does not parse is reported as missing below.
			objects, _ = out.Objects(location.Template)
			parsed[location.Template] = objects
		}
		var field *yaml.Node
		if 0 <= location.Index && location.Index < len(objects) {
			field = object.At(objects[location.Index].Node, location.Path)
		}
		if field == nil || field.Kind != yaml.ScalarNode {
			return nil, fmt.Errorf("%s did not render %s; it may lack quotes around a value",
				location.Template, strings.Join(location.Path, "."))
		}
		texts[i] = field.Value
	}
	return texts, nil
}

func isData(path []string) bool {
	return len(path) == 2 && (path[0] == "data" || path[0] == "stringData")
}

// decodings returns text, followed by the results of decoding it as base64 once and twice, as far as that succeeds.
func decodings(text string) []string {
	all := []string{text}
	for range 2 {
		decoded, err := base64.StdEncoding.DecodeString(all[len(all)-1])
		if err != nil || len(decoded) == 0 {
			break
		}
		all = append(all, string(decoded))
	}
	return all
}

// containsDecoded reports whether text contains part, either directly or after base64 decoding.
func containsDecoded(text, part string) bool {
	for _, decoded := range decodings(text) {
		if strings.Contains(decoded, part) {
			return true
		}
	}
	return false
}

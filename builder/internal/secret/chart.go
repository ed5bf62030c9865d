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
	"slices"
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
	find := finder(out)
	texts := make([]string, len(locations))
	for i, location := range locations {
		field := find(location)
		if field == nil || field.Kind != yaml.ScalarNode {
			return nil, fmt.Errorf("%s did not render %s; it may lack quotes around a value",
				location.Template, strings.Join(location.Path, "."))
		}
		texts[i] = field.Value
	}
	return texts, nil
}

// finder returns a function that finds the field at a location of the output, or returns nil. It parses each template once.
func finder(out *helm.Output) func(Location) *yaml.Node {
	parsed := map[string][]*object.Object{}
	return func(at Location) *yaml.Node {
		objects, done := parsed[at.Template]
		if !done {
			// The problems are dropped because they may quote a password. A field that does not parse is missing.
			objects, _ = out.Objects(at.Template)
			parsed[at.Template] = objects
		}
		if at.Index < 0 || at.Index >= len(objects) {
			return nil
		}
		return object.At(objects[at.Index].Node, at.Path)
	}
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
	return slices.ContainsFunc(decodings(text), func(decoded string) bool { return strings.Contains(decoded, part) })
}

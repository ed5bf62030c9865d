// Package secret keeps secrets out of a bundle. It finds what a chart generates and what it takes
// from the user's values, and makes the generated Secrets at the site.
//
// A build renders a chart twice, with two sets of stand-ins for random values and the clock. What
// differs is generated. The bundle then carries a Recipe: as much of the chart as it takes to render that.
package secret

import (
	"encoding/base64"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/builder/internal/helm"
	"github.com/waybill-dev/waybill/builder/internal/object"
)

// A Chart is all that a rendering depends on.
type Chart struct {
	Files   helm.Files
	Request helm.Request
}

// A Place is a field in a chart's output.
type Place struct {
	Template string `yaml:"template"`
	// Index counts the template's objects.
	Index int      `yaml:"index"`
	Path  []string `yaml:"path,flow"`
	// InSecret says that the object is a Secret.
	InSecret bool `yaml:"inSecret,omitempty"`
}

// read renders the chart, and returns the text at each place.
func (c Chart) read(places []Place, source helm.Source) ([]string, error) {
	out, err := c.Files.Render(c.Request, source)
	if err != nil {
		return nil, err
	}
	parsed := map[string][]*object.Object{}
	texts := make([]string, len(places))
	for i, place := range places {
		objects, done := parsed[place.Template]
		if !done {
			// The problems may quote a password. What does not parse is missing below.
			objects, _ = out.Objects(place.Template)
			parsed[place.Template] = objects
		}
		var field *yaml.Node
		if 0 <= place.Index && place.Index < len(objects) {
			field = object.At(objects[place.Index].Node, place.Path)
		}
		if field == nil || field.Kind != yaml.ScalarNode {
			return nil, fmt.Errorf("%s did not render %s; it may lack quotes around a value", place.Template, strings.Join(place.Path, "."))
		}
		texts[i] = field.Value
	}
	return texts, nil
}

func isData(path []string) bool {
	return len(path) == 2 && (path[0] == "data" || path[0] == "stringData")
}

// decodings returns a text, and then what it holds in base64, twice over at most.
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

// holds reports whether a text has part in it, as it is or in base64.
func holds(text, part string) bool {
	for _, decoded := range decodings(text) {
		if strings.Contains(decoded, part) {
			return true
		}
	}
	return false
}

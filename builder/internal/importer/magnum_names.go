package importer

import (
	_ "embed"
	"regexp"
	"slices"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/builder/internal/label"
)

//go:embed magnum.yaml
var magnumFile string

// magnumNames is magnum.yaml, which explains the fields.
type magnumNames struct {
	Fields          map[string][]string `yaml:"fields"`
	GenericFields   []string            `yaml:"genericFields"`
	FalseMeansUnset []string            `yaml:"falseMeansUnset"`
	LongRows        []string            `yaml:"longRows"`
	Switches        []string            `yaml:"switches"`
	OffSwitches     map[string]string   `yaml:"offSwitches"`
	NodeLabels      []string            `yaml:"nodeLabels"`
	HeatVariables   map[string]string   `yaml:"heatVariables"`
	HeatOnly        *regexp.Regexp      `yaml:"heatOnly"`
}

var magnum = sync.OnceValue(func() *magnumNames {
	var names magnumNames
	if err := yaml.Unmarshal([]byte(magnumFile), &names); err != nil {
		panic(err) // the file is embedded, and every test reads it
	}
	return &names
})

// fieldName returns the API's name for a template field that counts as a label, or "" for any other field.
func fieldName(written string) string {
	written = label.Key(written)
	for name, aliases := range magnum().Fields {
		if name == written || slices.Contains(aliases, written) {
			return name
		}
	}
	return ""
}

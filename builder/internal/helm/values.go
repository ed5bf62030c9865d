package helm

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// Values are what Waybill adds to a component's .Values. docs/components.md describes them.
type Values struct {
	// Each label's value is a bool, an int, a string or a list of strings.
	Labels     map[string]any      `yaml:"labels"`
	Images     map[string]string   `yaml:"images"`
	Kubernetes Kubernetes          `yaml:"kubernetes"`
	Components map[string]bool     `yaml:"components"`
	Flags      map[string][]string `yaml:"flags"`
	Node       Node                `yaml:"node"`
}

// Kubernetes is the version that a release is for.
type Kubernetes struct {
	Version string `yaml:"version"`
	Minor   int    `yaml:"minor"`
	Suffix  string `yaml:"suffix"`
}

// Node is the node group that host templates are rendered for.
type Node struct {
	Group string `yaml:"group"`
	Role  string `yaml:"role"`
}

// addTo adds the values, which may be nil, to a chart's.
func (v *Values) addTo(merged map[string]any, facts Facts) {
	if v == nil {
		return
	}
	for key, added := range v.untyped() {
		// The flags have placeholders and escapes, since host files get them too.
		if key == "flags" && facts != nil {
			added = facts.fill(added)
		}
		// A chart may keep values of its own under the same keys.
		if own, ok := merged[key].(map[string]any); ok {
			maps.Copy(own, added.(map[string]any))
		} else {
			merged[key] = added
		}
	}
}

// untyped returns the values in the shapes that Helm's functions expect of parsed YAML.
func (v *Values) untyped() map[string]any {
	return map[string]any{
		"labels":     untypedMap(v.Labels),
		"images":     untypedMap(v.Images),
		"kubernetes": map[string]any{"version": v.Kubernetes.Version, "minor": v.Kubernetes.Minor, "suffix": v.Kubernetes.Suffix},
		"components": untypedMap(v.Components),
		"flags":      untypedMap(v.Flags),
		"node":       map[string]any{"group": v.Node.Group, "role": v.Node.Role},
	}
}

func untypedMap[T any](typed map[string]T) map[string]any {
	loose := make(map[string]any, len(typed))
	for key, value := range typed {
		loose[key] = value
		if words, ok := loose[key].([]string); ok {
			items := make([]any, len(words))
			for i, word := range words {
				items[i] = word
			}
			loose[key] = items
		}
	}
	return loose
}

// mergeLayers reads each layer as `helm --values` would. Later ones win.
func mergeLayers(layers []*yaml.Node) (map[string]any, error) {
	merged := map[string]any{}
	for _, layer := range layers {
		text, err := yaml.Marshal(layer)
		if err != nil {
			return nil, err
		}
		values, err := chartutil.ReadValues(text)
		if err != nil {
			return nil, fmt.Errorf("reading its values: %w", err)
		}
		keepWhole(layer, values)
		merged = mergeValues(merged, values)
	}
	return merged, nil
}

// mergeValuesDocuments merges the documents of a chart's values.yaml in order, as Helm 4 does. Helm 3's loader reads only the first.
func mergeValuesDocuments(c *chart.Chart) error {
	i := slices.IndexFunc(c.Raw, func(f *chart.File) bool { return f.Name == valuesFile })
	if i < 0 || !bytes.Contains(c.Raw[i].Data, []byte("\n---")) {
		return nil
	}
	c.Values = map[string]any{}
	// The reader can lose a last line that has no line break.
	text := slices.Concat(bytes.TrimSuffix(c.Raw[i].Data, []byte("\n")), []byte("\n"))
	documents := kubeyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for number := 1; ; number++ {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		var values chartutil.Values
		if err == nil {
			values, err = chartutil.ReadValues(document)
		}
		if err != nil {
			return fmt.Errorf("document %d of %s/%s: %w", number, c.ChartFullPath(), valuesFile, err)
		}
		c.Values = mergeValues(c.Values, values)
	}
}

// mergeValues returns base overridden by later. Maps are merged, and any other value is replaced.
func mergeValues(base, later map[string]any) map[string]any {
	merged := make(map[string]any, len(base))
	maps.Copy(merged, base)
	for key, value := range later {
		under, wasMap := merged[key].(map[string]any)
		if over, isMap := value.(map[string]any); wasMap && isMap {
			value = mergeValues(under, over)
		}
		merged[key] = value
	}
	return merged
}

// A Default is a scalar in a chart's default values, with the last key of its path.
type Default struct{ Key, Value string }

// Defaults returns the default values of the chart and of its subcharts.
func (f Files) Defaults() map[Default]bool {
	defaults := map[Default]bool{}
	var add func(key string, value any)
	add = func(key string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, item := range value {
				add(key, item)
			}
		case []any:
			for _, item := range value {
				add(key, item)
			}
		default:
			defaults[Default{key, fmt.Sprint(value)}] = true
		}
	}
	if root, err := f.load(); err == nil { // rendering reports it
		eachChart(root, func(c *chart.Chart) { add("", c.Values) })
	}
	return defaults
}

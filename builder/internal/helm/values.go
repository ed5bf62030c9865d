package helm

import (
	"fmt"

	"go.yaml.in/yaml/v3"
	"helm.sh/helm/v3/pkg/chartutil"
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
		merged = mergeValues(merged, values)
	}
	return merged, nil
}

package component

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/builder/internal/helm"
	"github.com/waybill-dev/waybill/builder/internal/release"
	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

const maxValuesSize = 4 << 20

// addValuesFile adds a file as one layer, with its documents merged in order as `helm --values` does.
func (c *Component) addValuesFile(file release.Path) problem.List {
	if file.IsRemote() {
		return problem.List{problem.Errorf(file.Origin, "%s is remote, and a values file cannot be locked", helm.PublicAddress(file.Value)).
			WithFix("download it and name the file")}
	}
	text, problems := c.FS.ReadText(file.Local(), maxValuesSize)
	if problems != nil {
		return problems
	}
	documents, problems := yamlfile.ParseAsKubernetes(file.Local(), text)
	merged := yamlfile.NewMap()
	for _, document := range documents {
		problems.Add(yamlfile.CheckInvisible(file.Local(), document)...)
		if document.Kind != yaml.MappingNode {
			return notAMap(problem.At(file.Local(), document.Line))
		}
		mergeInto(merged, document)
	}
	return append(problems, c.addValues(file.Local(), merged)...)
}

func mergeInto(base, later *yaml.Node) {
	index := make(map[string]int, len(base.Content)/2)
	for i := 0; i < len(base.Content); i += 2 {
		index[base.Content[i].Value] = i + 1
	}
	for key, value := range yamlfile.Entries(later) {
		switch i, exists := index[key.Value]; {
		case !exists:
			base.Content = append(base.Content, key, value)
		case base.Content[i].Kind == yaml.MappingNode && value.Kind == yaml.MappingNode:
			mergeInto(base.Content[i], value)
		default:
			base.Content[i] = value
		}
	}
}

func (c *Component) addValues(origin string, values *yaml.Node) problem.List {
	if values.Kind != yaml.MappingNode {
		return notAMap(origin)
	}
	values = yamlfile.Clone(values)
	restyle(values)
	c.Values = append(c.Values, values)
	return nil
}

func notAMap(origin string) problem.List {
	return problem.List{problem.Errorf(origin, "values must be a map").WithFix("write them as in the chart's values.yaml")}
}

// restyle picks styles that keep their meaning when the values are written out for Helm.
// The encoder adds line breaks to folded text, and quotes an empty value between braces.
func restyle(n *yaml.Node) {
	n.HeadComment, n.LineComment, n.FootComment = "", "", ""
	n.Style &^= yaml.FlowStyle
	switch {
	case yamlfile.IsNull(n):
		n.Value = "null"
	case n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0, strings.Contains(n.Value, "\n"):
		n.Style = n.Style&yaml.TaggedStyle | yaml.DoubleQuotedStyle
	}
	for _, child := range n.Content {
		restyle(child)
	}
}

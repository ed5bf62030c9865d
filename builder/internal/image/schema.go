package image

import (
	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/internal/yamlfile"
)

// schema reads a CRD. Only its defaults count, since the API server writes them into objects.
func (s *scanner) schema(n *yaml.Node, c scope) {
	for name, value := range yamlfile.Entries(n) {
		isDefault := name.Value == "default" && c.at != nil && c.at.key != "properties"
		if !isDefault && len(value.Content) == 0 {
			continue
		}
		inner := c
		inner.at, inner.isSchema = &location{parent: c.at, key: name.Value}, !isDefault
		switch {
		case !isDefault:
			s.schema(value, inner)
		case value.Kind == yaml.ScalarNode:
			// The tag may be the default of another property, so only a name that includes its tag counts.
			inner.aboutMachines = true
			s.value(s.setting(s.key(c.at.key), value, inner.at, inner), inner)
		default:
			inner.key = s.key(c.at.key)
			s.tree(value, inner)
		}
	}
	for i, item := range yamlfile.Items(n) {
		inner := c
		inner.at = &location{parent: c.at, index: i, isItem: true}
		s.schema(item, inner)
	}
}

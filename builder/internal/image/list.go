package image

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/internal/yamlfile"
)

var (
	flagPattern       = regexp.MustCompile(`^--?[a-zA-Z][\w.-]*$`)
	assignmentPattern = regexp.MustCompile(`^(-{0,2}[a-zA-Z_][\w.-]*)=`)
)

// list reads arguments and variables as settings of one scope, so that several of them may make up one name.
func (s *scanner) list(n *yaml.Node, c scope) {
	var settings []*setting
	flag := ""
	c.inMetadata = false
	for i, item := range n.Content {
		inner := c
		inner.at, inner.isInList = &location{parent: c.at, key: yamlfile.GetText(item, "name"), index: i, isItem: true}, true
		if scalar := scalarOf(item); scalar != nil {
			settings = append(settings, s.argument(scalar, flag, inner))
			flag = flagPattern.FindString(scalar.Value)
		} else if variable := s.variable(item, inner); variable != nil {
			settings = append(settings, variable)
		} else {
			settings = append(settings, s.parameter(item, inner)...)
			s.tree(item, inner)
		}
	}
	for _, v := range settings {
		c.aboutMachines = c.aboutMachines || (v.key.marksMachine && strings.HasPrefix(v.key.name, "-"))
	}
	c.isInList = true
	s.settings(settings, c)
}

// argument reads an item of a list: KEY=VALUE, the value of the flag before it, or one of the values of the list's own key.
func (s *scanner) argument(scalar *yaml.Node, flag string, c scope) *setting {
	v := s.setting(c.key, scalar, c.at, c)
	if assignment := assignmentPattern.FindStringSubmatch(v.text.value); assignment != nil && !strings.Contains(v.text.value, "\n") {
		flag, v.text = assignment[1], v.text.slice(len(assignment[0]), len(v.text.value))
	} else if flag == "" || strings.HasPrefix(v.text.value, "-") {
		return v
	}
	if k := s.key(flag); c.key.role != imageRole || k.saysImage {
		v.key = k
	}
	if strings.HasPrefix(flag, "--") || v.key.saysImage {
		v.at = &location{parent: &location{parent: c.at, startsText: true}, key: flag}
	}
	return v
}

// parameter reads the value and the default of an item that has more fields than a variable, if its name says image.
func (s *scanner) parameter(item *yaml.Node, c scope) []*setting {
	if !s.key(c.at.key).saysImage {
		return nil
	}
	var settings []*setting
	for _, name := range []string{"value", "default", "defaultValue"} {
		if value := scalarOf(yamlfile.Get(item, name)); value != nil {
			settings = append(settings, s.setting(s.key(c.at.key), value, &location{parent: c.at, key: name}, c))
		}
	}
	return settings
}

// variable reads an item with a name and a value, as in a container's env. It returns nil for any other.
func (s *scanner) variable(item *yaml.Node, c scope) *setting {
	if len(item.Content) != 4 || c.at.key == "" {
		return nil
	}
	if value := scalarOf(yamlfile.Get(item, "value")); value != nil {
		return s.setting(s.key(c.at.key), value, &location{parent: c.at, key: "value"}, c)
	}
	if yamlfile.Get(item, "valueFrom") != nil {
		return s.setting(s.key(c.at.key), yamlfile.NewText(""), c.at, c)
	}
	return nil
}

package importer

import (
	"bytes"
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/builder/internal/resolve"
	"github.com/waybill-dev/waybill/internal/yamlfile"
)

// Write returns the release file. If the input was a release file too, everything but its labels stays as it is.
func (i *Import) Write() ([]byte, error) {
	root := i.root()
	for _, group := range slices.Sorted(maps.Keys(i.layers)) {
		keys := []string{"labels"}
		if group != "" {
			keys = []string{"nodeGroups", group, "labels"}
		}
		old := yamlfile.Get(root, keys...)
		if labels := i.labels(group, old); labels.Content != nil || old != nil {
			yamlfile.Set(root, labels, keys...)
		}
	}
	if i.components != nil {
		entries := slices.Concat(yamlfile.Items(yamlfile.Get(root, "components")), i.components)
		yamlfile.Set(root, &yaml.Node{Kind: yaml.SequenceNode, Content: entries}, "components")
	}
	var out bytes.Buffer
	if i.isForeign() {
		out.WriteString("# Imported from Magnum's labels. This describes a new cluster; it is no upgrade path for a running one.\n")
	}
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := cmp.Or(encoder.Encode(root), encoder.Close()); err != nil {
		return nil, err
	}
	i.listLeftOut(&out)
	return out.Bytes(), nil
}

var notInNamePattern = regexp.MustCompile(`[^a-z0-9]+`)

func (i *Import) root() *yaml.Node {
	name, version := i.set.Overrides.Name.Value, i.set.Overrides.Version.Value
	root := yamlfile.NewMap()
	if i.isForeign() {
		const longestName = 53
		title := notInNamePattern.ReplaceAllString(strings.ToLower(i.set.File.Title), "-")
		name = cmp.Or(name, strings.Trim(title[:min(len(title), longestName)], "-"), "cluster")
		version = cmp.Or(version, "0.1.0")
		yamlfile.Set(root, yamlfile.NewText(yamlfile.APIVersion), "apiVersion")
		yamlfile.Set(root, yamlfile.NewText("Release"), "kind")
	} else {
		root = yamlfile.Clone(i.set.File.Root)
	}
	if name != "" {
		yamlfile.Set(root, yamlfile.NewText(name), "name")
	}
	if version != "" {
		yamlfile.Set(root, yamlfile.NewText(version), "version")
	}
	return root
}

// labels returns a layer's map, kube_tag first. It keeps the comments in old, the map that the file had.
func (i *Import) labels(group string, old *yaml.Node) *yaml.Node {
	l, labels := i.layers[group], yamlfile.NewMap()
	comments := map[string][2]string{}
	for key, value := range yamlfile.Entries(old) {
		comments[label.Key(key.Value)] = [2]string{key.HeadComment, value.LineComment}
	}
	names := slices.Concat(l.names(), slices.Collect(maps.Keys(l.inherited)))
	slices.Sort(names)
	names = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == label.KubeTag })
	for _, name := range slices.Insert(names, 0, label.KubeTag) {
		if value := i.value(l, name); value != nil {
			key := yamlfile.NewText(name)
			key.HeadComment, value.LineComment = comments[name][0], cmp.Or(value.LineComment, comments[name][1])
			labels.Content = append(labels.Content, key, value)
		}
	}
	return labels
}

// value returns the value to write for a label, or nil to leave the label out.
func (i *Import) value(l *layer, name string) *yaml.Node {
	s, isSet := l.settings[name]
	inherited, isInherited := l.inherited[name]
	spec := i.set.Catalogue.Labels[name]
	switch {
	case isSet && isInherited && s.Origin == inherited.Origin && s.Value == inherited.Value:
		return nil
	case isSet && !s.Unset && spec != nil && spec.Type != label.Secret && strings.TrimSpace(s.Value) != "":
	case isInherited, s.Unset:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Value: "null"}
	default:
		return nil
	}
	text, _ := spec.Canonical(s.Value) // a set with errors is not written
	value := yamlfile.NewText(text)
	// Other YAML readers take Off for false.
	if _, isBoolWord := yamlfile.ParseBool(text); spec.Type == label.Bool || spec.Type == label.Int {
		value.Tag = ""
	} else if isBoolWord {
		value.Style = yaml.DoubleQuotedStyle
	}
	if s.Origin == magnumDefault {
		value.LineComment = magnumDefault
	}
	return value
}

// listLeftOut keeps, as comments, the labels that someone may still need.
func (i *Import) listLeftOut(out *bytes.Buffer) {
	for _, section := range []struct{ status, heading string }{
		{label.InfrastructureOnly, "Left to whatever makes the machines"},
		{label.NotBuiltIn, "Not built in"},
		{resolve.Unknown, "Unknown to Waybill"},
	} {
		heading := "\n# " + section.heading + ":\n"
		for _, line := range i.Plan.Labels {
			if line.Status == section.status && line.Origin != i.layers[""].inherited[line.Name].Origin {
				out.WriteString(heading + strings.TrimRight("#   "+label.Excerpt(line.Name)+": "+label.Excerpt(line.Value), " ") + "\n")
				heading = ""
			}
		}
	}
}

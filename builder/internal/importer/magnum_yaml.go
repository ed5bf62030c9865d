package importer

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

// evidence is a reason to believe that a map is a template, the strongest first. Only a file's maps with the strongest evidence count.
type evidence int

const (
	moduleArguments evidence = iota
	labelsWithFields
	labelsKey
	labelsVariable
	flatMap
	evidenceCount
)

// A candidate is a map that may be a template.
type candidate struct {
	// name is the map's key in its parent. labels is its label set, and fields is the map that holds that, or nil if there is none.
	name           string
	fields, labels *yaml.Node
}

// yamlReader reads `show` as JSON or YAML, Ansible variables and tasks, and a plain map of labels.
type yamlReader struct {
	yamlfile.Decoder
	candidates [evidenceCount][]candidate
	commands   []*yaml.Node
	// variables holds the values of keys that may hold a label set, for "{{ name }}".
	variables map[string][]*yaml.Node
}

func readYAML(file, text string) (templateList, problem.List) {
	documents, problems := yamlfile.Parse(file, text)
	for _, document := range documents {
		problems.Add(yamlfile.CheckInvisible(file, document)...)
	}
	if problems != nil {
		return nil, problems
	}
	r := &yamlReader{Decoder: yamlfile.Decoder{File: file}, variables: map[string][]*yaml.Node{}}
	for _, root := range documents {
		r.find("", fromFieldList(root), 0)
	}
	var templates templateList
	i := slices.IndexFunc(r.candidates[:], func(candidates []candidate) bool { return candidates != nil })
	if i >= 0 && (r.commands == nil || evidence(i) <= labelsWithFields) {
		for _, s := range r.candidates[i][:min(len(r.candidates[i]), maxTemplates+1)] {
			templates = append(templates, r.template(s))
		}
	}
	for _, n := range r.commands {
		more, problems := readCommandsAt(file, n.Value, n.Line)
		templates, r.Problems = append(templates, more...), append(r.Problems, problems...)
	}
	return templates, r.Problems
}

// fromFieldList turns the [{"Field": …, "Value": …}] of early clients into a map.
func fromFieldList(n *yaml.Node) *yaml.Node {
	fields := yamlfile.NewMap()
	fields.Line = n.Line
	for _, item := range yamlfile.Items(n) {
		name, value := yamlfile.Get(item, "Field"), yamlfile.Get(item, "Value")
		if name == nil || value == nil {
			return n
		}
		fields.Content = append(fields.Content, name, value)
	}
	if fields.Content == nil {
		return n
	}
	return fields
}

func (r *yamlReader) find(name string, n *yaml.Node, depth int) {
	switch n.Kind {
	case yaml.ScalarNode:
		if strings.Contains(n.Value, "--") && hasCommand(n.Value) {
			r.commands = append(r.commands, n)
		}
	case yaml.SequenceNode:
		for _, item := range n.Content {
			r.find(name, item, depth+1)
		}
	case yaml.MappingNode:
		r.findInMap(name, n, depth)
	}
}

func (r *yamlReader) findInMap(name string, n *yaml.Node, depth int) {
	s := candidate{name: name, fields: n}
	hasField, hasTag, isFlat := false, false, len(n.Content) > 0
	for key, value := range yamlfile.Entries(n) {
		switch k := label.Key(key.Value); {
		case k == "labels":
			s.labels = value
		case k == "metadata" || strings.HasPrefix(k, "labels_"):
			// Kubernetes' labels, and those of the parent that `show` adds.
		case holdsLabels(k):
			r.candidates[labelsVariable] = append(r.candidates[labelsVariable], candidate{name: key.Value, labels: value})
			r.variables[key.Value] = append(r.variables[key.Value], value)
		default:
			hasField = hasField || (fieldName(k) != "" && !slices.Contains(magnum().GenericFields, k)) ||
				strings.HasPrefix(k, "cluster_template")
			hasTag, isFlat = hasTag || k == label.KubeTag, isFlat && value.Kind != yaml.MappingNode
			r.find(key.Value, value, depth+1)
		}
	}
	add := func(c evidence) { r.candidates[c] = append(r.candidates[c], s) }
	switch {
	case strings.HasSuffix(name, "coe_cluster_template") || strings.HasSuffix(name, "coe_cluster"):
		s.name = ""
		add(moduleArguments)
	case s.labels != nil && (hasField || mentionsTag(s.labels)), !hasTag && isFlat && yamlfile.Get(n, "coe") != nil:
		add(labelsWithFields)
	case s.labels != nil:
		add(labelsKey)
	case hasTag, depth == 0 && isFlat:
		s.fields, s.labels = nil, n
		add(flatMap)
	}
}

func mentionsTag(labels *yaml.Node) bool {
	return strings.Contains(label.Key(labels.Value), label.KubeTag) ||
		slices.ContainsFunc(labels.Content, func(n *yaml.Node) bool { return strings.HasPrefix(label.Key(n.Value), label.KubeTag) })
}

func (r *yamlReader) template(s candidate) *template {
	t := &template{origin: r.At(cmp.Or(s.fields, s.labels)), address: s.name}
	seen := false
	for key, value := range yamlfile.Entries(s.fields) {
		if label.Key(key.Value) != "labels" {
			t.addField(r.setting(key, value))
			continue
		}
		if seen {
			r.Problems.Add(problem.Errorf(r.At(key), "`labels` is set twice").WithFix("merge the two"))
		}
		seen = true
	}
	labels := s.labels
	if yamlfile.IsNull(labels) {
		return t
	}
	if values := r.variables[strings.Trim(labels.Value, "{} ")]; len(values) == 1 && label.Template.Is(labels.Value) {
		labels = values[0]
	}
	for key, value := range yamlfile.Entries(labels) {
		t.add(entry{Setting: r.setting(key, value), literal: true})
	}
	for _, item := range append(slices.Clip(yamlfile.Items(labels)), labels) {
		if item.Kind == yaml.ScalarNode {
			r.Problems.Add(t.addText(r.At(item), item.Value, false)...)
		} else if item != labels {
			r.Expect("an item of labels", item, yaml.ScalarNode)
		}
	}
	return t
}

func (r *yamlReader) setting(key, value *yaml.Node) label.Setting {
	s := label.Setting{Name: key.Value, Origin: r.At(key), Unset: yamlfile.IsNull(value)}
	scratch := yamlfile.Decoder{}
	text, ok := label.ValueOf(&scratch, key.Value, value)
	s.Value = text
	switch {
	case value.Tag == "!vault":
		s.Value, s.Err = "", label.Unfilled("its value", "encrypted with Ansible Vault")
	case !ok && value.Kind == yaml.MappingNode && len(value.Content) > 0 && value.Content[0].Kind == yaml.MappingNode:
		// Without quotes, {{ name }} is a map in a map.
		s.Err = label.Unfilled("{{ … }}", "an unexpanded template expression")
	case !ok:
		s.Err = &label.ValueError{Message: "its value is not text", Fix: "write one value, in quotes if it has brackets, braces or a colon"}
	}
	return s
}

package image

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/builder/internal/release"
	"github.com/waybill-dev/waybill/internal/yamlfile"
)

// maxNesting is how many documents deep a scan goes before it reads the rest as plain words.
const maxNesting = 8

// A scanner reads objects and host files, and lists their candidates. It changes nothing.
type scanner struct {
	keys map[string]*key
	// matched holds the entries of imagePaths that have led to a name.
	matched map[release.ImagePath]bool

	// The remaining fields are reset for each object or file.
	paths      []release.ImagePath
	declared   map[*yaml.Node][]release.ImagePath
	candidates []*candidate
	// partKeys holds the keys that have named the last part of a split name.
	partKeys map[*key]bool
}

// A scope holds what the context implies about the values of one map, list or text.
type scope struct {
	at  *location
	key *key
	// document is the text that the tree was parsed from, and nil in the object itself.
	document *text
	nesting  int
	// generated is Search.Generated.
	generated map[string]string
	// shared holds the registry and the tag that a name inherits if it has none of its own.
	shared   *group
	declared []release.ImagePath

	// kind is that of the object or document. depth counts the keys from there.
	kind  string
	depth int
	// isStrict makes a container's image that does not parse an error. isWorkload does so for a pattern too.
	isStrict, isWorkload bool

	isContainer, isEncoded, isHidden, isSchema           bool
	aboutMachines, aboutLabels, aboutSources, isProse    bool
	inMetadata, describesObject, qualifiedOnly, isInList bool
}

// A setting is a value with the key, flag or variable that it belongs to.
type setting struct {
	key  *key
	text *text
	at   *location
	// isName is true if the value is an image's whole name, whatever it looks like.
	isName   bool
	declared []release.ImagePath
	// isLoose is true if the setting may be a line of code, in which a single word is a variable.
	isLoose bool
	// isPart is true once the value has been read as a part of a split name.
	isPart bool
}

func (s *scanner) key(name string) *key {
	if s.keys[name] == nil {
		s.keys[name] = parseKey(name)
	}
	return s.keys[name]
}

func (s *scanner) scanObject(o *object.Object, paths []release.ImagePath, generated map[string]string) []*candidate {
	group := o.ID().Group
	return s.scan(paths, func() {
		isWorkload := group == "" || group == "apps" || group == "batch"
		s.root(o.Node, scope{key: s.key(""), generated: generated, isStrict: true, isWorkload: isWorkload})
	})
}

// scanFile reads a host file, whose content is the value of node.
func (s *scanner) scanFile(name string, node *yaml.Node, isData bool, paths []release.ImagePath) []*candidate {
	return s.scan(paths, func() {
		content := &text{value: node.Value, field: &field{node: node}}
		s.value(&setting{key: s.key(name), text: content, isLoose: true}, scope{key: s.key(""), isStrict: isData, isWorkload: isData})
	})
}

func (s *scanner) scan(paths []release.ImagePath, read func()) []*candidate {
	s.paths, s.declared, s.candidates, s.partKeys = paths, map[*yaml.Node][]release.ImagePath{}, nil, map[*key]bool{}
	read()
	// Where `image` is otherwise one part of a name, a single word there is a name that lacks its other parts.
	return slices.DeleteFunc(s.candidates, func(c *candidate) bool { return c.onlyWord != nil && s.partKeys[c.onlyWord] })
}

// root reads an object, or a document that may be one.
func (s *scanner) root(n *yaml.Node, c scope) {
	o := &object.Object{Node: n}
	c.kind, c.depth, c.isSchema = o.Kind(), 0, o.IsCRD()
	c.aboutMachines = c.aboutMachines || s.key(c.kind).aboutMachines
	c.isHidden = c.isSchema
	// A controller hands these values to a chart that may put a registry of its own before a name.
	c.qualifiedOnly = c.qualifiedOnly || fetchesChart(o)
	for _, path := range s.paths {
		if path.Kind == c.kind {
			for _, target := range atPath(n, strings.FieldsFunc(path.Path, func(r rune) bool { return strings.ContainsRune("./[*]", r) })) {
				s.declared[target] = append(s.declared[target], path)
			}
		}
	}
	s.tree(n, c)
}

// atPath returns the nodes under keys, walking every list on the way.
func atPath(n *yaml.Node, keys []string) []*yaml.Node {
	switch {
	case n == nil:
		return nil
	case n.Kind == yaml.SequenceNode:
		var found []*yaml.Node
		for _, item := range n.Content {
			found = append(found, atPath(item, keys)...)
		}
		return found
	case len(keys) == 0:
		return []*yaml.Node{n}
	}
	return atPath(yamlfile.Get(n, keys[0]), keys[1:])
}

func (s *scanner) tree(n *yaml.Node, c scope) {
	c.declared = s.declared[n]
	switch {
	case c.isSchema:
		s.schema(n, c)
	case n.Kind == yaml.MappingNode:
		s.mapping(n, c)
	case n.Kind == yaml.SequenceNode:
		s.list(n, c)
	case n.Kind == yaml.AliasNode:
		// Nested values are scanned at the anchor.
		s.settings(s.scalars(n.Alias, c), c)
	}
}

// under returns the scope of the value of a key.
func (c scope) under(k *key, at *location) scope {
	c.isEncoded = c.depth == 0 && ((c.kind == "Secret" && k.name == "data") || (c.kind == "ConfigMap" && k.name == "binaryData"))
	if k.name == "metadata" {
		c.describesObject = c.depth == 0 && c.kind != "Pod" && c.kind != ""
	}
	c.inMetadata = k.name == "metadata"
	c.isContainer = k.name == "containers" || k.name == "initContainers" || k.name == "ephemeralContainers"
	c.aboutMachines = (c.aboutMachines || k.aboutMachines) && !k.aboutContainers
	c.aboutLabels, c.aboutSources, c.isProse = k.aboutLabels, k.aboutSources, k.isProse
	c.key, c.at, c.depth, c.isInList = k, at, c.depth+1, false
	return c
}

func (s *scanner) mapping(n *yaml.Node, c scope) {
	c.isHidden = c.isHidden || c.inMetadata
	if global := yamlfile.Get(n, "global"); global != nil {
		c.shared = sharedOf(groupsOf(s.scalars(global, c.under(s.key("global"), &location{parent: c.at, key: "global"}))), c.shared)
	}
	for name := range yamlfile.Entries(n) {
		k := s.key(name.Value)
		c.aboutMachines, c.aboutSources = c.aboutMachines || k.marksMachine, c.aboutSources || k.marksSource
	}
	c.shared = s.settings(s.scalars(n, c), c)
	for name, value := range yamlfile.Entries(n) {
		if c.document != nil && name.Kind == yaml.ScalarNode {
			s.words(c.textOf(name, c.at), c.at, c)
		}
		if scalarOf(value) == nil && name.Tag != "!!merge" {
			s.tree(value, c.under(s.key(name.Value), &location{parent: c.at, key: name.Value}))
		} else if name.Tag == "!!merge" && value.Kind == yaml.MappingNode {
			s.tree(value, c)
		}
	}
}

// scalarOf returns the scalar that a node is or refers to, or nil.
func scalarOf(n *yaml.Node) *yaml.Node {
	if n != nil && n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if n == nil || n.Kind != yaml.ScalarNode {
		return nil
	}
	return n
}

// scalars returns the entries of a map that hold text, with those that a merge key brings.
func (s *scanner) scalars(n *yaml.Node, c scope) []*setting {
	var settings []*setting
	add := func(name string, value *yaml.Node) {
		value = scalarOf(value)
		if value == nil || (c.inMetadata && (name == "name" || name == "namespace" || name == "generateName")) {
			return
		}
		v := s.setting(s.key(name), value, &location{parent: c.at, key: name}, c)
		v.isName = (c.isContainer && name == "image") || (name == "reference" && c.isImageVolume())
		settings = append(settings, v)
	}
	for name, value := range yamlfile.Entries(n) {
		add(name.Value, value)
	}
	if merged := yamlfile.Get(n, "<<"); merged != nil {
		for name, value := range yamlfile.Entries(merged.Alias) {
			if yamlfile.Get(n, name.Value) == nil {
				add(name.Value, value)
			}
		}
	}
	return settings
}

var volumeImagePattern = regexp.MustCompile(`/volumes/\d+/image$`)

func (c scope) isImageVolume() bool {
	return c.key.name == "image" && volumeImagePattern.MatchString(c.at.pointer())
}

func (s *scanner) setting(k *key, scalar *yaml.Node, at *location, c scope) *setting {
	return &setting{key: k, text: c.textOf(scalar, at), at: at, declared: s.declared[scalar]}
}

func (c scope) textOf(scalar *yaml.Node, at *location) *text {
	t := &text{value: scalar.Value}
	if c.document == nil {
		t.field = &field{node: scalar, at: at, hidden: c.isHidden}
		if standIn, ok := c.generated[scalar.Value]; ok {
			t.value, t.field.generated = standIn, true
		}
	} else {
		t.field, t.outer, t.scalar = c.document.field, c.document, scalar
	}
	switch {
	case yamlfile.IsNull(scalar), c.isEncoded && c.document != nil:
		t.value = ""
	case c.isEncoded:
		t.value, t.field.base64 = decode(t.value), true
	}
	return t
}

// decode returns the text that is in base64, or "" if it is not text.
func decode(encoded string) string {
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || !utf8.Valid(decoded) {
		return ""
	}
	return string(decoded)
}

// settings reads the values of one scope, and returns what names below it inherit.
func (s *scanner) settings(settings []*setting, c scope) *group {
	shared := s.splits(settings, c)
	for _, v := range settings {
		// An object's own annotations only describe it, unless the key says "image", in which case a controller may pull it.
		if v.text.value != "" && (!c.describesObject || v.key.role == imageRole) {
			s.value(v, c)
		}
	}
	return shared
}

// value reads one value: as names, as a document, or as plain text.
func (s *scanner) value(v *setting, c scope) {
	isWhole := !v.isPart && s.names(v, c)
	if isWhole || !strings.ContainsAny(v.text.value, ":/= ") {
		return
	}
	c.aboutLabels, c.isProse = (c.aboutLabels || v.key.aboutLabels) && !v.key.saysImage, c.isProse || v.key.isProse
	if c.nesting < maxNesting && !c.isProse && !c.aboutLabels && (mayHoldSettings(v.text.value) || v.key.role == imageRole) {
		inner := scope{
			at: &location{parent: v.at, startsText: true}, key: v.key, nesting: c.nesting + 1, qualifiedOnly: c.qualifiedOnly,
			isStrict: c.isStrict && v.at == nil, isWorkload: c.isWorkload && v.at == nil,
		}
		if s.documents(v.text, inner) {
			return
		}
		s.lines(v.text, inner)
	}
	s.words(v.text, v.at, c)
}

func mayHoldSettings(text string) bool {
	text = strings.ToLower(text)
	hints := []string{"image", "img", "repo", "registry", "hub", "tag"}
	return slices.ContainsFunc(hints, func(hint string) bool { return strings.Contains(text, hint) })
}

// documents reads text as YAML or JSON, and reports whether it is that.
func (s *scanner) documents(t *text, c scope) bool {
	if !strings.ContainsAny(t.value, "\n{[") && !strings.Contains(t.value, ": ") {
		return false
	}
	if strings.HasPrefix(t.value, "\ufeff") {
		t = t.slice(len("\ufeff"), len(t.value))
	}
	roots := parseDocuments(t.value)
	c.document = t
	for _, root := range roots {
		s.root(root, c)
	}
	return roots != nil
}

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

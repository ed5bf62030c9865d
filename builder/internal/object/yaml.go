package object

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

// Parse reads the objects in a file. It replaces each List with its items.
func Parse(file, text string) ([]*Object, problem.List) {
	documents, problems := yamlfile.ParseAsKubernetes(file, text)
	var (
		objects []*Object
		add     func(n *yaml.Node)
	)
	add = func(n *yaml.Node) {
		o := &Object{Node: n, Origin: problem.At(file, n.Line)}
		o.nameHook()
		switch items := yamlfile.Get(n, "items"); {
		case n.Kind == yaml.MappingNode && len(n.Content) == 0:
		case strings.HasSuffix(o.Kind(), "List") && items != nil:
			for _, item := range yamlfile.Items(items) {
				add(item)
			}
		case o.APIVersion() == "" || o.Kind() == "" || o.Name() == "":
			problems.Add(problem.Errorf(o.Origin, "this is not a Kubernetes object with a name").
				WithFix("give it apiVersion, kind and metadata.name; generateName cannot be applied twice"))
		default:
			readAsKubernetes(n)
			dropEmptyMetadata(n)
			objects = append(objects, o)
		}
	}
	for _, document := range documents {
		add(document)
	}
	return objects, problems
}

var oldBoolPattern = regexp.MustCompile(`^(?:y|Y|yes|Yes|YES|on|On|ON|n|N|no|No|NO|off|Off|OFF)$`)

// readAsKubernetes gives each scalar the type that it has in YAML 1.1, which kubectl and Helm use.
func readAsKubernetes(root *yaml.Node) {
	yamlfile.Walk(root, func(n *yaml.Node) {
		if n.Kind != yaml.ScalarNode {
			return
		}
		switch {
		case n.Tag == "!!bool", n.Style == 0 && len(n.Value) <= len("yes") && oldBoolPattern.MatchString(n.Value):
			value, _ := yamlfile.ParseBool(n.Value)
			n.Tag, n.Value = "!!bool", strconv.FormatBool(value)
		case n.Tag == "!!null":
			n.Value = "null"
		case n.Tag == "!!int", n.Tag == "!!float":
			n.Tag, n.Value = canonicalNumber(n)
		default:
			n.Tag = "!!str"
		}
	})
}

// canonicalNumber writes octal as decimal, and 1e+06, which is how Helm prints a large value, as an integer.
func canonicalNumber(n *yaml.Node) (tag, value string) {
	digits := strings.ReplaceAll(n.Value, "_", "")
	if i, err := strconv.ParseInt(digits, 0, 64); err == nil {
		return "!!int", strconv.FormatInt(i, 10)
	}
	const largestExact = 1 << 53
	if f, err := strconv.ParseFloat(digits, 64); err == nil && f == float64(int64(f)) && max(f, -f) < largestExact {
		return "!!int", strconv.FormatInt(int64(f), 10)
	}
	return n.Tag, n.Value
}

// dropEmptyMetadata removes what kustomize would remove, so that Helm and kustomize print the same objects.
func dropEmptyMetadata(n *yaml.Node) {
	metadata := yamlfile.Get(n, "metadata")
	for _, key := range []string{"annotations", "labels", "creationTimestamp", "namespace"} {
		if value := yamlfile.Get(metadata, key); yamlfile.IsNull(value) || (len(value.Content) == 0 && value.Value == "") {
			yamlfile.Delete(metadata, key)
		}
	}
}

// Encode writes objects as one YAML stream.
func Encode(objects []*Object) ([]byte, error) {
	documents := make([][]byte, len(objects))
	for i, o := range objects {
		var err error
		documents[i], err = EncodeNode(o.Node)
		if err != nil {
			return nil, fmt.Errorf("writing %s: %w", o, err)
		}
	}
	return bytes.Join(documents, []byte("---\n")), nil
}

// EncodeNode puts a tree in canonical form and writes it.
func EncodeNode(root *yaml.Node) ([]byte, error) { return yamlfile.Marshal(Canonical(root)) }

// Canonical puts a tree in canonical form and returns it: keys sorted, no
// comments, and quotes only where a reader could mistake the text.
func Canonical(root *yaml.Node) *yaml.Node {
	yamlfile.Walk(root, func(n *yaml.Node) {
		restyle(n)
		if n.Kind == yaml.MappingNode {
			sortKeys(n)
		}
	})
	return root
}

// YAML 1.1 parsers do not read these as strings: numbers in base 60, and the keys = and <<.
var oldScalarPattern = regexp.MustCompile(`^(?:[-+]?[0-9][0-9_]*(?::[0-5]?[0-9])+(?:\.[0-9_]*)?|=|<<)$`)

func restyle(n *yaml.Node) {
	n.Style, n.HeadComment, n.LineComment, n.FootComment = 0, "", "", ""
	if n.Kind != yaml.ScalarNode {
		n.Tag = ""
		return
	}
	text := n.Value
	switch {
	case n.Tag != "!!str" || text == "":
	case strings.Contains(text, "\n"):
		// A block scalar cannot safely start or end with white space, because Helm trims documents.
		if body := strings.TrimSuffix(text, "\n"); body == "" || strings.TrimSpace(body) != body {
			n.Style = yaml.DoubleQuotedStyle
		}
	case len(text) <= len("yes") && oldBoolPattern.MatchString(text), text[0] <= '=' && oldScalarPattern.MatchString(text):
		n.Style = yaml.DoubleQuotedStyle
	}
	if strings.Contains(text, HelmErased) {
		n.Style = yaml.DoubleQuotedStyle
	}
}

// HelmErased is text that Helm deletes from whatever it renders. EncodeNode
// keeps it between double quotes, where a chart can write it with an escape.
const HelmErased = "<no value>"

// sortKeys sorts a map's keys. Like Helm, it keeps only the last value of a repeated key.
func sortKeys(n *yaml.Node) {
	entries := make([][2]*yaml.Node, 0, len(n.Content)/2)
	for key, value := range yamlfile.Entries(n) {
		key.Tag = "!!str"
		restyle(key)
		entries = append(entries, [2]*yaml.Node{key, value})
	}
	slices.SortStableFunc(entries, func(a, b [2]*yaml.Node) int { return cmp.Compare(a[0].Value, b[0].Value) })
	n.Content = n.Content[:0]
	for i, entry := range entries {
		if i+1 == len(entries) || entries[i+1][0].Value != entry[0].Value {
			n.Content = append(n.Content, entry[0], entry[1])
		}
	}
}

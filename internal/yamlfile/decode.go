package yamlfile

import (
	"encoding"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/internal/typo"
	"github.com/waybill-dev/waybill/problem"
)

// Origin is "file:line". Decode sets an untagged struct field of this type to where the struct starts.
type Origin = string

// Text is a scalar and where it was written.
type Text struct {
	Value  string
	Origin Origin
}

// An Unmarshaler decodes itself from a node, and reports its problems to the Decoder.
type Unmarshaler interface {
	UnmarshalNode(d *Decoder, field string, n *yaml.Node)
}

// A Decoder fills Go values from the nodes of one file, and gathers the problems.
type Decoder struct {
	File     string
	Problems problem.List
}

// At returns the origin of a node.
func (d *Decoder) At(n *yaml.Node) Origin { return problem.At(d.File, n.Line) }

// Decode stores n in the value that out points to. Messages refer to n as field. A struct's fields are matched by their yaml tags, and
// any other key is an error. A null leaves the zero value.
func (d *Decoder) Decode(field string, n *yaml.Node, out any) {
	d.decode(field, n, reflect.ValueOf(out).Elem())
}

func (d *Decoder) decode(field string, n *yaml.Node, out reflect.Value) {
	if IsNull(n) {
		return
	}
	switch target := out.Addr().Interface().(type) {
	case **yaml.Node:
		*target = n
	case Unmarshaler:
		target.UnmarshalNode(d, field, n)
	case *Text:
		if d.Expect(field, n, yaml.ScalarNode) {
			*target = Text{strings.TrimSpace(n.Value), d.At(n)}
		}
	case encoding.TextUnmarshaler:
		if !d.Expect(field, n, yaml.ScalarNode) {
			return
		}
		if err := target.UnmarshalText([]byte(n.Value)); err != nil {
			d.Problems.Add(problem.Errorf(d.At(n), "%s: %v", field, err).WithFix("correct the value of %s", field))
		}
	default:
		d.decodeByKind(field, n, out)
	}
}

func (d *Decoder) decodeByKind(field string, n *yaml.Node, out reflect.Value) {
	switch out.Kind() {
	case reflect.Pointer:
		out.Set(reflect.New(out.Type().Elem()))
		d.decode(field, n, out.Elem())
	case reflect.Struct:
		if d.Expect(field, n, yaml.MappingNode) {
			d.decodeStruct(field, n, out)
		}
	case reflect.Map:
		out.Set(reflect.MakeMap(out.Type()))
		for key, value := range d.Entries(field, n) {
			item := reflect.New(out.Type().Elem()).Elem()
			d.decode(key.Value, value, item)
			out.SetMapIndex(reflect.ValueOf(key.Value).Convert(out.Type().Key()), item)
		}
	case reflect.Slice:
		if !d.Expect(field, n, yaml.SequenceNode) {
			return
		}
		items := slices.DeleteFunc(slices.Clone(n.Content), IsNull)
		out.Set(reflect.MakeSlice(out.Type(), len(items), len(items)))
		for i, item := range items {
			d.decode("an item of "+field, item, out.Index(i))
		}
	default:
		if d.Expect(field, n, yaml.ScalarNode) {
			d.decodeScalar(field, n, out)
		}
	}
}

func (d *Decoder) decodeScalar(field string, n *yaml.Node, out reflect.Value) {
	switch out.Kind() {
	case reflect.Bool:
		value, ok := ParseBool(n.Value)
		if !ok {
			d.Problems.Add(problem.Errorf(d.At(n), "%s is %q, which is not a boolean", field, n.Value).WithFix("write true or false"))
		}
		out.SetBool(value)
	case reflect.Int:
		value, err := strconv.Atoi(n.Value)
		if err != nil {
			d.Problems.Add(problem.Errorf(d.At(n), "%s is %q, which is not a whole number", field, n.Value).WithFix("write digits only"))
		}
		out.SetInt(int64(value))
	default:
		out.SetString(n.Value)
	}
}

func (d *Decoder) decodeStruct(field string, n *yaml.Node, out reflect.Value) {
	fields := map[string]reflect.Value{}
	for _, f := range reflect.VisibleFields(out.Type()) {
		name, _, _ := strings.Cut(f.Tag.Get("yaml"), ",")
		switch {
		case name != "" && name != "-":
			fields[name] = out.FieldByIndex(f.Index)
		case f.Name == "Origin":
			out.FieldByIndex(f.Index).SetString(d.At(n))
		}
	}
	for key, value := range d.Entries(field, n) {
		if target, ok := fields[key.Value]; ok {
			d.decode(key.Value, value, target)
			continue
		}
		names := slices.Sorted(maps.Keys(fields))
		p := problem.Errorf(d.At(key), "unknown field %q", key.Value).
			WithFix("remove it; the fields here are %s", strings.Join(names, ", "))
		if nearest := typo.Nearest(key.Value, names); nearest != "" {
			p = p.WithFix("did you mean %q?", nearest)
		}
		d.Problems.Add(p)
	}
}

// Entries yields the entries of n. It adds a problem if n is not a map, and for each repeated key.
func (d *Decoder) Entries(field string, n *yaml.Node) func(yield func(key, value *yaml.Node) bool) {
	return func(yield func(key, value *yaml.Node) bool) {
		if !d.Expect(field, n, yaml.MappingNode) {
			return
		}
		lines := map[string]int{}
		for key, value := range Entries(n) {
			if first, repeated := lines[key.Value]; repeated {
				d.Problems.Add(problem.Errorf(d.At(key), "%q is set twice, here and on line %d", key.Value, first).
					WithFix("remove one of them"))
				continue
			}
			lines[key.Value] = key.Line
			if d.Expect("a key of "+field, key, yaml.ScalarNode) && !yield(key, value) {
				return
			}
		}
	}
}

// Expect reports whether n is of that kind, and adds a problem if it is not.
func (d *Decoder) Expect(field string, n *yaml.Node, kind yaml.Kind) bool {
	if n.Kind == kind {
		return true
	}
	names := map[yaml.Kind]string{yaml.ScalarNode: "a single value", yaml.SequenceNode: "a list", yaml.MappingNode: "a map"}
	fixes := map[yaml.Kind]string{
		yaml.ScalarNode:   "write one value, in quotes if it has brackets, braces or a colon",
		yaml.SequenceNode: "write it as [one, two], or as lines that start with a dash",
		yaml.MappingNode:  "write it as indented `key: value` lines, with a space after each colon",
	}
	d.Problems.Add(problem.Errorf(d.At(n), "%s must be %s, not %s", field, names[kind], names[n.Kind]).WithFix("%s", fixes[kind]))
	return false
}

// ParseBool reads the words that Magnum and YAML 1.1 take for true and false, in any letter case.
func ParseBool(word string) (value, ok bool) {
	switch strings.ToLower(word) {
	case "true", "t", "yes", "y", "on", "1":
		return true, true
	case "false", "f", "no", "n", "off", "0":
		return false, true
	}
	return false, false
}

// APIVersion is the version of Waybill's YAML formats.
const APIVersion = "waybill.dev/v1"

// Header starts each of Waybill's YAML files. Embed it in the file's struct.
type Header struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string `yaml:"kind"`
}

// DecodeDocument is like Decode, for a whole file whose header must name kind. It returns false without decoding if the file is of
// another version or kind, since errors about its fields would not help.
func (d *Decoder) DecodeDocument(kind string, root *yaml.Node, out any) bool {
	if problems := CheckInvisible(d.File, root); problems != nil {
		d.Problems.Add(problems...)
		return false
	}
	if !d.Expect("the file", root, yaml.MappingNode) {
		return false
	}
	for _, field := range [][2]string{{"apiVersion", APIVersion}, {"kind", kind}} {
		name, want := field[0], field[1]
		switch got := GetText(root, name); {
		case got == want:
		case got == "":
			d.Problems.Add(problem.Errorf(d.At(root), "%s is missing", name).WithFix("add the line `%s: %s`", name, want))
		case strings.HasPrefix(got, "waybill.dev/v"):
			d.Problems.Add(problem.Errorf(d.At(Get(root, name)), "%s is a newer format than %s, which this Waybill reads", got, want).
				WithFix("upgrade Waybill"))
			return false
		default:
			d.Problems.Add(problem.Errorf(d.At(Get(root, name)), "%s is %q, where %s is expected", name, got, want).
				WithFix("write `%s: %s`, or check that this is the right file", name, want))
			return false
		}
	}
	d.Decode("the file", root, out)
	return true
}

// DecodeText parses text and decodes it as DecodeDocument does.
func DecodeText(file, text, kind string, out any) problem.List {
	root, problems := ParseOne(file, text)
	if problems != nil {
		return problems
	}
	d := Decoder{File: file}
	d.DecodeDocument(kind, root, out)
	return d.Problems
}

package yamlfile

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/problem"
)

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

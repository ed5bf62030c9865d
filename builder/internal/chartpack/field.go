package chartpack

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/bundle"
)

// images holds what follows global.imagePrefix.
type images struct {
	byReference map[string]bundle.Image
	fields      map[object.ID][]bundle.ImageField
}

func imagesOf(m *bundle.Metadata) images {
	all := images{map[string]bundle.Image{}, map[object.ID][]bundle.ImageField{}}
	for _, image := range m.Images {
		all.byReference[image.Reference] = image
	}
	for _, f := range m.ImageFields {
		id := object.ID{Group: f.Group, Kind: f.Kind, Namespace: f.Namespace, Name: f.Name}
		all.fields[id] = append(all.fields[id], f)
	}
	return all
}

// fieldMark holds an action's place in the YAML until the object has been written and escaped.
const fieldMark = "waybill-image-field-6b1f0c52-"

// markFields puts marks where an object's image fields are, and returns pairs of a mark and its action.
func markFields(root *yaml.Node, fields []bundle.ImageField) (pairs []string) {
	mark := func(pipeline string) string {
		pairs = append(pairs, fieldMark+strconv.Itoa(len(pairs))+"x", "{{ "+pipeline+" }}")
		return pairs[len(pairs)-2]
	}
	byPointer := map[string][]bundle.ImageField{}
	for _, f := range fields {
		byPointer[f.Pointer] = append(byPointer[f.Pointer], f)
	}
	for pointer, fields := range byPointer {
		n := atPointer(root, pointer)
		switch {
		case n == nil: // the field is that of a hook with the same name
		case fields[0].Base64:
			decoded, _ := base64.StdEncoding.DecodeString(n.Value) // nothing stands in what does not decode
			terms := bundle.ReplaceImageFields(string(decoded), fields, func(text string) string { return strconv.Quote(text) + " " },
				func(f bundle.ImageField) string { return "(" + fieldPipeline(f) + ") " })
			if len(decoded) > 0 {
				n.Value = mark("print " + terms + "| b64enc")
			}
		default:
			n.Value = bundle.ReplaceImageFields(n.Value, fields, func(text string) string { return text },
				func(f bundle.ImageField) string { return mark(fieldPipeline(f)) })
		}
	}
	return pairs
}

func fieldPipeline(f bundle.ImageField) string {
	return fmt.Sprintf(`include "waybill.image" (list $ %q %q) | trimSuffix "/"`, f.Text, f.Path)
}

var pointerUnescaper = strings.NewReplacer("~1", "/", "~0", "~")

func atPointer(n *yaml.Node, pointer string) *yaml.Node {
	steps := strings.Split(pointer, "/")[1:]
	for i, step := range steps {
		steps[i] = pointerUnescaper.Replace(step)
	}
	return object.At(n, steps)
}

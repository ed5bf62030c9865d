package builder

import (
	"context"
	"fmt"

	"github.com/waybill-dev/waybill/builder/internal/host"
	"github.com/waybill-dev/waybill/builder/internal/image"
	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/problem"
)

// An ImageList says which images a release has, and why.
type ImageList struct {
	Images []bundle.Image
	// Fields holds, for each of Images, the paths of the fields that name it, by the entry of its UsedBy.
	// In a path, " > " leads into a document that is embedded in a string. Plain text has no fields.
	Fields []map[string][]string
	// LeftBehind holds the images that `ignoreImages` keeps out of the release.
	LeftBehind []bundle.Omission
}

// Images lists the images of an input, pinned as far as its lock goes. Only a remote chart needs the network.
func (b *Builder) Images(ctx context.Context, in Input) (*ImageList, problem.List, error) {
	outputs, problems, err := b.runAll(ctx, []Input{in}, readOnly, false)
	if err != nil {
		return nil, nil, err
	}
	out := outputs[0]
	return listImages(&out.release.Metadata, out.content.Objects, out.content.Groups), problems, nil
}

// ListImages lists the images of a release that has been built. It finds their fields in the bundle's own files.
func ListImages(b *bundle.Bundle) (*ImageList, error) {
	var objects []*object.Object
	for _, c := range b.Components {
		for _, name := range []string{bundle.ObjectsFileName(c.Name), bundle.HooksFileName(c.Name)} {
			parsed, problems := object.Parse(name, string(b.File(name)))
			if err := problems.Err(); err != nil {
				return nil, fmt.Errorf("reading the objects of %s: %w", b.Name, err)
			}
			for _, o := range parsed {
				o.Component = c.Name
			}
			objects = append(objects, parsed...)
		}
	}
	var groups []*host.Group
	for _, described := range b.NodeGroups {
		group := &host.Group{Name: described.Name}
		for _, f := range described.Files {
			group.Files = append(group.Files, &host.File{File: f, Content: string(b.File(bundle.HostFileName(group.Name, f.Path)))})
		}
		groups = append(groups, group)
	}
	return listImages(&b.Metadata, objects, groups), nil
}

func listImages(m *bundle.Metadata, objects []*object.Object, groups []*host.Group) *ImageList {
	return &ImageList{Images: m.Images, Fields: image.Fields(objects, groups, m.Images), LeftBehind: m.LeftBehind}
}

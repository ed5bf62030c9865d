package image

import (
	"cmp"
	"encoding/base64"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/builder/internal/host"
	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/builder/internal/release"
	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/problem"
)

// An edit replaces a span.
type edit struct {
	span
	occurrence
	source *text
	// text is the new text, and "" to keep the old.
	text string
	// If isRecorded is set, the edit is listed in the bundle as an ImageField, and path is what follows a site's prefix.
	path       string
	isRecorded bool
}

// Rewrite gives each image its new name wherever it was found, and changes no other byte. It returns the fields that a site must edit,
// in addition to whole references, to move the images under its own prefix.
func (f *Found) Rewrite(images map[Reference]bundle.Image, naming bundle.Naming) ([]bundle.ImageField, problem.List) {
	users := map[span]int{}
	for _, o := range f.occurrences {
		users[o.spans[0]]++
	}
	edits := map[*yaml.Node][]edit{}
	for _, o := range f.occurrences {
		for _, e := range o.edits(images[o.image], naming, users[o.spans[0]] > 1) {
			edits[e.node] = append(edits[e.node], e)
		}
	}
	var (
		fields   []bundle.ImageField
		problems problem.List
	)
	for node := range edits {
		recorded, more := apply(node, edits[node])
		fields, problems = append(fields, recorded...), append(problems, more...)
	}
	for _, p := range f.targets {
		if p.file != nil && edits[p.content] != nil {
			problems.Add(p.store()...)
		}
	}
	slices.SortFunc(fields, func(a, b bundle.ImageField) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Namespace, b.Namespace),
			cmp.Compare(a.Name, b.Name), cmp.Compare(a.Pointer, b.Pointer), a.Offset-b.Offset,
			cmp.Compare(a.Text, b.Text), cmp.Compare(a.Path, b.Path))
	})
	slices.SortFunc(problems, func(a, b problem.Problem) int { return cmp.Compare(a.String(), b.String()) })
	return slices.Compact(fields), problems
}

// edits returns the changes that give an occurrence its new name. In a split name only the first part holds the prefix, so that the
// other parts are the same at every site.
func (o occurrence) edits(image bundle.Image, naming bundle.Naming, isShared bool) []edit {
	first := edit{span: o.spans[0], occurrence: o, source: o.parts[0]}
	if o.form >= whole {
		first.text, first.isRecorded = image.Reference, first.source.field.hidden || first.source.field.base64
		first.path = strings.TrimPrefix(image.Reference, naming.Prefix)
		if naming.Prefix == "" {
			first.path = image.Path + strings.TrimPrefix(image.Reference, image.Repository())
		}
		return []edit{first}
	}
	var edits []edit
	rest := strings.Split(image.Path, "/")
	for i := len(o.parts) - 1; i > 0; i-- {
		elements := strings.Count(o.parts[i].value, "/") + 1
		switch {
		case naming.Layout == bundle.FlatLayout:
			elements = 1
		case i == 1 && isShared && len(o.parts) == 2 && strings.HasSuffix(o.parts[0].value, "docker.io"):
			elements = len(rest) - 1 // library/ cannot go into a registry that other names use
		}
		cut := max(0, len(rest)-elements)
		edits = append(edits, edit{span: o.spans[i], occurrence: o, source: o.parts[i], text: path.Join(rest[cut:]...)})
		rest = rest[:cut]
	}
	first.path, first.isRecorded = path.Join(rest...), true
	if naming.Prefix != "" {
		first.text = path.Join(naming.Prefix, first.path)
	}
	// A release for one platform does not carry the index.
	if o.digest != nil && image.Digest != "" {
		hex := strings.TrimPrefix(image.Digest, "sha256:")
		edits = append(edits, edit{span: o.spans[len(o.parts)], occurrence: o, source: o.digest, text: hex})
	}
	return append(edits, first)
}

// apply makes the edits of one field.
func apply(node *yaml.Node, edits []edit) (fields []bundle.ImageField, problems problem.List) {
	slices.SortStableFunc(edits, func(a, b edit) int { return a.start - b.start })
	in, old := edits[0].source.field, node.Value
	if in.base64 {
		old = decode(old)
	}
	var out strings.Builder
	var last edit
	for _, e := range edits {
		if e.start < last.end {
			if e.span != last.span || e.text != last.text || e.path != last.path {
				problems.Add(problem.Errorf(e.target.origin, "%s: the images %s and %s share the text %s, and need different names there",
					e.target.where(e.candidate), last.image, e.image, e.source.value).
					WithFix("write one of them as a whole name, or leave it behind with `ignoreImages`"))
			}
			continue
		}
		out.WriteString(old[last.end:e.start])
		text := cmp.Or(e.text, e.source.value)
		if e.isRecorded && e.target.object != nil {
			id := e.target.object.ID()
			fields = append(fields, bundle.ImageField{
				Group: id.Group, Kind: id.Kind, Namespace: id.Namespace, Name: id.Name,
				Pointer: in.at.pointer(), Base64: in.base64, Offset: out.Len(), Text: text, Path: e.path,
			})
		}
		out.WriteString(text)
		last = e
	}
	switch value := out.String() + old[last.end:]; {
	case value == old:
	case in.base64:
		node.Value = base64.StdEncoding.EncodeToString([]byte(value))
	default:
		node.Value, node.Tag = value, "!!str"
	}
	return fields, problems
}

// store puts the rewritten content into the target's file.
func (p *target) store() problem.List {
	if p.file.FromImage != nil {
		// Groups may share the ImageFile of an overlay's file.
		p.file.FromImage = &bundle.ImageFile{Image: p.content.Value, Path: p.file.FromImage.Path}
		return nil
	}
	p.file.Content = p.content.Value
	if !p.file.IsData() || !slices.ContainsFunc(p.candidates, func(c *candidate) bool { return c.isContainer }) {
		return nil
	}
	// A static pod is serialised again. The digests of existing releases depend on that.
	if pod, err := p.file.Data(p.file.Content); err == nil {
		if err := p.file.SetData(pod); err != nil {
			return problem.List{problem.Errorf(p.origin, "writing %s: %v", p.name, err).WithFix("correct the file")}
		}
	}
	return nil
}

// Fields scans content that has already been rewritten. For each image it returns the fields that name it, keyed by the entries of its
// UsedBy.
func Fields(objects []*object.Object, groups []*host.Group, images []bundle.Image) []map[string][]string {
	noExceptions := func(string) release.Exceptions { return release.Exceptions{} }
	f := &Found{search: Search{Objects: objects, Groups: groups, Exceptions: noExceptions}}
	f.scan()
	byUser := map[string][]*candidate{}
	for _, p := range f.targets {
		byUser[p.user()] = append(byUser[p.user()], p.candidates...)
	}
	all := make([]map[string][]string, len(images))
	for i, image := range images {
		all[i] = map[string][]string{}
		for _, user := range image.UsedBy {
			var fields []string
			for _, c := range byUser[user] {
				if c.refersTo(image) && c.field() != "" {
					fields = append(fields, c.field())
				}
			}
			slices.Sort(fields)
			// A setting in plain text is also found as a word of that text. Keep only the more precise location.
			all[i][user] = slices.DeleteFunc(slices.Compact(slices.Clone(fields)), func(field string) bool {
				return slices.ContainsFunc(fields, func(other string) bool { return strings.HasPrefix(other, field+" > ") })
			})
		}
	}
	return all
}

// refersTo reports whether a rewritten candidate names the image.
func (c *candidate) refersTo(image bundle.Image) bool {
	if c.form == mention || (c.form == whole && !isBare(c.name)) {
		return c.name == image.Reference
	}
	written, _ := Parse(c.name)       // the scan has checked it
	want, _ := Parse(image.Reference) // and the builder this
	return written.Repository == want.Repository && (isBare(c.name) || strings.HasPrefix(want.Tag, written.Tag))
}

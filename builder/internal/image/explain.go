package image

import (
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/host"
	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/builder/internal/release"
	"github.com/waybill-dev/waybill/bundle"
)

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

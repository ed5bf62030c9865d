package overlay

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/builder/internal/host"
	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

const hostFileKind = "HostFile"

// hostFile is a host file as overlays see it. Its name is its path, and its namespace its node group.
type hostFile struct {
	yamlfile.Header `yaml:",inline"`
	Metadata        struct {
		Name        string            `yaml:"name"`
		Namespace   string            `yaml:"namespace"`
		Labels      map[string]string `yaml:"labels"`
		Annotations map[string]string `yaml:"annotations,omitempty"`
	} `yaml:"metadata"`
	Spec struct {
		Mode     *bundle.Mode `yaml:"mode"`
		Restarts []string     `yaml:"restarts"`
		// Roles limits a new file that names no group.
		Roles   []string   `yaml:"roles,omitempty"`
		Content *string    `yaml:"content,omitempty"`
		Data    *yaml.Node `yaml:"data,omitempty"`
	} `yaml:"spec"`
}

func isHostFile(o *object.Object) bool {
	return o.Kind() == hostFileKind && o.APIVersion() == yamlfile.APIVersion
}

// hostObjects returns the groups' files as objects.
func hostObjects(groups []*host.Group) ([]*object.Object, error) {
	var objects []*object.Object
	for _, group := range groups {
		for _, f := range group.Files {
			h := hostFile{Header: yamlfile.Header{APIVersion: yamlfile.APIVersion, Kind: hostFileKind}}
			h.Metadata.Name, h.Metadata.Namespace = f.Path, group.Name
			h.Metadata.Labels = map[string]string{"waybill.dev/role": group.Role, componentKey: f.Component}
			h.Spec.Mode, h.Spec.Restarts = &f.Mode, f.Restarts
			data := dataOf(f)
			h.Metadata.Annotations = ownAnnotations(data)
			o := &object.Object{Node: &yaml.Node{}, Component: f.Component, Origin: f.Origin}
			if err := o.Node.Encode(h); err != nil {
				return nil, err
			}
			if data != nil {
				yamlfile.Set(o.Node, data, "spec", "data")
			} else if f.FromImage == nil {
				yamlfile.Set(o.Node, yamlfile.NewText(f.Content), "spec", "content")
			}
			objects = append(objects, o)
		}
	}
	return objects, nil
}

// ownAnnotations returns the waybill.dev/ annotations in a file's data, such as a static pod's, for patches to select the file by.
func ownAnnotations(data *yaml.Node) map[string]string {
	annotations := map[string]string{}
	for key, value := range yamlfile.Entries(yamlfile.Get(data, "metadata", "annotations")) {
		if strings.HasPrefix(key.Value, "waybill.dev/") {
			annotations[key.Value] = value.Value
		}
	}
	return annotations
}

// dataOf returns the parsed content of a file that has any.
func dataOf(f *host.File) *yaml.Node {
	if !f.IsData() {
		return nil
	}
	data, _ := f.Data(f.Content) // a later check reports it
	return data
}

// updateGroups replaces the groups' files with those that came out of an overlay.
func updateGroups(groups []*host.Group, out []*object.Object) problem.List {
	before := map[[2]string]*host.File{}
	for _, group := range groups {
		for _, f := range group.Files {
			before[[2]string{group.Name, f.Path}] = f
		}
		group.Files = nil
	}
	var problems problem.List
	for _, o := range out {
		if mode := yamlfile.Get(o.Node, "spec", "mode"); mode != nil && mode.Tag == "!!int" {
			problems.Add(problem.Errorf(o.Origin, "%s: its mode is the number %s, which could be octal or decimal", o, mode.Value).
				WithFix(`put it in quotes, as in "0644"`))
			continue
		}
		var h hostFile
		d := yamlfile.Decoder{File: o.Origin}
		d.Decode(o.String(), o.Node, &h)
		for _, p := range d.Problems {
			p.Origin, p.Message = o.Origin, o.String()+": "+p.Message
			problems.Add(p)
		}
		problems.Add(h.addTo(groups, o, before[[2]string{o.Namespace(), o.Name()}])...)
	}
	return problems
}

// addTo adds the file to its groups. earlier is the file as it was before the overlay, or nil.
func (h *hostFile) addTo(groups []*host.Group, o *object.Object, earlier *host.File) problem.List {
	f := *cmp.Or(earlier, &host.File{File: bundle.File{Path: h.Metadata.Name, Mode: 0o644, Component: o.Component}, Origin: o.Origin})
	f.Mode, f.Restarts = *cmp.Or(h.Spec.Mode, &f.Mode), h.Spec.Restarts
	switch {
	case h.Spec.Content != nil:
		// Content takes precedence, so that a patch can replace data with text.
		f.Content, f.FromImage = *h.Spec.Content, nil
	case h.Spec.Data != nil && f.IsData():
		written := dataOf(&f)
		if data := restore(written, h.Spec.Data); !yamlfile.Equal(written, data) {
			if err := f.SetData(data); err != nil {
				return problem.List{problem.Errorf(o.Origin, "writing %s: %v", f.Path, err).WithFix("correct spec.data")}
			}
		}
	case f.FromImage == nil:
		return problem.List{problem.Errorf(o.Origin, "%s has no content", o).
			WithFix("set spec.content, or spec.data for a .yaml, .json or .toml file")}
	}
	placed := false
	for _, group := range groups {
		if cmp.Or(h.Metadata.Namespace, group.Name) == group.Name && (h.Spec.Roles == nil || slices.Contains(h.Spec.Roles, group.Role)) {
			group.Files, placed = append(group.Files, new(f)), true
		}
	}
	if !placed {
		return problem.List{problem.Errorf(o.Origin, "%s is for no node group of this release", o).
			WithFix("set its namespace to a node group's name, or leave it out for every group")}
	}
	return nil
}

// Package release reads a release file, with all that it extends, into one description.
package release

import (
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

// A Release is a release file after `extends`.
type Release struct {
	// File is the name of the file that was asked for.
	File                string
	Name, Version, Base yamlfile.Text
	// Labels are in the order in which they take effect. Those of files in Magnum's forms join them in SplitLabels.
	Labels     []label.Setting
	NodeGroups map[string]*NodeGroup
	Components []Component
	Overlays   []Path
	Platforms  []yamlfile.Text
	Images     []yamlfile.Text
	// SignedImages names the keys that upstream images must be signed with.
	SignedImages []SignedImage
	Exceptions

	// Root is the release file as it is written, and nil for a file in one of Magnum's forms.
	Root *yaml.Node
	// TemplateName is what such a file calls its label set.
	TemplateName string
	templates    []placedTemplate
}

// A SignedImage is an entry of `signedImages`.
type SignedImage struct {
	// Image is a repository, or a prefix that ends in /*.
	Image  string `yaml:"image"`
	Key    Path   `yaml:"key"`
	Origin yamlfile.Origin
}

// The roles of node groups. Each is also a group that every release has.
const (
	ControlPlane = "control-plane"
	Worker       = "worker"
)

// A NodeGroup is a kind of host, with the node labels in which it differs.
type NodeGroup struct {
	Role   yamlfile.Text `yaml:"role"`
	Labels Labels        `yaml:"labels"`
	Origin yamlfile.Origin
}

// A Component is an entry of `components`. Exactly one of its first four fields says where it is.
type Component struct {
	Path      Path `yaml:"path"`
	Chart     Path `yaml:"chart"`
	Kustomize Path `yaml:"kustomize"`
	Manifests Path `yaml:"manifests"`

	Name        string          `yaml:"name"`
	Version     string          `yaml:"version"`
	Namespace   string          `yaml:"namespace"`
	Values      *yaml.Node      `yaml:"values"`
	ValuesFiles []Path          `yaml:"valuesFiles"`
	APIVersions []string        `yaml:"apiVersions"`
	Needs       []string        `yaml:"needs"`
	Switch      string          `yaml:"switch"`
	Images      []yamlfile.Text `yaml:"images"`
	Exceptions
	Origin yamlfile.Origin
}

// Exceptions tell the builder what it cannot know of a release's or a component's objects.
type Exceptions struct {
	ImagePaths   []ImagePath  `yaml:"imagePaths"`
	IgnoreImages []string     `yaml:"ignoreImages"`
	Allow        []*Allowance `yaml:"allow"`
}

// Add returns the exceptions of both.
func (e Exceptions) Add(more Exceptions) Exceptions {
	return Exceptions{
		ImagePaths:   slices.Concat(e.ImagePaths, more.ImagePaths),
		IgnoreImages: slices.Concat(e.IgnoreImages, more.IgnoreImages),
		Allow:        slices.Concat(e.Allow, more.Allow),
	}
}

// An ImagePath is where objects of a kind hold an image, as keys between dots.
type ImagePath struct {
	Kind   string `yaml:"kind"`
	Path   string `yaml:"path"`
	Origin yamlfile.Origin
}

// A Path is a name that may be a file's, and is then relative to the file that holds it.
type Path struct {
	yamlfile.Text
	dir string
}

// UnmarshalNode implements yamlfile.Unmarshaler.
func (p *Path) UnmarshalNode(d *yamlfile.Decoder, field string, n *yaml.Node) {
	d.Decode(field, n, &p.Text)
	p.dir = filepath.Dir(d.File)
}

// Local returns the path as seen from the working folder. Windows' backslashes work everywhere.
func (p Path) Local() string {
	path := filepath.FromSlash(strings.ReplaceAll(p.Value, `\`, "/"))
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(p.dir, path)
}

// IsRemote reports whether the name is a URL.
func (p Path) IsRemote() bool { return strings.Contains(p.Value, "://") }

// Labels is a YAML map of labels, in which null unsets one.
type Labels []label.Setting

// UnmarshalNode implements yamlfile.Unmarshaler.
func (l *Labels) UnmarshalNode(d *yamlfile.Decoder, field string, n *yaml.Node) {
	if len(n.Content) > 2*label.MaxLabels {
		d.Problems.Add(label.TooMany(d.At(n)))
		return
	}
	spelt := map[string]label.Setting{}
	for key, node := range d.Entries(field, n) {
		value, ok := label.ValueOf(d, key.Value, node)
		setting := label.Setting{Name: key.Value, Value: value, Origin: d.At(key), Unset: yamlfile.IsNull(node)}
		if first, twice := spelt[setting.Key()]; twice {
			d.Problems.Add(problem.Errorf(setting.Origin, "it is set twice, as %s here and as %s at %s", setting.Name, first.Name, first.Origin).
				WithLabel(setting.Key()).WithFix("remove one of them"))
		} else if ok {
			spelt[setting.Key()] = setting
			*l = append(*l, setting)
		}
	}
}

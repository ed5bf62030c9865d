package bundle

import (
	"path"
	"strings"
)

// An Image is a container image that the release runs or carries.
type Image struct {
	// Source is the upstream name, as host/path:tag. An image that is known only by digest has no tag.
	Source string `json:"source"`
	// Digest is the digest that is pinned and mirrored. It is empty in an unpinned release.
	Digest string `json:"digest"`
	// Index is the upstream index that Digest was picked from, in a release for one platform.
	Index string `json:"index,omitempty"`
	// Reference is the image's name in the release's objects and host files.
	Reference string `json:"reference"`
	// Path is the image's repository, relative to a mirror's prefix.
	Path string `json:"path"`
	// UsedBy names the objects and host files that hold the reference.
	UsedBy []string `json:"usedBy"`
	// ByTag is true if something pulls the image by its tag, so that a mirror must keep the tag pointing at Digest.
	ByTag bool `json:"byTag,omitempty"`
}

// An ImageField is text in an object that must change with the image prefix, but that a search for each Reference would miss. It is the
// first of several fields that make up one name, or a Reference in metadata, in a CRD or in base64.
type ImageField struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Pointer is the field's JSON pointer.
	Pointer string `json:"pointer"`
	// Base64 is true if the field is encoded. Offset then refers to the decoded value.
	Base64 bool `json:"base64,omitempty"`
	// Text is the text to replace, which starts at the byte Offset of the field.
	Offset int    `json:"offset"`
	Text   string `json:"text"`
	// Text is replaced by the site's prefix followed by Path. Path is empty if the field holds only the prefix.
	Path string `json:"path"`
}

// ReplaceImageFields returns a field's decoded value, with each of its ImageFields passed through replace and the text between them
// passed through around. It skips an ImageField whose text is absent, as in a hook that has another object's name.
func ReplaceImageFields(value string, fields []ImageField, around func(string) string, replace func(ImageField) string) string {
	var out strings.Builder
	copied := 0
	for _, f := range fields {
		if copied <= f.Offset && f.Offset < len(value) && strings.HasPrefix(value[f.Offset:], f.Text) {
			out.WriteString(around(value[copied:f.Offset]) + replace(f))
			copied = f.Offset + len(f.Text)
		}
	}
	return out.String() + around(value[copied:])
}

// An Omission is an image or a chart that the release refers to, and that its author chose not to carry.
type Omission struct {
	// Kind is "image" for an image that `ignoreImages` matches, or "chart" for a chart that a controller such as Flux fetches.
	Kind string `json:"kind"`
	// Name is the image, or else the object that names the chart.
	Name string `json:"name"`
	// UsedBy names the objects and host files that refer to it.
	UsedBy []string `json:"usedBy"`
}

// Repository returns Source without its tag.
func (i Image) Repository() string {
	repository, _ := cutTag(i.Source)
	return repository
}

// Tag returns the tag of Source, if it has one.
func (i Image) Tag() string {
	_, tag := cutTag(i.Source)
	return tag
}

func cutTag(source string) (repository, tag string) {
	if i := strings.LastIndexAny(source, ":/"); i >= 0 && source[i] == ':' {
		return source[:i], source[i+1:]
	}
	return source, ""
}

// A Layout says how upstream repositories are named under a prefix.
type Layout string

const (
	// FlatLayout keeps the last path element, as Magnum does: quay.io/calico/node is P/node.
	FlatLayout Layout = "flat"
	// PathLayout keeps the host and the path: P/quay.io/calico/node.
	PathLayout Layout = "path"
)

// Path returns where a repository, written host/path, lives under a prefix.
func (l Layout) Path(repository string) string {
	if l == FlatLayout {
		return path.Base(repository)
	}
	host, rest, _ := strings.Cut(repository, "/")
	return strings.ToLower(strings.ReplaceAll(host, ":", "-")) + "/" + rest
}

// Naming is the rule by which images are named, both in the release's objects and in a mirror.
type Naming struct {
	// Prefix ends in a slash. If it is empty, objects keep the upstream names.
	Prefix string `json:"prefix,omitempty"`
	// Layout is PathLayout where there is no prefix.
	Layout Layout `json:"layout"`
}

// Image returns the Image for an upstream name. It is pinned to digest, unless that is empty.
func (n Naming) Image(source, digest string) Image {
	repository, tag := cutTag(source)
	image := Image{Source: source, Digest: digest, Reference: repository, Path: n.Layout.Path(repository)}
	if n.Prefix != "" {
		image.Reference = n.Prefix + image.Path
	}
	if tag != "" {
		image.Reference += ":" + tag
	}
	if digest != "" {
		image.Reference += "@" + digest
	}
	return image
}

package bundle

import (
	"path"
	"strings"
)

// An Image is one that the release runs or carries.
type Image struct {
	// Source is the upstream name, as host/path:tag. An image that is known only by digest has no tag.
	Source string `json:"source"`
	// Digest is what is pinned and mirrored. It is empty in a draft.
	Digest string `json:"digest"`
	// Index is the upstream index that Digest was picked from, in a release for one platform.
	Index string `json:"index,omitempty"`
	// Reference is the name that manifests and host files hold.
	Reference string `json:"reference"`
	// Path is the repository under a mirror's prefix.
	Path string `json:"path"`
	// UsedBy names the objects and host files that hold the reference.
	UsedBy []string `json:"usedBy"`
	// ByTag says that something pulls the image by its tag, so a mirror must keep that tag on Digest.
	ByTag bool `json:"byTag,omitempty"`
}

// An ImageField is text in an object that changes with the prefix, and that a search for each Reference would miss:
// the first of several fields that spell one name, or a Reference in metadata, in a CRD or in base64.
type ImageField struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Pointer is the field's JSON pointer.
	Pointer string `json:"pointer"`
	// Base64 says that the field is encoded, and that Offset counts in what it decodes to.
	Base64 bool `json:"base64,omitempty"`
	// Text stands in the field from the byte at Offset.
	Offset int    `json:"offset"`
	Text   string `json:"text"`
	// Path follows a site's prefix in the text's place. It is empty where the prefix stands alone.
	Path string `json:"path"`
}

// ReplaceImageFields returns a field's decoded value with each of its image fields passed through replace,
// and the text around them through around. It skips one whose text is not there, as in a hook that shares an object's name.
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

// An Omission is something that the release names and does not carry, because its author chose so.
type Omission struct {
	// Kind is "image" for one that `ignoreImages` matches, or "chart" for what a controller such as Flux fetches.
	Kind string `json:"kind"`
	// Name is the image, or else the object that names the chart.
	Name string `json:"name"`
	// UsedBy is as for an Image.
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

// Naming is the one rule by which images are both rendered and mirrored.
type Naming struct {
	// Prefix ends in a slash. With none, manifests keep upstream names.
	Prefix string `json:"prefix,omitempty"`
	// Layout is PathLayout where there is no prefix.
	Layout Layout `json:"layout"`
}

// Image names the image from source, pinned to digest unless that is empty.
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

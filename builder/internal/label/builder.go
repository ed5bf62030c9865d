package label

import (
	"regexp"
	"strconv"
)

// The labels that the builder itself acts on.
const (
	KubeTag     = "kube_tag"
	ImagePrefix = "container_infra_prefix"
	ImageLayout = "container_infra_layout"
)

// The Kubernetes minors that the built-in components are written for.
const (
	OldestMinor = 28
	NewestMinor = 36
)

// A pre-release is part of upstream's version; any other suffix is a vendor's.
var kubeTagPattern = regexp.MustCompile(`^(v1\.(\d{1,3})\.\d+(?:-(?:alpha|beta|rc)\.\d+)?)(?:[-_](.+))?$`)

// Own returns the declarations of the builder's labels.
func Own() Catalogue {
	layout := &Spec{
		Type: Enum, Values: []string{"flat", "path"}, Default: Default{{Value: "flat"}},
		ExampleWith: map[string]string{ImagePrefix: "registry.example.com/k8s/"},
		Description: "How images are named under the prefix: flat keeps the last name, as Magnum does, and path keeps the host and " +
			"the path.",
	}
	_ = layout.When.UnmarshalText([]byte(ImagePrefix)) // a name always parses
	return Catalogue{
		KubeTag: {
			Type: Tag, Pattern: kubeTagPattern, Example: "v1.33.4",
			Rewrite:     []Rewrite{{Pattern: *regexp.MustCompile(`^V?(1\.)`), To: "v$1"}},
			Description: "The Kubernetes version. It has no default. A vendor's suffix reaches only that vendor's image.",
		},
		ImagePrefix: {
			Type: Prefix, Example: "registry.example.com/k8s/",
			Description: "The registry path that every image is pulled from. With none, images keep their upstream names.",
		},
		ImageLayout: layout,
	}
}

// Kubernetes is a parsed kube_tag.
type Kubernetes struct {
	// Version is upstream's, such as v1.28.9. It is empty if there is no kube_tag.
	Version string
	Minor   int
	// Suffix is a vendor's, such as rancher1.
	Suffix string
}

// ParseKubeTag parses a canonical kube_tag. If it is empty, it assumes the newest minor.
func ParseKubeTag(tag string) Kubernetes {
	m := kubeTagPattern.FindStringSubmatch(tag)
	if m == nil {
		return Kubernetes{Minor: NewestMinor}
	}
	minor, _ := strconv.Atoi(m[2]) // at most three digits
	return Kubernetes{Version: m[1], Minor: minor, Suffix: m[3]}
}

// Variable returns the value of a variable that expressions may use as they use labels.
func (k Kubernetes) Variable(name string) (string, bool) {
	switch name {
	case "kube_version":
		return k.Version, true
	case "kube_minor":
		return strconv.Itoa(k.Minor), true
	case "kube_suffix":
		return k.Suffix, true
	}
	return "", false
}

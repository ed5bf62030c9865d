package release

import (
	"cmp"
	"maps"
	"regexp"
	"slices"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/waybill-dev/waybill/problem"
)

// The values of `base`.
const (
	BaseKubernetes = "kubernetes"
	BaseNone       = "none"
)

var platformPattern = regexp.MustCompile(`^[a-z0-9]+/[a-z0-9_]+(/v[0-9.]+)?$`)

func (r *Release) validate() problem.List {
	var problems problem.List
	if base := r.Base.Value; base != "" && base != BaseKubernetes && base != BaseNone {
		problems.Add(problem.Errorf(r.Base.Origin, "there is no base %q", base).WithFix("write %s or %s", BaseKubernetes, BaseNone))
	}
	for _, platform := range r.Platforms {
		if !platformPattern.MatchString(platform.Value) {
			problems.Add(problem.Errorf(platform.Origin, "%q is not a platform", platform.Value).
				WithFix("write it like linux/amd64 or linux/arm/v7"))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.NodeGroups)) {
		group := r.NodeGroups[name]
		problems.Add(CheckName(group.Origin, "node group", name)...)
		switch role := group.Role.Value; {
		case role != "" && role != Worker && role != ControlPlane:
			problems.Add(problem.Errorf(group.Role.Origin, "there is no role %q", role).WithFix("write %s or %s", Worker, ControlPlane))
		case role != "" && role != name && (name == Worker || name == ControlPlane):
			problems.Add(problem.Errorf(group.Role.Origin, "the group %s cannot have the role %s", name, role).
				WithFix("give the group another name"))
		}
	}
	return problems
}

// CheckIdentity reports a name or a version that is wrong, or missing where it is required.
func (r *Release) CheckIdentity(required bool) problem.List {
	var problems problem.List
	// Helm allows 53 characters for a release's name, which is usually the chart's.
	const longestName = 53
	switch {
	case len(r.Name.Value) > longestName:
		problems.Add(problem.Errorf(r.Name.Origin, "the name is longer than %d characters", longestName).WithFix("shorten it"))
	case r.Name.Value != "":
		problems.Add(CheckName(r.Name.Origin, "release", r.Name.Value)...)
	case required:
		problems.Add(problem.Errorf(problem.At(r.File, 1), "the release has no name").
			WithFix("add `name:` to the release file").WithHint(problem.Hint{To: "override the file", Use: "Input.Name", Value: "NAME"}))
	}
	// Tags cannot hold a +, and Argo CD does not map it back from _.
	const longestTag = 128
	version, err := semver.StrictNewVersion(r.Version.Value)
	switch {
	case r.Version.Value != "" && (err != nil || version.Metadata() != "" || len(r.Version.Value) > longestTag):
		problems.Add(problem.Errorf(r.Version.Origin, "%q is not a version that Helm and registries both accept", r.Version.Value).
			WithFix("write three numbers with no leading v and no +, as in 1.4.0 or 1.4.0-rc.1"))
	case r.Version.Value == "" && required:
		problems.Add(problem.Errorf(problem.At(r.File, 1), "the release has no version").
			WithFix("add `version:` to the release file").
			WithHint(problem.Hint{To: "override the file", Use: "Input.Version", Value: "VERSION"}))
	}
	return problems
}

// CheckName reports a name that is not valid for a folder, a chart and a Kubernetes object alike.
func CheckName(origin, of, name string) problem.List {
	if len(validation.IsDNS1123Label(name)) == 0 {
		return nil
	}
	return problem.List{problem.Errorf(origin, "%q cannot be the name of a %s", name, of).
		WithFix("use at most 63 lower-case letters, digits and dashes, with no dash at either end")}
}

// Location returns whichever of Path, Chart, Kustomize and Manifests is set.
func (c Component) Location() Path { return cmp.Or(c.Path, c.Chart, c.Kustomize, c.Manifests) }

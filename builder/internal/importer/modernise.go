package importer

import (
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/waybill-dev/waybill/builder/internal/component"
	"github.com/waybill-dev/waybill/builder/internal/kubeflags"
	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/builder/internal/magnum"
	"github.com/waybill-dev/waybill/problem"
)

// modernise sets kube_tag, and takes out what would not work with it.
func (i *Import) modernise(kubeTag string) problem.List {
	tag, err := i.catalogue.Labels[label.KubeTag].Canonical(kubeTag)
	target := label.ParseKubeTag(tag)
	switch {
	case err != nil || tag == "":
		return problem.List{problem.Errorf(kubeTagFlag, "%q is not a Kubernetes version", kubeTag).WithFix("write all three numbers, as in v1.34.3")}
	case target.Minor < label.OldestMinor:
		return problem.List{problem.Errorf(kubeTagFlag, "Kubernetes %s is too old to build", tag).WithFix("name 1.%d or later", label.OldestMinor)}
	}
	i.target = &target
	cluster := i.layers[""]
	if old := cluster.settings[label.KubeTag]; old.Value != "" && old.Value != tag {
		i.note(old.Origin, label.KubeTag, "%s is replaced by %s", label.Excerpt(old.Value), tag)
	}
	cluster.set(label.KubeTag, tag, kubeTagFlag)
	if prefix := cluster.settings[label.ImagePrefix]; prefix.Value != "" {
		i.note(prefix.Origin, label.ImagePrefix, "kept; that registry needs the new images, which `waybill mirror` copies")
	}
	for _, group := range slices.Sorted(maps.Keys(i.layers)) {
		for _, name := range i.layers[group].names() {
			i.moderniseLabel(i.layers[group], name, tag)
		}
	}
	return nil
}

func (i *Import) moderniseLabel(l *layer, name, kubeTag string) {
	s, spec := l.settings[name], i.catalogue.Labels[name]
	part := i.builtin(spec)
	if part == nil || s.Fault != nil || s.Unset || strings.TrimSpace(s.Value) == "" {
		return
	}
	value, err := spec.Canonical(s.Value)
	switch {
	case err != nil && spec.Type == label.URL:
		// Such a URL cannot have worked before either.
		delete(l.settings, name)
		i.Changes.Add(problem.Warnf(s.Origin, "dropped, as %s", err.Message).WithLabel(name).WithFix("if you need it, add it again: %s", err.Fix))
	case spec.Type == label.Tag:
		if current := i.defaultTag(spec); err != nil || isStale(value, current, i.target.Minor) {
			delete(l.settings, name)
			i.note(s.Origin, name, "dropped the stale tag %s; it now follows kube_tag, and is %s", label.Excerpt(s.Value), current)
		}
	case err != nil: // resolving reports it
	case spec.Type == label.Flags:
		l.set(name, i.withoutRemovedFlags(part, s, value), s.Origin)
	case spec.Type == label.List:
		items := slices.DeleteFunc(strings.Split(value, ","), func(item string) bool { return i.dropIfRefused(s, item, kubeTag) })
		l.set(name, strings.Join(items, ","), s.Origin)
	case (spec.Type == label.Bool || spec.Type == label.Enum) && !magnum.NeedsChart(name, value) && i.dropIfRefused(s, value, kubeTag):
		delete(l.settings, name)
	}
}

// builtin returns the built-in component that declares a label, or nil.
func (i *Import) builtin(spec *label.Spec) *component.Component {
	for _, part := range i.catalogue.Components {
		if spec != nil && part.Name == spec.Component && part.Source == component.Builtin {
			return part
		}
	}
	return nil
}

func (i *Import) defaultTag(spec *label.Spec) string {
	if spec.DefaultFrom.IsZero() {
		return spec.Default.For(i.target.Minor)
	}
	return i.target.Version
}

// isStale reports whether a tag is anything but an upstream release that is at least as new as the current one.
// An image that shares its minor with Kubernetes must go on doing so.
func isStale(tag, current string, minor int) bool {
	if tag == current {
		return false
	}
	have, errHave := semver.StrictNewVersion(strings.TrimPrefix(tag, "v"))
	want, errWant := semver.NewVersion(current)
	if errHave != nil || errWant != nil || have.Prerelease() != want.Prerelease() || have.LessThan(want) {
		return true
	}
	return want.Major() == 1 && int(want.Minor()) == minor && have.Minor() != want.Minor()
}

func (i *Import) withoutRemovedFlags(part *component.Component, s label.Setting, value string) string {
	words, _ := label.Words(value) // it is canonical
	for _, program := range part.Programs {
		if program.Options != s.Key() {
			continue
		}
		var findings []kubeflags.Finding
		words, findings = kubeflags.Check(program.Name, i.target.Minor, words)
		for _, f := range findings {
			if f.Refused {
				i.note(s.Origin, s.Key(), "dropped from it: %s", f.Message)
			}
		}
	}
	return label.JoinWords(words)
}

func (i *Import) dropIfRefused(s label.Setting, value, kubeTag string) bool {
	reason := i.catalogue.Refuses(s.Key(), value, kubeTag)
	if reason != "" {
		i.note(s.Origin, s.Key(), "dropped %s: %s", value, reason)
	}
	return reason != ""
}

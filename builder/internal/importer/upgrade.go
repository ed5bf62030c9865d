package importer

import (
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/waybill-dev/waybill/builder/internal/component"
	"github.com/waybill-dev/waybill/builder/internal/kubeapi"
	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

// upgrade sets kube_tag, and removes the settings that would not work with that version.
func (i *Import) upgrade(kubeTag yamlfile.Text) problem.List {
	tag, err := i.set.Catalogue.Labels[label.KubeTag].Canonical(kubeTag.Value)
	target := label.ParseKubeTag(tag)
	switch {
	case err != nil || tag == "":
		return problem.List{problem.Errorf(kubeTag.Origin, "%q is not a Kubernetes version", kubeTag.Value).
			WithFix("write all three numbers, as in v1.34.3")}
	case target.Minor < label.OldestMinor:
		return problem.List{problem.Errorf(kubeTag.Origin, "Kubernetes %s is too old to build", tag).
			WithFix("name 1.%d or later", label.OldestMinor)}
	}
	i.target = &target
	cluster := i.layers[""]
	if old := cluster.settings[label.KubeTag]; old.Value != "" && old.Value != tag {
		i.note(old.Origin, label.KubeTag, "%s is replaced by %s", label.Excerpt(old.Value), tag)
	}
	cluster.set(label.KubeTag, tag, kubeTag.Origin)
	if prefix := cluster.settings[label.ImagePrefix]; prefix.Value != "" {
		i.Changes.Add(problem.Notef(prefix.Origin, "kept; that registry needs the new images").WithLabel(label.ImagePrefix).
			WithHint(problem.Hint{To: "copy them", Use: "Mirror"}))
	}
	for _, group := range slices.Sorted(maps.Keys(i.layers)) {
		for _, name := range i.layers[group].names() {
			i.upgradeLabel(i.layers[group], name, tag)
		}
	}
	return nil
}

func (i *Import) upgradeLabel(l *layer, name, kubeTag string) {
	s, spec := l.settings[name], i.set.Catalogue.Labels[name]
	comp := i.builtin(spec)
	if comp == nil || s.Err != nil || s.Unset || strings.TrimSpace(s.Value) == "" {
		return
	}
	value, err := spec.Canonical(s.Value)
	switch {
	case err != nil && spec.Type == label.URL:
		// Such a URL cannot have worked before either.
		delete(l.settings, name)
		i.Changes.Add(problem.Warnf(s.Origin, "dropped, as %s", err.Message).WithLabel(name).
			WithFix("if you need it, add it again: %s", err.Fix))
	case spec.Type == label.Tag:
		if current := i.defaultTag(spec); err != nil || isStale(value, current, i.target.Minor) {
			delete(l.settings, name)
			i.note(s.Origin, name, "dropped the stale tag %s; it now follows kube_tag, and is %s", label.Excerpt(s.Value), current)
		}
	case err != nil: // resolving reports it
	case spec.Type == label.Flags:
		l.set(name, i.withoutRemovedFlags(comp, s, value), s.Origin)
	case spec.Type == label.List:
		items := slices.DeleteFunc(strings.Split(value, ","), func(item string) bool { return i.dropIfRefused(s, item, kubeTag) })
		l.set(name, strings.Join(items, ","), s.Origin)
	case (spec.Type == label.Bool || spec.Type == label.Enum) && i.set.Catalogue.External.ChartFor(name, value) == nil:
		if i.dropIfRefused(s, value, kubeTag) {
			delete(l.settings, name)
		}
	}
}

// builtin returns the built-in component that declares a label, or nil.
func (i *Import) builtin(spec *label.Spec) *component.Component {
	for _, comp := range i.set.Catalogue.Components {
		if spec != nil && comp.Name == spec.Component && comp.Source == component.Builtin {
			return comp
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
// If the current tag follows the Kubernetes minor, a tag of any other minor is stale too.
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

func (i *Import) withoutRemovedFlags(comp *component.Component, s label.Setting, value string) string {
	words, _ := label.Words(value) // it is canonical
	for _, program := range comp.Programs {
		if program.Options != s.Key() {
			continue
		}
		var findings problem.List
		words, findings = kubeapi.CheckFlags(program.Name, i.target.Minor, words)
		for _, f := range findings {
			if f.Severity == problem.Error {
				i.note(s.Origin, s.Key(), "dropped from it: %s", f.Message)
			}
		}
	}
	return label.JoinWords(words)
}

func (i *Import) dropIfRefused(s label.Setting, value, kubeTag string) bool {
	reason := i.set.Catalogue.Refuses(s.Key(), value, kubeTag)
	if reason != "" {
		i.note(s.Origin, s.Key(), "dropped %s: %s", value, reason)
	}
	return reason != ""
}

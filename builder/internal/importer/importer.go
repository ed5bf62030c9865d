package importer

import (
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/builder/internal/component"
	"github.com/waybill-dev/waybill/builder/internal/kubeapi"
	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/builder/internal/release"
	"github.com/waybill-dev/waybill/builder/internal/resolve"
	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

// A LabelSet is an input that has been read, converted and merged.
type LabelSet struct {
	Release   *release.Release
	Catalogue *resolve.Catalogue
	// File is the one that the user named, and Overrides is what the caller added to it.
	File      release.File
	Overrides *release.Document
}

// An Import is a label set that is being turned into a release file.
type Import struct {
	// Plan is the result of resolving the new file.
	Plan *resolve.Plan
	// Changes says what was dropped, replaced or added, one line for each.
	Changes problem.List

	set LabelSet
	// layers holds the cluster's labels under "", and each node group's under its name.
	layers     map[string]*layer
	components []*yaml.Node
	// target is the Kubernetes that was asked for, and nil if the set keeps its own.
	target *label.Kubernetes
}

// A layer is the labels of the cluster or of one node group.
type layer struct {
	settings map[string]label.Setting
	// inherited holds the last setting of each label in the files that a release file extends.
	inherited map[string]label.Setting
}

// New works out the release file that Write returns, and changes set.Release to match it.
// If kubeTag has a value, it updates the labels for that version. The problems are those of the result.
func New(set LabelSet, kubeTag yamlfile.Text) (*Import, problem.List) {
	i, r := &Import{set: set}, set.Release
	i.layers = map[string]*layer{"": i.newLayer(r.Labels)}
	for name, group := range r.NodeGroups {
		i.layers[name] = i.newLayer(group.Labels)
	}
	if kubeTag.Value != "" {
		if problems := i.upgrade(kubeTag); problems != nil {
			return nil, problems
		}
	}
	if r.Base.Value != release.BaseNone {
		i.addUpstreamCharts()
	}
	if i.isForeign() {
		i.writeOutDefaults()
	}
	return i, i.resolve()
}

// isForeign reports whether the user named a file in another tool's form.
func (i *Import) isForeign() bool { return i.set.File.Root == nil }

func (i *Import) newLayer(settings []label.Setting) *layer {
	l := &layer{settings: map[string]label.Setting{}, inherited: map[string]label.Setting{}}
	for _, s := range settings {
		l.settings[s.Key()] = s
		if !i.isForeign() && !strings.HasPrefix(s.Origin, i.set.File.Name+":") && !slices.Contains(i.set.Overrides.Labels, s) {
			l.inherited[s.Key()] = s
		}
	}
	maps.DeleteFunc(l.settings, func(_ string, s label.Setting) bool { return s.Unset && i.isForeign() })
	return l
}

func (l *layer) names() []string { return slices.Sorted(maps.Keys(l.settings)) }

func (l *layer) set(name, value, origin string) {
	l.settings[name] = label.Setting{Name: name, Value: value, Origin: origin}
}

func (l *layer) list() []label.Setting {
	var settings []label.Setting
	for _, name := range l.names() {
		settings = append(settings, l.settings[name])
	}
	return settings
}

func (i *Import) resolve() (problems problem.List) {
	i.set.Release.Labels = i.layers[""].list()
	for name, group := range i.set.Release.NodeGroups {
		group.Labels = i.layers[name].list()
	}
	i.Plan, problems = i.set.Catalogue.Resolve(i.set.Release)
	return problems
}

func (i *Import) note(origin, name, format string, args ...any) {
	i.Changes.Add(problem.Notef(origin, format, args...).WithLabel(name))
}

// writeOutDefaults sets each used label whose default in Magnum differs from Waybill's.
// It repeats, since setting one label may make another one used.
func (i *Import) writeOutDefaults() {
	cluster := i.layers[""]
	for added := true; added; {
		added = false
		_ = i.resolve() // New resolves once more, and reports the problems
		for _, name := range slices.Sorted(maps.Keys(i.Plan.Cluster.Recorded)) {
			spec := i.set.Catalogue.Labels[name]
			if given := cluster.settings[name]; spec.MagnumDefault == "" || strings.TrimSpace(given.Value) != "" || given.Err != nil {
				continue
			}
			cluster.set(name, spec.MagnumDefault, magnumDefault)
			i.note(i.set.File.Name, name, "written out as %s, which is Magnum's default; Waybill's is %s", spec.MagnumDefault,
				i.Plan.Cluster.Recorded[name])
			added = true
		}
	}
}

// magnumDefault is the origin of a value that writeOutDefaults set.
const magnumDefault = "Magnum's default"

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

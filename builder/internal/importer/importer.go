package importer

import (
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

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

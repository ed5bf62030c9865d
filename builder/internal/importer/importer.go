// Package importer turns a label set into a tidy release file, for a newer Kubernetes if asked.
package importer

import (
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/builder/internal/release"
	"github.com/waybill-dev/waybill/builder/internal/resolve"
	"github.com/waybill-dev/waybill/problem"
)

// kubeTagFlag is the origin of the version that was asked for.
const kubeTagFlag = "--kube-tag"

// An Import is a label set on its way to a release file.
type Import struct {
	// Plan is what the file will come to.
	Plan *resolve.Plan
	// Changes says what was dropped, replaced or added, one line for each.
	Changes problem.List

	catalogue *resolve.Catalogue
	release   *release.Release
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

// New changes r into the release that Write describes. With a kubeTag, it modernises it for that version.
// The problems are those of the result.
func New(catalogue *resolve.Catalogue, r *release.Release, kubeTag string) (*Import, problem.List) {
	i := &Import{catalogue: catalogue, release: r}
	i.layers = map[string]*layer{"": i.newLayer(r.Labels)}
	for name, group := range r.NodeGroups {
		i.layers[name] = i.newLayer(group.Labels)
	}
	if kubeTag != "" {
		if problems := i.modernise(kubeTag); problems != nil {
			return nil, problems
		}
	}
	if r.Base.Value != release.BaseNone {
		i.addUpstreamCharts()
	}
	if r.Root == nil {
		i.writeOutDefaults()
	}
	return i, i.resolve()
}

func (i *Import) newLayer(settings []label.Setting) *layer {
	l := &layer{settings: map[string]label.Setting{}, inherited: map[string]label.Setting{}}
	for _, s := range settings {
		l.settings[s.Key()] = s
		if i.release.Root != nil && !strings.HasPrefix(s.Origin, i.release.File+":") && !strings.HasPrefix(s.Origin, "--") {
			l.inherited[s.Key()] = s
		}
	}
	maps.DeleteFunc(l.settings, func(_ string, s label.Setting) bool { return s.Unset && i.release.Root == nil })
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
	i.release.Labels = i.layers[""].list()
	for name, group := range i.release.NodeGroups {
		group.Labels = i.layers[name].list()
	}
	i.Plan, problems = i.catalogue.Resolve(i.release)
	return problems
}

func (i *Import) note(origin, name, format string, args ...any) {
	i.Changes.Add(problem.Notef(origin, format, args...).WithLabel(name))
}

// writeOutDefaults sets each used label for which Magnum assumed something else. One may bring another into use.
func (i *Import) writeOutDefaults() {
	cluster := i.layers[""]
	for added := true; added; {
		added = false
		_ = i.resolve() // the last one reports
		for _, name := range slices.Sorted(maps.Keys(i.Plan.Cluster.Recorded)) {
			spec := i.catalogue.Labels[name]
			if given := cluster.settings[name]; spec.MagnumDefault == "" || strings.TrimSpace(given.Value) != "" || given.Fault != nil {
				continue
			}
			cluster.set(name, spec.MagnumDefault, magnumDefault)
			i.note(i.release.File, name, "written out as %s, which is Magnum's default; Waybill's is %s", spec.MagnumDefault, i.Plan.Cluster.Recorded[name])
			added = true
		}
	}
}

// magnumDefault is the origin of a value that writeOutDefaults set.
const magnumDefault = "Magnum's default"

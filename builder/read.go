package builder

import (
	"slices"

	"github.com/waybill-dev/waybill/builder/internal/component"
	"github.com/waybill-dev/waybill/builder/internal/inputfs"
	"github.com/waybill-dev/waybill/builder/internal/label"
	"github.com/waybill-dev/waybill/builder/internal/magnum"
	"github.com/waybill-dev/waybill/builder/internal/release"
	"github.com/waybill-dev/waybill/builder/internal/resolve"
	"github.com/waybill-dev/waybill/charts"
	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

// read reads an input and resolves its labels. Both results are nil only if the file is unreadable.
// A Kubernetes that is too old is the first problem, since importing the set mends most others.
func (b *Builder) read(in Input) (*release.Release, *resolve.Plan, problem.List) {
	r, catalogue, problems := b.gather(in)
	if r == nil {
		return nil, nil, problems
	}
	plan, more := catalogue.Resolve(r)
	return r, plan, slices.Concat(checkKubernetes(r, plan), problems, more)
}

// gather reads an input with all its layers of labels, and the catalogue that they are for.
func (b *Builder) gather(in Input) (*release.Release, *resolve.Catalogue, problem.List) {
	r, problems := release.Read(in.files(), in.File, in.Stdin, in.Template)
	if r == nil {
		return nil, nil, problems
	}
	if in.Name != "" {
		r.Name = yamlfile.Text{Value: in.Name, Origin: in.origin("Name")}
	}
	if in.Version != "" {
		r.Version = yamlfile.Text{Value: in.Version, Origin: in.origin("Version")}
	}
	catalogue, more := b.catalogue(in.files(), r)
	problems.Add(more...)
	problems.Add(r.SplitLabels(catalogue.Labels)...)
	settings, more := magnum.Split(in.origin("Labels"), in.Labels, catalogue.Labels)
	r.Labels, problems = append(r.Labels, settings...), append(problems, more...)
	for _, text := range in.Set {
		settings, more := magnum.Pair(in.origin("Set"), text)
		r.Labels, problems = append(r.Labels, settings...), append(problems, more...)
	}
	return r, catalogue, problems
}

// catalogue returns the built-in components, unless the base is none, with the release's own.
func (b *Builder) catalogue(fsys inputfs.FS, r *release.Release) (*resolve.Catalogue, problem.List) {
	var (
		components []*component.Component
		absent     []string
		problems   problem.List
	)
	if r.Base.Value == release.BaseNone {
		absent = component.BuiltinNames(charts.FS())
	} else {
		components, problems = b.builtin()
		components, problems = slices.Clone(components), slices.Clone(problems)
	}
	for _, entry := range r.Components {
		if entry.Origin == "" {
			continue // it is no map, which reading has reported
		}
		c, more := component.Load(fsys, entry)
		if problems.Add(more...); c != nil {
			components = append(components, c)
		}
	}
	catalogue, more := resolve.NewCatalogue(components, absent...)
	return catalogue, append(problems, more...)
}

// checkKubernetes reports a version outside those that the built-in components are written for.
func checkKubernetes(r *release.Release, plan *resolve.Plan) problem.List {
	version, origin := plan.Cluster.Kubernetes, plan.Cluster.Origin(label.KubeTag)
	switch {
	case r.Base.Value == release.BaseNone:
	case version.Minor < label.OldestMinor:
		return problem.List{problem.Errorf(origin, "Kubernetes %s is too old to build; the oldest minor is 1.%d", version.Version, label.OldestMinor).
			WithLabel(label.KubeTag).WithFix("run `waybill import %s --kube-tag VERSION` to describe a new cluster on a current version", r.Argument())}
	case version.Minor > label.NewestMinor:
		return problem.List{problem.Warnf(origin, "Kubernetes %s is newer than 1.%d, the newest that this Waybill knows, so addons get the versions for 1.%[2]d",
			version.Version, label.NewestMinor).WithLabel(label.KubeTag).WithFix("upgrade Waybill, or set the addons' tags yourself")}
	}
	return nil
}

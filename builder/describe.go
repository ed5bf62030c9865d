package builder

import (
	"cmp"
	"slices"

	"github.com/waybill-dev/waybill/builder/internal/check"
	"github.com/waybill-dev/waybill/builder/internal/component"
	"github.com/waybill-dev/waybill/builder/internal/resolve"
	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/problem"
)

// describe fills in bundle.json, but for the images and the chart.
func (j *job) describe() {
	m, cluster := &j.built.Metadata, j.plan.Cluster
	m.Name, m.Version = j.release.Name.Value, j.release.Version.Value
	m.Unpinned, m.Kubernetes, m.Labels, m.Platforms = j.pinning == Unpinned, cluster.Kubernetes.Version, cluster.Recorded, j.platforms()
	m.Components, m.Facts, m.Secrets = []bundle.Component{}, []bundle.ClusterFact{}, []bundle.Secret{}
	for _, part := range j.parts {
		described := bundle.Component{
			Name: part.Name, Source: part.Source, Digest: cmp.Or(part.Digest, j.chartDigests[part.Name]), Needs: resolve.Earlier(part.Component, j.plan.On),
		}
		described.Needs = slices.Compact(slices.Sorted(slices.Values(append(described.Needs, j.content.Needs[part.Name]...))))
		if part.Source != component.Builtin {
			described.Version = part.Chart.Version()
		}
		m.Components = append(m.Components, described)
		describeExpectations(m, part.Component, cluster)
	}
	j.needNamespaces()
	j.describeOverlays()
	j.describeGroups()
}

func describeExpectations(m *bundle.Metadata, c *component.Component, cluster resolve.Group) {
	for _, f := range c.Facts {
		if f.Scope == component.ClusterScope && f.When.Holds(cluster) {
			m.Facts = append(m.Facts, bundle.ClusterFact{
				Name: f.Name, Namespace: cmp.Or(f.Namespace, c.Namespace), Description: f.Description, Optional: f.Optional, Component: c.Name,
			})
		}
	}
	for _, s := range c.Secrets {
		if s.When.Holds(cluster) {
			m.Secrets = append(m.Secrets, bundle.Secret{
				Name: s.Name.Eval(cluster), Namespace: cmp.Or(s.Namespace, c.Namespace), Keys: append([]string{}, s.Keys...),
				Description: s.Description, Component: c.Name,
			})
		}
	}
	for _, f := range c.Fixed {
		m.Fixed = append(m.Fixed, bundle.Fixed{Name: f.Name, File: f.File, Pattern: f.Pattern, Unless: f.Unless, Reason: f.Reason})
	}
	for _, f := range c.Figures {
		m.Figures = append(m.Figures, bundle.Figure{Name: f.Name, Value: f.Value.Eval(cluster), Description: f.Description})
	}
}

// needNamespaces makes a component need the earlier one that brings a namespace which it uses.
func (j *job) needNamespaces() {
	places, owners := map[string]int{}, map[string]string{}
	for i, c := range j.built.Metadata.Components {
		places[c.Name] = i + 1
	}
	for _, o := range j.content.Objects {
		if o.Kind() == "Namespace" {
			owners[o.Name()] = o.Component
		}
	}
	for _, o := range j.content.Objects {
		if owner := owners[o.Namespace()]; places[owner] > 0 && places[owner] < places[o.Component] {
			c := &j.built.Metadata.Components[places[o.Component]-1]
			if i, needed := slices.BinarySearch(c.Needs, owner); !needed {
				c.Needs = slices.Insert(c.Needs, i, owner)
			}
		}
	}
}

// describeOverlays lists each overlay that added something as a component, which goes after all the others.
func (j *job) describeOverlays() {
	var names, others []string
	for _, o := range j.content.Objects {
		names = append(names, o.Component)
	}
	for _, group := range j.content.Groups {
		for _, f := range group.Files {
			names = append(names, f.Component)
		}
	}
	for _, c := range j.plan.Components {
		others = append(others, c.Name)
	}
	slices.Sort(names)
	slices.Sort(others)
	for _, name := range slices.Compact(names) {
		if !j.plan.On[name] {
			j.built.Metadata.Components = append(j.built.Metadata.Components, bundle.Component{Name: name, Source: "overlay", Needs: others})
		}
	}
}

func (j *job) describeGroups() {
	declared := map[string]bool{}
	for _, c := range j.plan.Catalogue.Components {
		for _, service := range c.Services {
			declared[service.Name] = true
		}
	}
	for i, group := range j.content.Groups {
		facts := j.nodeFacts(j.plan.Groups[i])
		described, problems := group.Describe(facts, declared)
		j.problems.Add(problems...)
		j.problems.Add(check.Contents(group, facts, j.plan.Cluster.Kubernetes.Minor)...)
		described.Labels = j.plan.Groups[i].Recorded
		described.Images = append(described.Images, j.groupImages[group.Name]...)
		j.built.Metadata.NodeGroups = append(j.built.Metadata.NodeGroups, described)
	}
}

// nodeFacts returns the facts that a group's files may use: those of every component, on or off.
func (j *job) nodeFacts(group resolve.Group) []bundle.Fact {
	var facts []bundle.Fact
	for _, c := range j.plan.Catalogue.Components {
		for _, f := range c.Facts {
			if f.Scope == component.ClusterScope {
				continue
			}
			i := slices.IndexFunc(facts, func(other bundle.Fact) bool { return other.Name == f.Name })
			if i < 0 {
				facts = append(facts, bundle.Fact{Name: f.Name, Type: f.Type, Description: f.Description, Default: f.Default.Eval(group), Secret: f.Secret})
			} else if facts[i].Type != f.Type || facts[i].Secret != f.Secret {
				j.problems.Add(problem.Errorf(f.Origin, "another component declares the fact %s differently", f.Name).
					WithFix("rename it, or remove this declaration and use the other"))
			}
		}
	}
	return facts
}

package render

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/component"
	"github.com/waybill-dev/waybill/builder/internal/host"
	"github.com/waybill-dev/waybill/builder/internal/resolve"
	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/problem"
)

func (r *renderer) hostGroup(group resolve.Group) (*host.Group, problem.List) {
	flags, problems := r.programs(group)
	g := &host.Group{Name: group.Name, Role: group.Role}
	fragments := map[string][]host.Fragment{}
	for _, p := range r.parts {
		var batch batch
		for _, declared := range p.HostFiles {
			if declared.Applies(group.Role, group) {
				file := newFile(p.Component, declared, group)
				g.Files = append(g.Files, file)
				batch.add(declared.Body, func(text string) { file.Content = text })
			}
		}
		for _, f := range p.Fragments {
			if f.Program == "" && f.Applies(group.Role, group) {
				path := f.Path.Eval(group)
				batch.add(f.Body, func(text string) {
					fragments[path] = append(fragments[path], host.Fragment{Text: text, Component: p.Name, Origin: f.Origin})
				})
			}
		}
		problems.Add(r.renderBatch(p, group, flags, batch)...)
		addServices(g, p.Component, group)
	}
	if problems.Failed() {
		return g, problems
	}
	for _, file := range g.Files {
		problems.Add(file.Merge(fragments[file.Path])...)
	}
	return g, append(problems, checkFragmentTargets(fragments, group, func(path string) bool { return g.File(path) != nil })...)
}

func newFile(c *component.Component, declared component.HostFile, group resolve.Group) *host.File {
	file := &host.File{
		File:   bundle.File{Path: declared.Path.Eval(group), Mode: 0o644, Component: c.Name, Restarts: declared.Restarts},
		Origin: declared.Origin,
	}
	if from := declared.FromImage; from != nil {
		file.FromImage = &bundle.ImageFile{Image: c.Images[from.Image].Eval(group), Path: from.Path}
	}
	if declared.Mode != nil {
		file.Mode = *declared.Mode
	}
	return file
}

var minorVersionPattern = regexp.MustCompile(`\d+(\.\d+)?`)

func addServices(g *host.Group, c *component.Component, group resolve.Group) {
	for _, s := range c.Services {
		taken := slices.ContainsFunc(g.Services, func(other bundle.Service) bool { return other.Name == s.Name })
		if s.Applies(group.Role, group) && !taken {
			g.Services = append(g.Services, bundle.Service{
				Name: s.Name, Component: c.Name, Manifest: s.Manifest, Health: s.Health.Eval(group),
				Drain: s.Drain, Optional: s.Optional, DataVersion: minorVersionPattern.FindString(s.DataVersion.Eval(group)),
			})
		}
	}
	for _, r := range c.Requires {
		if r.Applies(group.Role, group) {
			g.Requires = append(g.Requires, bundle.Requirement{Kind: r.Kind, Path: r.Path.Eval(group), Hint: r.Hint, Component: c.Name})
		}
	}
}

// checkFragmentTargets reports fragments that add to a file or a program which no component owns in the group.
func checkFragmentTargets(fragments map[string][]host.Fragment, group resolve.Group, owned func(string) bool) problem.List {
	var problems problem.List
	for _, target := range slices.Sorted(maps.Keys(fragments)) {
		for _, f := range fragments[target] {
			if !owned(target) && strings.TrimSpace(f.Text) != "" {
				problems.Add(problem.Errorf(f.Origin, "%s adds to %s, which no component has in the node group %s",
					f.Component, target, group.Name).
					WithFix("switch its owner on, or limit the fragment with `roles` or `when`"))
			}
		}
	}
	return problems
}

package planner

import (
	"maps"
	"path"
	"slices"

	"github.com/waybill-dev/waybill/node/internal/disk"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/problem"
)

// planFolders puts the steps in order: remove files, remove the folders that become empty, create folders, and write files.
func (p *planner) planFolders() {
	needed := map[string]bool{}
	for resolved, file := range p.next {
		if file.Kind != disk.Absent {
			addParents(needed, resolved)
		}
	}
	for _, change := range p.Changes {
		if change.After.Kind == disk.Absent {
			p.Steps = append(p.Steps, change.Step)
		} else if change.Restored {
			addParents(needed, p.resolve(change.Path))
		}
	}
	p.removeFolders(needed)
	p.makeFolders(needed)
	slices.Sort(p.Folders)
	p.Folders = slices.Compact(p.Folders)
	p.writeFiles()
}

func addParents(set map[string]bool, name string) {
	for folder := path.Dir(name); folder != "/"; folder = path.Dir(folder) {
		set[folder] = true
	}
}

// removeFolders removes the release's folders that become empty, and stops tracking those that hold only other files.
func (p *planner) removeFolders(needed map[string]bool) {
	for _, folder := range slices.Backward(p.Release.Folders) {
		if needed[folder] {
			p.Folders = append(p.Folders, folder)
			continue
		}
		found, names := p.stat(folder), p.list(folder)
		stays := func(name string) bool { return !p.leaving[path.Join(folder, name)] }
		if found.Kind == disk.Directory && !slices.ContainsFunc(names, stays) {
			p.leaving[folder] = true
			p.Steps = append(p.Steps, state.Step{Path: folder, Before: found, After: disk.Entry{Kind: disk.Absent}})
		}
	}
}

func (p *planner) makeFolders(needed map[string]bool) {
	for _, folder := range slices.Sorted(maps.Keys(needed)) {
		found := p.stat(folder)
		switch {
		case found.Kind == disk.Directory:
		case p.next[folder] == nil && (found.Kind == disk.Absent || p.leaving[folder]):
			p.Folders = append(p.Folders, folder)
			p.Steps = append(p.Steps, state.Step{
				Path: folder, Before: disk.Entry{Kind: disk.Absent}, After: disk.Entry{Kind: disk.Directory, Mode: 0o755},
			})
		default:
			p.Problems.Add(problem.Errorf(folder, "the release needs a folder where this file is").WithFix("move it away"))
		}
	}
}

func (p *planner) writeFiles() {
	for i := range p.Changes {
		change := &p.Changes[i]
		if change.After.Kind == disk.Absent {
			continue
		}
		switch {
		case p.leaving[p.resolve(change.Path)]:
			change.Before = disk.Entry{Kind: disk.Absent}
		case change.Before.Kind == disk.Directory || change.Before.Kind == disk.Special:
			p.Problems.Add(problem.Errorf(change.Path, "a folder, device, pipe or socket is where the release has a file").
				WithFix("move it away"))
		}
		p.Steps = append(p.Steps, change.Step)
	}
}

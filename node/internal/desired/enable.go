package desired

import (
	"path"
	"slices"

	"github.com/waybill-dev/waybill/internal/hostpath"
	"github.com/waybill-dev/waybill/node/internal/disk"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/problem"
)

// An enabler finds the links that `systemctl enable` makes for a generation's units.
type enabler struct {
	disk       *disk.Disk
	generation state.Generation
	contents   Contents
	// done holds the units that have been enabled, since Also= settings may form a cycle.
	done     map[string]bool
	links    []state.File
	problems problem.List
}

// EnablingLinks returns the links that enable a generation's units, whose text is in contents.
func EnablingLinks(d *disk.Disk, generation state.Generation, contents Contents) ([]state.File, problem.List) {
	e := enabler{disk: d, generation: generation, contents: contents, done: map[string]bool{}}
	for _, file := range generation.Files {
		if unit, ok := Unit(file); ok {
			e.enable(unit, file)
		}
	}
	return e.links, e.problems
}

// enable enables a unit and those that its Also= settings name. The cause is the release's file that made this necessary.
func (e *enabler) enable(unit string, cause state.File) {
	if e.done[unit] {
		return
	}
	e.done[unit] = true
	definition, text, own := e.find(unit)
	if definition == "" {
		e.problems.Add(problem.Warnf(cause.Path, "Also leads to %s, which the host lacks or has masked, so it is not enabled", unit))
		return
	}
	install := installSection{}
	install.read(text)
	for _, dropIn := range e.generation.Files {
		if path.Dir(dropIn.Path) == path.Join(hostpath.UnitFolder, path.Base(definition)+".d") && path.Ext(dropIn.Path) == ".conf" {
			install.read(string(e.contents[dropIn.Digest]))
		}
	}
	instances := install.instances(unit, e.generation)
	for _, instance := range instances {
		paths, bad := install.links(instance)
		for _, key := range bad {
			e.refuse(definition, key, cause)
		}
		for _, name := range paths {
			e.link(name, definition, own, cause)
		}
	}
	if len(instances) == 0 {
		instances = []string{unit}
	}
	for _, instance := range instances {
		for _, word := range install["Also"] {
			if other := specifiers(instance).Replace(word); unitPattern.MatchString(other) {
				e.enable(other, cause)
			} else {
				e.refuse(definition, "Also", cause)
			}
		}
	}
}

// find returns the path and the text of the file that defines a unit, and whether it is the release's.
func (e *enabler) find(unit string) (definition, text string, own bool) {
	for _, name := range []string{unit, hostpath.UnitTemplate(unit)} {
		local := path.Join(hostpath.UnitFolder, name)
		if i := slices.IndexFunc(e.generation.Files, func(f state.File) bool { return f.Path == local }); i >= 0 {
			return local, string(e.contents[e.generation.Files[i].Digest]), true
		}
	}
	definition, text = hostUnit(e.disk, unit)
	return definition, text, false
}

func (e *enabler) link(name, target string, own bool, cause state.File) {
	// The host's unit may already be enabled by a link into /lib, while target is the same file under /usr/lib.
	if found, _, err := e.disk.Stat(name); !own && err == nil && found.Kind == disk.Link && path.Base(found.Target) == path.Base(target) {
		target = found.Target
	}
	if !slices.ContainsFunc(e.links, func(f state.File) bool { return f.Path == name && f.Target == target }) {
		e.links = append(e.links, state.File{Path: name, Entry: disk.Entry{Kind: disk.Link, Target: target}, Component: cause.Component})
	}
}

func (e *enabler) refuse(definition, key string, cause state.File) {
	e.problems.Add(problem.Errorf(definition, "%s in its [Install] section holds something that is not a unit's name", key).
		WithFix("correct the component %s, and build the release again", cause.Component))
}

package planner

import (
	"path"
	"slices"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/bundle/transition"
	"github.com/waybill-dev/waybill/internal/hostpath"
	"github.com/waybill-dev/waybill/node/internal/desired"
	"github.com/waybill-dev/waybill/node/internal/disk"
	"github.com/waybill-dev/waybill/node/internal/state"
)

func (p *planner) planServices() {
	current, target := asNodeGroup(p.Release.Current()), asNodeGroup(p.Plan.Target)
	inUse := len(current.Files) > 0
	var changed []bundle.File
	for _, change := range p.Changes {
		inUse = inUse || change.Adopted
		for _, file := range []*state.File{change.Old, change.New} {
			if file != nil {
				changed = append(changed, bundle.File{Path: file.Path, Restarts: file.Restarts})
			}
		}
	}
	p.Forward.Stop, p.Forward.Restart = transition.Actions(current, target, changed, p.Release.Pending)
	p.Back.Stop, p.Back.Restart = transition.Actions(target, current, changed, p.Release.Pending)
	p.Forward, p.Back = p.restartOriginals(p.Forward, p.Release.Originals), p.restartOriginals(p.Back, p.Originals)
	p.Drain = inUse && transition.NeedsDrain(p.Forward.Stop, p.Forward.Restart)
}

func asNodeGroup(generation state.Generation) bundle.NodeGroup {
	s := bundle.NodeGroup{Services: generation.Services}
	for _, file := range generation.Files {
		s.Files = append(s.Files, bundle.File{Path: file.Path})
	}
	return s
}

// restartOriginals turns a stop into a restart for each service that the host had before the release adopted it.
func (p *planner) restartOriginals(a state.Actions, originals map[string]disk.Entry) state.Actions {
	var stop []bundle.Service
	at := len(a.Restart)
	for _, service := range a.Stop {
		if p.hadService(service, originals) {
			a.Restart = slices.Insert(a.Restart, at, transition.Unmanaged(service))
		} else {
			stop = append(stop, service)
		}
	}
	a.Stop = stop
	return a
}

// hadService reports whether originals hold a service's definition, or a link that enables a package's unit of that name.
func (p *planner) hadService(service bundle.Service, originals map[string]disk.Entry) bool {
	if service.Manifest != "" {
		_, had := originals[service.Manifest]
		return had
	}
	unit := path.Join(hostpath.UnitFolder, service.Name)
	if original, had := originals[unit]; had {
		return !original.Matches(mask)
	}
	for name, original := range originals {
		if original.Kind == disk.Link && path.Base(name) == service.Name {
			return desired.VendorUnit(p.disk, service.Name) != ""
		}
	}
	return false
}

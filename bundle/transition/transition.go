// Package transition works out which of a host's services stop or restart between two releases.
// The builder, the diff and the agent all use it, so that they agree.
package transition

import (
	"path"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/hostpath"
)

// Actions returns the services to stop and those to restart, each in order, when a host goes from one group's files and services
// to another's. changed holds the files that are added, removed or changed. The services in pending restart in any case.
func Actions(from, to bundle.NodeGroup, changed []bundle.File, pending []bundle.Service) (stop, restart []bundle.Service) {
	affected := func(service bundle.Service) bool {
		_, isPending := find(pending, service.Name)
		return isPending || slices.ContainsFunc(changed, func(f bundle.File) bool { return Affects(f, service) })
	}
	for _, service := range from.Services {
		_, stays := find(to.Services, service.Name)
		switch {
		case stays:
		case slices.ContainsFunc(from.Files, func(f bundle.File) bool { return defines(f.Path, service) }):
			stop = append(stop, service)
		case affected(service):
			restart = append(restart, Unmanaged(service))
		}
	}
	slices.Reverse(stop)
	for _, service := range to.Services {
		_, ran := find(from.Services, service.Name)
		if affected(service) || (!ran && !service.Optional) {
			restart = append(restart, service)
		}
	}
	return stop, restart
}

// Affects reports whether a change to the file restarts the service. It does if the file's Restarts names the service,
// or if the file is the service's unit, one of its drop-ins, or its static pod manifest.
func Affects(f bundle.File, service bundle.Service) bool {
	dropInFor := strings.TrimSuffix(path.Dir(f.Path), ".d")
	return slices.Contains(f.Restarts, service.Name) || defines(f.Path, service) || defines(dropInFor, service)
}

// Unmanaged returns the service as it is once the release no longer configures it: optional, and without the health check,
// which relied on the release's settings.
func Unmanaged(service bundle.Service) bundle.Service {
	service.Optional, service.Health = true, ""
	return service
}

// NeedsDrain reports whether pods must leave a node before these services stop or restart.
func NeedsDrain(stop, restart []bundle.Service) bool {
	return slices.ContainsFunc(slices.Concat(stop, restart), func(s bundle.Service) bool { return s.Drain })
}

// A DataChange is a change of a service's DataVersion. The service then converts its data irreversibly.
type DataChange struct {
	Service string `json:"service"`
	From    string `json:"from"`
	To      string `json:"to"`
}

// DataChanges returns the changes of DataVersion between two lists of services. They cannot be rolled back.
func DataChanges(from, to []bundle.Service) (changes []DataChange) {
	for _, service := range to {
		old, _ := find(from, service.Name)
		if old.DataVersion != "" && service.DataVersion != "" && old.DataVersion != service.DataVersion {
			changes = append(changes, DataChange{service.Name, old.DataVersion, service.DataVersion})
		}
	}
	return changes
}

// defines reports whether the file at name is a service's unit or manifest.
func defines(name string, service bundle.Service) bool {
	if service.Manifest != "" {
		return name == service.Manifest
	}
	return name == path.Join(hostpath.UnitFolder, service.Name) ||
		name == path.Join(hostpath.UnitFolder, hostpath.UnitTemplate(service.Name))
}

func find(services []bundle.Service, name string) (bundle.Service, bool) {
	if i := slices.IndexFunc(services, func(s bundle.Service) bool { return s.Name == name }); i >= 0 {
		return services[i], true
	}
	return bundle.Service{}, false
}

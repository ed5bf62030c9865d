// Package host holds the host files of one node group, and merges the fragments that components add to each other's files.
package host

import (
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/hostpath"
)

// A Group holds the files and services for the hosts of one node group.
type Group struct {
	Name, Role string
	Files      []*File
	// Services holds those that components declare, in order.
	Services []bundle.Service
	Requires []bundle.Requirement
}

// A File is a host file with its content.
type File struct {
	bundle.File
	Content string
	// Origin is where it is declared.
	Origin string
}

// File returns the file at path, or nil.
func (g *Group) File(path string) *File {
	if i := slices.IndexFunc(g.Files, func(f *File) bool { return f.Path == path }); i >= 0 {
		return g.Files[i]
	}
	return nil
}

// startableUnit returns the name of the systemd unit that the file defines, or "". A template unit cannot be started itself.
func (f *File) startableUnit() string {
	name, ok := strings.CutPrefix(f.Path, hostpath.UnitFolder+"/")
	if !ok || strings.Contains(name, "/") || strings.Contains(name, "@.") || !IsUnitName(name) {
		return ""
	}
	return name
}

// IsUnitName reports whether name ends as a systemd unit's does.
func IsUnitName(name string) bool {
	return slices.ContainsFunc([]string{".service", ".socket", ".timer", ".mount", ".automount", ".path", ".target", ".slice", ".swap"},
		func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

// Clone returns a copy of the group whose files can be changed without affecting g.
func (g *Group) Clone() *Group {
	clone := *g
	clone.Files = make([]*File, len(g.Files))
	for i, f := range g.Files {
		clone.Files[i] = new(*f)
	}
	return &clone
}

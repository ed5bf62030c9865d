package planner

import (
	"maps"
	"path"
	"slices"

	"github.com/waybill-dev/waybill/internal/hostpath"
	"github.com/waybill-dev/waybill/node/internal/desired"
	"github.com/waybill-dev/waybill/node/internal/disk"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/problem"
)

// mask is a link to /dev/null, which disables the unit or drop-in of the same name.
var mask = disk.Entry{Kind: disk.Link, Target: "/dev/null"}

// suppressDropIns adds entries to the target that disable other drop-ins of its units. An example is kubeadm's drop-in, which replaces the
// kubelet's command line.
func (p *planner) suppressDropIns() {
	files := slices.DeleteFunc(slices.Clone(p.Plan.Target.Files), func(f state.File) bool { return f.Suppresses })
	own := map[string]bool{}
	for _, file := range files {
		own[file.Path] = true
	}
	for _, file := range slices.Clone(files) {
		unit, ok := desired.Unit(file)
		if !ok {
			continue
		}
		found := p.dropIns(unit)
		for _, name := range slices.Sorted(maps.Keys(found)) {
			local := path.Join(file.Path+".d", name)
			if own[local] {
				continue
			}
			suppressor, ok := p.suppress(unit, local, found[name])
			if ok {
				suppressor.Component = file.Component
				files = append(files, suppressor)
			}
		}
	}
	desired.SortFiles(files)
	p.Plan.Target.Files = files
}

// dropIns maps the name of each of a unit's drop-ins, present or suppressed, to
// its path in a vendor's folder, or to "" if it has none there.
func (p *planner) dropIns(unit string) map[string]string {
	found := map[string]string{}
	for _, file := range p.Release.Current().Files {
		if file.Suppresses && path.Dir(file.Path) == path.Join(hostpath.UnitFolder, unit+".d") {
			found[path.Base(file.Path)] = ""
		}
	}
	for _, base := range append([]string{hostpath.UnitFolder}, desired.VendorFolders()...) {
		folder := path.Join(base, unit+".d")
		for _, name := range p.list(folder) {
			switch {
			case path.Ext(name) != ".conf" || name[0] == '.':
			case base == hostpath.UnitFolder:
				found[name] = ""
			default:
				found[name] = path.Join(folder, name)
			}
		}
	}
	return found
}

// suppress returns the entry at the path local that disables a drop-in, and false if none is needed. A vendor's drop-in is masked instead
// of removed, since its folder may be read-only and the next package upgrade would bring it back.
func (p *planner) suppress(unit, local, vendor string) (state.File, bool) {
	resolved := p.resolve(local)
	found := p.inspect(local, nil)
	file := state.File{Path: local, Entry: disk.Entry{Kind: disk.Absent}, Restarts: []string{unit}, Suppresses: true}
	if vendor != "" {
		file.Entry = mask
	}
	old := p.old[resolved]
	_, hasOriginal := p.originals[resolved]
	switch {
	case p.foreign[resolved] != "", old == nil && found.Matches(mask):
		return file, false
	case old != nil:
		// Removing the release's own file must not bring another drop-in into effect.
		return file, old.Suppresses || hasOriginal || vendor != ""
	case !p.mayAdopt(local, found):
		if found.Kind == disk.Absent {
			local = vendor
		}
		p.Problems.Add(problem.Errorf(local, "this drop-in changes %s, and no release owns it", unit).
			WithHint(problem.Hint{To: "switch it off for as long as the release owns the unit", Use: "Adopt"}))
	}
	return file, true
}

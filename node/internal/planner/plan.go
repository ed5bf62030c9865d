// Package planner works out what must change to bring a host to a generation. It changes nothing.
package planner

import (
	"maps"
	"slices"

	"github.com/waybill-dev/waybill/bundle/transition"
	"github.com/waybill-dev/waybill/node/internal/disk"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/problem"
)

// Input is what a plan is made from.
type Input struct {
	Store   state.Store
	Release *state.Release
	// Others are the other releases on the host.
	Others []*state.Release
	// Target is empty to uninstall.
	Target state.Generation
	// Kept holds, by path, what must stand at a shared file that Target lacks and Others have. Without an entry, it stays as it is.
	Kept map[string]disk.Entry
	// Adopt allows taking over what someone else owns.
	Adopt bool
	// Thorough reads large files too, instead of trusting their size and time.
	Thorough bool
}

// A Plan is the way from what is on the disk to a generation.
type Plan struct {
	// Target is the input's, with the drop-ins that it suppresses.
	Target  state.Generation
	Changes []Change
	// Steps holds the changes, and those to folders, in the order of writing.
	Steps         []state.Step
	Forward, Back state.Actions
	Drain         bool
	Irreversible  []transition.DataChange
	// DataRisks holds the steps after which a service may not be able to read its data.
	DataRisks problem.List
	// DataVersions is what the host remembers afterwards, and nil if that stays the same.
	DataVersions state.DataVersions
	// Folders, Originals and Returned are those of the release's record afterwards.
	Folders             []string
	Originals, Returned map[string]disk.Entry
	// Problems holds what forbids the plan.
	Problems problem.List
}

// A Change is a step on a file or a link.
type Change struct {
	state.Step
	// Old and New are what the current and the target generation have at the path, if anything.
	Old, New *state.File
	// Adopted marks a path that is taken from someone else, and Restored one that is given back.
	Adopted, Restored bool
	// Drifted says that the disk differs from Old, and Edited that the step replaces content which was written by hand.
	Drifted, Edited bool
}

// A planner keys paths by what they resolve to, since /lib/x and /usr/lib/x may be one file.
type planner struct {
	Input
	*Plan
	disk       *disk.Disk
	old, next  map[string]*state.File
	foreign    map[string]string      // the release that owns a path
	shared     map[string]*state.File // another release's record of a file that may be shared
	originals  map[string]string      // the key in Originals
	stateStore string
	// leaving holds the files and folders that the plan removes.
	leaving map[string]bool
}

// Make makes a plan.
func Make(in Input) (*Plan, error) {
	p := planner{Input: in, disk: in.Store.Disk, leaving: map[string]bool{}, Plan: &Plan{
		Target: in.Target, Originals: map[string]disk.Entry{}, Returned: map[string]disk.Entry{},
	}}
	maps.Copy(p.Originals, in.Release.Originals)
	maps.Copy(p.Returned, in.Release.Returned)
	for _, stage := range []func() error{p.indexOwners, p.suppressDropIns, p.indexTarget, p.planFiles, p.planFolders} {
		if err := stage(); err != nil {
			return nil, err
		}
	}
	p.planServices()
	if err := p.planData(); err != nil {
		return nil, err
	}
	return p.Plan, nil
}

func (p *planner) planFiles() error {
	paths := slices.Concat(slices.Collect(maps.Keys(p.old)), slices.Collect(maps.Keys(p.next)))
	slices.Sort(paths)
	for _, resolved := range slices.Compact(paths) {
		change := Change{Old: p.old[resolved], New: p.next[resolved]}
		change.After = disk.Entry{Kind: disk.Absent}
		if change.New != nil {
			change.Path, change.After = change.New.Path, change.New.Entry
		} else {
			change.Path = change.Old.Path
		}
		var err error
		if change.Before, err = p.inspect(resolved, change.Old); err != nil {
			return err
		}
		if change.New == nil && p.shared[resolved] != nil {
			p.forgetOriginal(resolved) // The last release to let go of the file puts it back.
			change.After = p.Kept[change.Path]
			if change.After.Kind != disk.File {
				continue
			}
		}
		p.settleOwner(resolved, &change)
		if change.Before.Satisfies(change.After) {
			continue
		}
		p.leaving[resolved] = change.After.Kind == disk.Absent
		p.Changes = append(p.Changes, change)
	}
	return nil
}

// inspect describes a path. Hashing binaries would be most of a run that has
// nothing to do, so a large file is trusted while it has its size and time.
func (p *planner) inspect(name string, old *state.File) (disk.Entry, error) {
	const large = 1 << 20
	if !p.Thorough && old != nil && old.Size >= large {
		entry, modified, err := p.disk.Stat(name)
		if err == nil && entry.Size == old.Size && p.Store.Blobs(p.Release.Name).Untouched(old.Digest, modified) {
			entry.Digest = old.Digest
			return entry, nil
		}
	}
	return p.disk.Inspect(name)
}

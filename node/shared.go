package node

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/node/internal/desired"
	"github.com/waybill-dev/waybill/node/internal/disk"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/problem"
)

// Several releases may need the same file, such as a runtime's settings for a registry or a link that enables a unit. Each of them lists
// the file, and it is removed only when no release lists it any more.

// A share is one generation's record of a shared file.
type share struct {
	release    *state.Release
	generation state.Generation
	file       state.File
}

// shares returns the current generations' records of the file at name, leaving out that of one release.
func (r *run) shares(name string, except *state.Release) (shares []share) {
	for _, release := range r.releases {
		current := release.Current()
		i := slices.IndexFunc(current.Files, func(f state.File) bool { return f.Path == name && f.Shared() })
		if i >= 0 && release != except {
			shares = append(shares, share{release, current, current.Files[i]})
		}
	}
	return shares
}

// readShared returns a file's content, from whichever release has stored it.
func (r *run) readShared(file state.File) ([]byte, error) {
	if content, ok := r.contents[file.Digest]; ok {
		return content, nil
	}
	for _, release := range r.releases {
		if content, ok := r.store.Blobs(release.Name).Read(file.Digest, maxStoredSize); ok {
			return content, nil
		}
	}
	return nil, fmt.Errorf("the stored copy of %s is missing or damaged", file.Path)
}

// combine returns the content that satisfies all the shares. Where they conflict, the first one wins.
func (r *run) combine(shares []share) (disk.Entry, error) {
	entry := shares[0].file.Entry
	if !desired.HoldsLogins(shares[0].file.Path) {
		return entry, nil
	}
	// A mirror's credentials are listed under each registry that it replaces, and all those entries must agree.
	all, byRegistry := desired.Parts{}, desired.Parts{}
	for _, s := range shares {
		parts, err := desired.PartsOf(s.generation, s.file, r.readShared)
		if err != nil {
			return entry, err
		}
		for host, login := range parts {
			registry := cmp.Or(s.generation.ImageRegistry, host)
			if byRegistry[registry] == nil {
				byRegistry[registry] = login
			}
			if all[host] == nil {
				all[host] = byRegistry[registry]
			}
		}
	}
	content, err := all.EncodeLogins()
	entry.Digest, entry.Size = r.contents.Add(content), int64(len(content))
	return entry, err
}

// shareFiles merges what other releases need into the target's shared files. It also fills c.kept with what they still need of the files
// that the target drops.
func (c *change) shareFiles() (problems problem.List, err error) {
	c.target.Files, c.kept = slices.Clone(c.target.Files), map[string]disk.Entry{}
	for i, file := range c.target.Files {
		if !file.Shared() {
			continue
		}
		own, others := share{c.release, c.target, file}, c.shares(file.Path, c.release)
		for _, other := range others {
			more, err := c.compareShares(own, other)
			if err != nil {
				return nil, err
			}
			problems.Add(more...)
		}
		if c.target.Files[i].Entry, err = c.combine(append([]share{own}, others...)); err != nil {
			return nil, err
		}
	}
	// Credentials must be removed together with their mirror, or the kubelet would send them to the upstream registry.
	for _, file := range c.release.Current().Files {
		if !desired.HoldsLogins(file.Path) || c.target.Owns(file.Path) {
			continue
		}
		if others := c.shares(file.Path, c.release); len(others) > 0 {
			if c.kept[file.Path], err = c.combine(others); err != nil {
				return nil, err
			}
		}
	}
	return problems, nil
}

// compareShares refuses a file that would take away another release's mirror or credentials. If both releases already share a registry's
// settings, a change applies to both, since there is no other way to renew a password.
func (c *change) compareShares(own, other share) (problem.List, error) {
	ours, err := desired.PartsOf(own.generation, own.file, c.readShared)
	if err != nil {
		return nil, err
	}
	theirs, err := desired.PartsOf(other.generation, other.file, c.readShared)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(ours, func(name string, part json.RawMessage) bool {
		return theirs[name] == nil || bytes.Equal(part, theirs[name])
	})
	current, name := c.release.Current(), other.release.Name
	sameSite := own.generation.ImageMirror == other.generation.ImageMirror && own.generation.ImageRegistry == other.generation.ImageRegistry
	switch {
	case len(ours) == 0:
		return nil, nil
	case own.file.Kind == disk.Link:
		return problem.List{problem.Errorf(own.file.Path, "the release %s needs this link to lead to %s", name, other.file.Target).
			WithFix("take it out of one of the releases")}, nil
	case sameSite && current.Owns(own.file.Path):
		return problem.List{problem.Notef(own.file.Path, "it changes for the release %s too", name)}, nil
	}
	hint := problem.Hint{To: "take " + name + " off its mirror first, in an apply of its own", Use: "ImageMirror", Value: noMirror}
	return problem.List{problem.Errorf(own.file.Path, "the release %s needs other settings in it", name).
		WithFix("give both releases the same image mirror, CA file and auth file").WithHint(hint)}, nil
}

// reconcileShared makes every release's record of each shared file agree with the last change to that file. A change saves only its own
// release's state, so this runs after each change and at the start of each run.
func (r *run) reconcileShared() error {
	if r.unfinished() != nil {
		return nil //nolint:nilerr // recovery reports it, and reconciles afterwards
	}
	changed := r.listSharedFiles()
	names := map[string]bool{}
	for _, release := range r.releases {
		for _, file := range release.Current().Files {
			if file.Shared() {
				names[file.Path] = true
			}
		}
	}
	for name := range names {
		shares := r.shares(name, nil)
		entry, agreed := r.agreedEntry(shares)
		for _, s := range shares {
			if agreed && !s.file.Matches(entry) {
				s.generation.Files[slices.IndexFunc(s.generation.Files, func(f state.File) bool { return f.Path == name })].Entry = entry
				changed[s.release] = true
			}
			for _, other := range shares {
				changed[s.release] = inherit(s.release, other.release, name) || changed[s.release]
			}
		}
	}
	for _, release := range r.releases {
		if changed[release] && !r.readOnly {
			if err := r.saveShared(release); err != nil {
				return err
			}
		}
	}
	return nil
}

// agreedEntry returns the entry that all shares should record. It reports false unless their records differ and the file on the disk is
// what one of them last wrote.
func (r *run) agreedEntry(shares []share) (disk.Entry, bool) {
	for i := range shares {
		entry, err := r.combine(slices.Concat(shares[i:], shares[:i]))
		if err != nil || !slices.ContainsFunc(shares, func(s share) bool { return !s.file.Matches(entry) }) {
			break // The change that needs a damaged copy reports it.
		}
		if found, err := r.store.Disk.Inspect(shares[i].file.Path); err == nil && found.Matches(entry) {
			return entry, true
		}
	}
	return disk.Entry{}, false
}

// inherit copies what a release needs in case it is the last to remove a shared file: the original file, and the folders that were created
// for it. It reports whether it copied anything.
func inherit(release, from *state.Release, name string) (changed bool) {
	original, adopted := from.Originals[name]
	if _, known := release.Originals[name]; adopted && !known {
		if release.Originals == nil {
			release.Originals = map[string]disk.Entry{}
		}
		release.Originals[name], changed = original, true
	}
	for _, folder := range from.Folders {
		if at, known := slices.BinarySearch(release.Folders, folder); !known && strings.HasPrefix(name, folder+"/") {
			release.Folders, changed = slices.Insert(release.Folders, at, folder), true
		}
	}
	return changed
}

// saveShared copies the blobs of shared files from other releases, and then saves the release's state.
func (r *run) saveShared(release *state.Release) error {
	blobs := r.store.Blobs(release.Name)
	for _, generation := range release.Generations {
		for _, file := range generation.Files {
			for _, entry := range []disk.Entry{file.Entry, release.Originals[file.Path]} {
				if !file.Shared() || entry.Kind != disk.File || blobs.Intact(entry.Digest) {
					continue
				}
				content, err := r.readShared(state.File{Path: file.Path, Entry: entry})
				if err != nil {
					continue // The change that needs a damaged copy reports it.
				}
				if _, _, err := blobs.Put(bytes.NewReader(content)); err != nil {
					return err
				}
			}
		}
	}
	return r.store.Save(release)
}

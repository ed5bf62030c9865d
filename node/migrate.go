package node

import (
	"cmp"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/hostpath"
	"github.com/waybill-dev/waybill/node/internal/desired"
	"github.com/waybill-dev/waybill/node/internal/state"
)

// listSharedFiles migrates state that lists a shared file only under the first release that needed it, and records no registry. It returns
// the releases that must be saved now. The only release on a host is saved with its next change instead.
func (r *run) listSharedFiles() map[*state.Release]bool {
	changed := map[*state.Release]bool{}
	old := slices.DeleteFunc(slices.Clone(r.releases), func(release *state.Release) bool { return release.ListsShared })
	for _, release := range old {
		for i, generation := range release.Generations {
			site := desired.RegistryAccess{Mirror: generation.ImageMirror}
			if site.Mirror == "" {
				site.Prefix = r.storedBundle(generation).Naming.Prefix
			}
			release.Generations[i].ImageRegistry = site.Registry()
		}
		release.ListsShared, changed[release] = true, len(r.releases) > 1
	}
	if len(r.releases) < 2 {
		return changed
	}
	for _, release := range old {
		for i := range release.Generations {
			generation := &release.Generations[i]
			for _, name := range slices.Concat(r.neededSettings(release, *generation), r.neededLinks(release, *generation)) {
				if others := r.shares(name, release); len(others) > 0 && !generation.Owns(name) {
					generation.Files = append(generation.Files, others[0].file)
				}
			}
			desired.SortFiles(generation.Files)
		}
	}
	return changed
}

// storedBundle returns a generation's bundle, which is empty if its copy is damaged.
func (r *run) storedBundle(generation state.Generation) *bundle.Bundle {
	digest, _ := v1.NewHash(generation.Digest) // A damaged digest finds nothing.
	return cmp.Or(r.loadStored(digest).bundle, &bundle.Bundle{})
}

// neededSettings returns the paths of the registry settings that a generation needs and other releases have written.
func (r *run) neededSettings(release *state.Release, generation state.Generation) (names []string) {
	b := r.storedBundle(generation)
	for _, other := range r.releases {
		theirs := other.Current()
		if other == release || theirs.ImageRegistry != generation.ImageRegistry || theirs.ImageMirror != generation.ImageMirror {
			continue
		}
		site, _ := desired.StoredAccess(theirs, r.readShared) // What is damaged cannot be shared.
		site.Prefix = b.Naming.Prefix
		files, _ := site.Files(b.Images)
		for _, file := range files {
			names = append(names, file.Path)
		}
	}
	return names
}

// neededLinks returns the paths of the links that enable a generation's units.
func (r *run) neededLinks(release *state.Release, generation state.Generation) (names []string) {
	units := desired.Contents{}
	for _, file := range generation.Files {
		if strings.HasPrefix(file.Path, hostpath.UnitFolder+"/") {
			units[file.Digest], _ = r.store.Blobs(release.Name).Read(file.Digest, maxStoredSize)
		}
	}
	links, _ := desired.EnablingLinks(r.store.Disk, generation, units) // Its problems were reported when it was applied.
	for _, link := range links {
		names = append(names, link.Path)
	}
	return names
}

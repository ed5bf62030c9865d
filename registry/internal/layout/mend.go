package layout

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/internal/staging"
	"github.com/waybill-dev/waybill/problem"
)

// A foundIndex is a folder's index.json as a writer found it.
type foundIndex struct {
	// raw is empty if there was none.
	raw   []byte
	index *v1.IndexManifest
	tags  tagSet
	// salvaged says that the file was damaged, and that index holds what was left of it.
	salvaged bool
	// lost says that the file is gone from a folder that had one.
	lost bool
}

func (f *folder) readIndex() (foundIndex, error) {
	if f.mends {
		if err := f.checkIsLayout(); err != nil {
			return foundIndex{}, err
		}
	}
	t, err := f.parseOrSalvage()
	if err != nil {
		return foundIndex{}, fmt.Errorf("%s: %w", f.dir, err)
	}
	return t, nil
}

func (f *folder) parseOrSalvage() (t foundIndex, err error) {
	if err := checkMarker(f); err != nil && !f.canMend(err) {
		return t, err
	}
	t.raw, err = readSmall(f, indexFile)
	if err == nil {
		t.index, err = parseIndex(t.raw)
	}
	if err != nil {
		if !f.canMend(err) {
			return t, err
		}
		t.index, t.salvaged = salvageIndex(t.raw), errors.Is(err, errDamagedIndex)
		t.lost = !t.salvaged && f.hasBlobs() && !exists(filepath.Join(f.dir, partialFolder, firstRunFile))
	}
	t.tags, err = tagsOf(t.index)
	return t, err
}

func (f *folder) hasBlobs() bool {
	blobs, err := os.Open(filepath.Join(f.dir, "blobs", "sha256"))
	if err != nil {
		return false
	}
	defer blobs.Close()
	names, _ := blobs.Readdirnames(1)
	return len(names) > 0
}

// reportLoss warns if the new index.json may lack entries that the one before it had.
func (f *folder) reportLoss() {
	const fix = "if the folder held other releases, mirror them again too"
	path := filepath.Join(f.dir, indexFile)
	switch {
	case f.found.salvaged:
		f.observe.Send(problem.Warnf("", "%s was damaged, and %d of its entries could be kept; %s", path, len(f.found.index.Manifests),
			fix))
	case f.found.lost:
		f.observe.Send(problem.Warnf("", "%s was missing, and now lists only what this run wrote; %s", path, fix))
	}
}

func (f *folder) canMend(err error) bool {
	return f.mends && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, errDamagedIndex))
}

// checkIsLayout refuses a folder that holds other files, unless they are the remains of a layout.
func (f *folder) checkIsLayout() error {
	entries, err := os.ReadDir(f.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return problem.BadInputf("%w; a destination is a folder, a file ending in .tar, or oci://HOST/PREFIX", err)
	}
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.Name() == "lost+found" || staging.IsTemporary(e.Name()) })
	if len(entries) > 0 && !exists(filepath.Join(f.dir, markerFile)) && !exists(filepath.Join(f.dir, "blobs", "sha256")) {
		return problem.BadInputf("%s holds other files and is not an OCI image layout; name a new or empty folder", f.dir)
	}
	return nil
}

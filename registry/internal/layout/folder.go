package layout

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/event"
	"github.com/waybill-dev/waybill/internal/staging"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/internal/oci"
)

// partialFolder holds blobs while they arrive, and until a later run finishes them.
const partialFolder = ".partial"

// firstRunFile, in partialFolder, marks a folder that has never had an index.json, so that its absence is no loss.
const firstRunFile = "first-run"

// OpenFolder reads the layout in a folder. The observer is told if a write has to wait.
func OpenFolder(dir string, observe event.Observer) (*Layout, error) {
	l := newLayout(dir, &folder{dir: dir, observe: observe})
	if err := l.load(nil); err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	return l, nil
}

// CreateFolder is OpenFolder for a folder that may also be absent, empty, or have a damaged oci-layout or index.json.
// Write makes or mends it.
func CreateFolder(dir string, observe event.Observer) (*Layout, error) {
	f := &folder{dir: dir, observe: observe, mends: true}
	l := newLayout(dir, f)
	found, err := f.readIndex()
	if err != nil {
		return nil, err
	}
	c, err := readContents(f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	l.tags, l.delta = found.tags, c.delta()
	return l, nil
}

type folder struct {
	dir     string
	observe event.Observer
	// mends allows a folder that is not a whole layout.
	mends bool
	// writing holds a mutex for each blob, so that its partial file has one writer.
	writing   sync.Map
	preparing sync.Mutex

	// turn makes the writers of this process take turns, and guards the rest.
	turn sync.Mutex
	// stage holds the lock, and replaces files atomically.
	stage staging.Stage
	// found is what index.json held when the lock was taken.
	found foundIndex
}

func (f *folder) open(name string) (section, error) {
	path := filepath.Join(f.dir, name)
	info, err := os.Lstat(path)
	if err != nil {
		return section{}, err
	}
	if !info.Mode().IsRegular() {
		return section{}, problem.BadInputf("%s is a link, a folder or a device; a layout holds only regular files", path)
	}
	file, err := os.OpenInRoot(f.dir, name)
	if err != nil {
		return section{}, err
	}
	return section{io.NewSectionReader(file, 0, info.Size()), file}, nil
}

func (f *folder) lock(ctx context.Context, l *Layout) (unlock func(), stale bool, err error) {
	var stage staging.Stage
	if err := stage.Lock(ctx, f.observe, f.dir); err != nil {
		stage.Discard()
		return nil, false, err
	}
	f.turn.Lock()
	f.stage = stage
	unlock = func() {
		os.Remove(filepath.Join(f.dir, partialFolder)) // this fails if it holds blobs for the next run
		f.stage.Discard()
		f.turn.Unlock()
	}
	f.found, err = f.readIndex()
	if err != nil {
		unlock()
		return nil, false, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	stale, l.tags = !l.tags.equal(f.found.tags), f.found.tags
	return unlock, stale, nil
}

// prepare marks the folder as a layout before anything else is written into it, so that a later run accepts it.
func (f *folder) prepare() error {
	f.preparing.Lock()
	defer f.preparing.Unlock()
	if checkMarker(f) != nil {
		if err := f.replaceFile(markerFile, []byte(marker)); err != nil {
			return err
		}
	}
	partial := filepath.Join(f.dir, partialFolder)
	if err := os.MkdirAll(partial, 0o777); err != nil {
		return err
	}
	firstRun := filepath.Join(partial, firstRunFile)
	if exists(firstRun) || exists(filepath.Join(f.dir, indexFile)) || f.hasBlobs() {
		return nil
	}
	return staging.WriteFile(firstRun, nil, 0o666)
}

func (f *folder) putBlob(ctx context.Context, blob oci.Transfer) error {
	mu, _ := f.writing.LoadOrStore(blob.Digest, &sync.Mutex{})
	mu.(*sync.Mutex).Lock()
	defer mu.(*sync.Mutex).Unlock()
	if !holds(ctx, f, blob.Descriptor) {
		if err := f.write(ctx, blob); err != nil {
			return err
		}
	}
	blob.Finish()
	return nil
}

// holds reports whether a medium has every byte of a blob.
func holds(ctx context.Context, m medium, blob v1.Descriptor) bool {
	repo := newLayout("", m).Repository("")
	has, _ := repo.HasBlob(ctx, blob) // what cannot be read is not held
	return has && oci.CheckBlob(ctx, repo, blob) == nil
}

func (f *folder) write(ctx context.Context, blob oci.Transfer) error {
	if err := f.prepare(); err != nil {
		return err
	}
	root, err := os.OpenRoot(f.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	partial, final := filepath.Join(partialFolder, blob.Digest.Hex), blobName(blob.Digest)
	file, err := root.OpenFile(partial, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	defer file.Close()
	written, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if err := blob.Fill(ctx, file, written); err != nil {
		return err
	}
	if err := errors.Join(file.Truncate(blob.Size), file.Sync(), root.MkdirAll(filepath.Dir(final), 0o777)); err != nil {
		return err
	}
	return root.Rename(partial, final)
}

func (f *folder) commit(_ context.Context, tags tagSet, _ oci.Delta) (unchanged bool, err error) {
	content, err := marshalIndex(f.found.index, tags)
	if err != nil {
		return false, err
	}
	if err := f.prepare(); err != nil {
		return false, err
	}
	staging.SyncFolder(filepath.Join(f.dir, "blobs", "sha256"))
	if err := f.replaceFile(indexFile, content); err != nil {
		return false, err
	}
	f.reportLoss()
	return false, os.RemoveAll(filepath.Join(f.dir, partialFolder))
}

// replaceFile writes a file atomically. Other programs take no lock, so it first checks that none of them has changed index.json.
func (f *folder) replaceFile(name string, content []byte) error {
	if err := f.stage.File(filepath.Join(f.dir, name), content); err != nil {
		return err
	}
	if now, _ := readSmall(f, indexFile); !bytes.Equal(now, f.found.raw) {
		return fmt.Errorf("another program has changed %s during this run; run the command again", filepath.Join(f.dir, indexFile))
	}
	return f.stage.Commit()
}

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

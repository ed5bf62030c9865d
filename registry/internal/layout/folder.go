package layout

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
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

func (*folder) findDamage(context.Context) error { return nil }

func (*folder) Close() error { return nil }

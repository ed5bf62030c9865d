package layout

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/waybill-dev/waybill/event"
	"github.com/waybill-dev/waybill/internal/artifact"
	"github.com/waybill-dev/waybill/internal/staging"
	"github.com/waybill-dev/waybill/registry/internal/oci"
)

// ArchiveOptions configures a new archive.
type ArchiveOptions struct {
	// Split is the size of a part, or 0 for one file.
	Split int64
	// Jobs is how many blobs are fetched at once.
	Jobs int
	// Replaceable, if set, says whether the file at the path may be replaced. It is asked while the lock is held.
	Replaceable func() error
	// Force lets the new archive replace one that holds something which the new one lacks.
	Force bool
	// Observe receives an event.Waiting if another writer holds the lock.
	Observe event.Observer
}

// CreateArchive returns an empty layout that Write writes as an archive, in place of any at that path.
// Until then it only notes what is put into it, so that every blob's offset is known before the first is fetched.
func CreateArchive(path string, options ArchiveOptions) *Layout {
	w := &writer{ArchiveOptions: options, blobs: map[string]oci.Transfer{}}
	w.layout = newLayout(path, w)
	return w.layout
}

type writer struct {
	ArchiveOptions
	layout *Layout
	held   *staging.Lock

	mu    sync.Mutex
	blobs map[string]oci.Transfer
}

// An entry is a file with its offset in the archive.
type entry struct {
	oci.Transfer
	header []byte
	offset int64
}

// open returns the manifests, which are in memory.
func (w *writer) open(name string) (section, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	content, ok := w.blobs[name].From.(oci.Bytes)
	if !ok {
		return section{}, fs.ErrNotExist
	}
	return inMemory(content), nil
}

func (w *writer) putBlob(_ context.Context, blob oci.Transfer) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, ok := w.blobs[blobName(blob.Digest)]; ok {
		blob.Finish()
	} else {
		w.blobs[blobName(blob.Digest)] = blob
	}
	return nil
}

func (w *writer) lock(ctx context.Context, l *Layout) (unlock func(), stale bool, err error) {
	w.held, err = staging.LockFile(ctx, l.path, w.Observe)
	if err != nil {
		return nil, false, err
	}
	if err := finishPublishing(ctx, l.path); err != nil {
		w.held.Unlock()
		return nil, false, err
	}
	return w.held.Unlock, false, nil
}

// arrange lays the archive out, in an order that follows from its content alone.
func (w *writer) arrange(tags tagSet, delta oci.Delta) (entries []entry, size int64, err error) {
	index, err := marshalIndex(&v1.IndexManifest{}, tags)
	if err != nil {
		return nil, 0, err
	}
	c := contents{Format: archiveFormat, Index: artifact.Digest(index), Blobs: len(w.blobs)}
	c.Delta.Omitted = delta.Sorted()
	table, err := json.Marshal(c)
	if err != nil {
		return nil, 0, err
	}
	names := append([]string{contentsFile, markerFile, indexFile}, slices.Sorted(maps.Keys(w.blobs))...)
	if len(names) > maxEntries || len(table) > maxIndexSize {
		return nil, 0, fmt.Errorf("the archive would have more than %d entries, or leave out too many blobs; "+
			"put fewer releases into it", maxEntries)
	}
	files := maps.Clone(w.blobs)
	for name, content := range map[string]oci.Bytes{contentsFile: table, markerFile: []byte(marker), indexFile: index} {
		files[name] = content.Transfer()
	}
	for _, name := range names {
		var header bytes.Buffer
		// The GNU format holds a size past 8 GiB in a plain header.
		if err := tar.NewWriter(&header).WriteHeader(&tar.Header{
			Typeflag: tar.TypeReg, Name: name, Size: files[name].Size, Mode: 0o644, ModTime: time.Unix(0, 0), Format: tar.FormatGNU,
		}); err != nil {
			return nil, 0, err
		}
		e := entry{files[name], header.Bytes(), size}
		entries, size = append(entries, e), e.end()+e.padding()
	}
	return entries, size + 2*blockSize, nil
}

func (e entry) start() int64   { return e.offset + int64(len(e.header)) }
func (e entry) end() int64     { return e.start() + e.Size }
func (e entry) padding() int64 { return -e.Size & (blockSize - 1) }

func (w *writer) commit(ctx context.Context, tags tagSet, delta oci.Delta) (unchanged bool, err error) {
	entries, size, err := w.arrange(tags, delta)
	if err != nil {
		return false, err
	}
	before := stampOf(w.layout.path)
	if w.Replaceable != nil {
		if err := w.Replaceable(); err != nil {
			return false, err
		}
	}
	earlier, _ := openArchive(w.layout.path) // it is nil if there is none, or if it is too damaged to read
	if earlier != nil {
		defer earlier.layout.Close()
		if w.equals(ctx, earlier.layout.volume, entries, size) {
			for _, e := range entries {
				e.Finish()
			}
			return true, errors.Join(w.checkUndisturbed(before), removeAllBut(w.layout.path, len(earlier.layout.volume.sums)))
		}
		if err := w.checkNothingLost(ctx, earlier); err != nil {
			return false, err
		}
	}
	return false, w.replace(ctx, earlier, before, entries, size)
}

// replace writes the archive as a draft, and then renames it. It takes the blobs that the earlier archive has from there.
func (w *writer) replace(ctx context.Context, earlier *archive, before stamp, entries []entry, size int64) error {
	out, err := createVolume(w.layout.path, size, w.Split)
	if err != nil {
		return err
	}
	defer out.Close()
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(b.Size, a.Size) })
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(w.Jobs)
	for _, e := range entries {
		group.Go(func() error {
			if earlier != nil && holds(groupCtx, earlier, e.Descriptor) {
				e.From = earlier.layout.Repository("")
			}
			return e.write(groupCtx, out.volume)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if _, err := out.WriteAt(make([]byte, 2*blockSize), size-2*blockSize); err != nil {
		return err
	}
	if err := out.seal(ctx); err != nil {
		return err
	}
	if err := w.checkUndisturbed(before); err != nil {
		return errors.Join(err, remove(out.draftList()))
	}
	if earlier != nil {
		earlier.layout.Close() // Windows cannot replace an open file
	}
	return out.publish()
}

// equals reports whether an archive is whole, and is the one that would be written.
func (w *writer) equals(ctx context.Context, v *volume, entries []entry, size int64) bool {
	if v.size != size || (len(v.sums) > 0) != (w.Split > 0) || v.partSize != cmp.Or(w.Split, size) {
		return false
	}
	return !slices.ContainsFunc(entries, func(e entry) bool {
		return oci.CheckBlob(ctx, &slot{volume: v, entry: e}, e.Descriptor) != nil
	}) && v.checkParts(ctx) == nil
}

func (e entry) write(ctx context.Context, v *volume) error {
	s := &slot{volume: v, entry: e}
	if err := e.Fill(ctx, s, s.written()); err != nil {
		return err
	}
	if _, err := v.WriteAt(make([]byte, e.padding()), e.end()); err != nil {
		return err
	}
	if _, err := v.WriteAt(e.header, e.offset); err != nil {
		return err
	}
	e.Finish()
	return nil
}

// A slot is the space for one entry's content. Until the content is complete, the space for the
// entry's header records how many bytes have been written, so that a later run can resume from there.
type slot struct {
	volume *volume
	entry  entry
	noted  int64
}

const (
	progressNote = "partial %s %d\n"
	noteEvery    = 4 << 20
)

// written returns how many bytes an earlier run says that it wrote. They are checked against the digest later.
func (s *slot) written() int64 {
	header := make([]byte, len(s.entry.header))
	if _, err := s.volume.ReadAt(header, s.entry.offset); err == nil && bytes.Equal(header, s.entry.header) {
		return s.entry.Size
	}
	var (
		digest string
		n      int64
	)
	if _, err := fmt.Sscanf(string(header), progressNote, &digest, &n); err != nil || digest != s.entry.Digest.Hex {
		return 0
	}
	return max(n, 0)
}

func (s *slot) ReadAt(p []byte, offset int64) (int, error) {
	return s.volume.ReadAt(p, s.entry.start()+offset)
}

func (s *slot) WriteAt(p []byte, offset int64) (int, error) {
	n, err := s.volume.WriteAt(p, s.entry.start()+offset)
	if reached := offset + int64(n); err == nil && reached-s.noted >= noteEvery {
		s.noted = reached
		_, err = s.volume.WriteAt(fmt.Appendf(nil, progressNote, s.entry.Digest.Hex, reached), s.entry.offset)
	}
	return n, err
}

func (s *slot) Blob(_ context.Context, blob v1.Descriptor, offset int64) (io.ReadCloser, error) {
	return io.NopCloser(io.NewSectionReader(s, offset, blob.Size-offset)), nil
}

func (*slot) String() string { return "the archive" }

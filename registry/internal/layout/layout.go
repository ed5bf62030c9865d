// Package layout keeps repositories in an OCI image layout, in a folder or in a tar archive, and serves them as a read-only registry.
//
// All repositories share the layout's blobs. Each entry of index.json is named
// REPOSITORY:TAG, and referrers are kept under the fallback tag.
package layout

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/registry/internal/oci"
)

// A medium is where a layout's files are.
type medium interface {
	// open returns a file, such as "index.json", or an fs.ErrNotExist.
	open(name string) (section, error)
	// lock keeps other writers out until unlock is called, and reports whether the layout's tags have changed.
	lock(ctx context.Context, l *Layout) (unlock func(), stale bool, err error)
	putBlob(ctx context.Context, blob oci.Transfer) error
	// commit adds tags, and makes them and all blobs durable. It reports whether the medium held exactly this content before.
	commit(ctx context.Context, tags tagSet, delta oci.Delta) (unchanged bool, err error)
}

// A Layout is an oci.Store on a disk.
type Layout struct {
	path   string
	medium medium
	// volume holds the open files of an archive that is read. It is empty otherwise.
	volume *volume
	delta  oci.Delta

	mu          sync.RWMutex
	tags, added tagSet
}

func newLayout(path string, m medium) *Layout {
	return &Layout{path: path, medium: m, volume: &volume{}, tags: tagSet{}, added: tagSet{}}
}

func (l *Layout) String() string { return l.path }

// Repository implements oci.Store.
func (l *Layout) Repository(name string) oci.Repository { return repository{l, name} }

// Repositories returns the names of the repositories that have a tag, in order.
func (l *Layout) Repositories() []string {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return slices.Sorted(maps.Keys(l.tags))
}

// Tags returns what each tag of a repository names.
func (l *Layout) Tags(repository string) map[string]v1.Descriptor {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return maps.Clone(l.tags[repository])
}

// openBlob returns the unchecked content of a blob or a manifest.
func (l *Layout) openBlob(digest v1.Hash) (section, error) {
	f, err := l.medium.open(blobName(digest))
	if !errors.Is(err, fs.ErrNotExist) {
		return f, err
	}
	if omitted, ok := l.delta[digest]; ok {
		return f, oci.Missingf("%s leaves out blob %s, which its base %s has", l.path, digest, omitted.Base)
	}
	return f, oci.MissingBlob(l, digest)
}

// Write implements oci.Store.
func (l *Layout) Write(ctx context.Context, delta oci.Delta, write func(stale bool) error) (unchanged bool, err error) {
	unlock, stale, err := l.medium.lock(ctx, l)
	if err != nil {
		return false, err
	}
	defer unlock()
	err = write(stale)
	l.mu.Lock()
	added := l.added
	l.added = tagSet{}
	l.mu.Unlock()
	if err != nil {
		return false, err
	}
	return l.medium.commit(ctx, added, delta)
}

// Traits implements oci.Store.
func (*Layout) Traits() oci.Traits { return oci.Traits{Locks: true, SharesBlobs: true, Local: true} }

// Delta implements oci.Store.
func (l *Layout) Delta() oci.Delta { return l.delta }

// FindDamage implements oci.Store. It names each part of a split archive that does not match its checksum.
func (l *Layout) FindDamage(ctx context.Context) error { return l.volume.checkParts(ctx) }

// Close implements oci.Store.
func (l *Layout) Close() error { return l.volume.Close() }

func blobName(digest v1.Hash) string { return "blobs/" + digest.Algorithm + "/" + digest.Hex }

type repository struct {
	*Layout
	name string
}

func (r repository) String() string { return r.path + ":" + r.name }

func (r repository) Manifest(_ context.Context, reference string) (*oci.Manifest, error) {
	digest, err := v1.NewHash(reference)
	if err != nil {
		r.mu.RLock()
		entry, ok := r.tags[r.name][reference]
		r.mu.RUnlock()
		if !ok {
			return nil, oci.Missingf("%s does not exist", oci.Name(r, reference))
		}
		digest = entry.Digest
	}
	f, err := r.openBlob(digest)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	m, err := f.manifest(digest)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", oci.Name(r, digest.String()), err)
	}
	return m, nil
}

func (r repository) Tags(context.Context) ([]string, error) {
	return slices.Sorted(maps.Keys(r.Layout.Tags(r.name))), nil
}

func (repository) Referrers(context.Context, v1.Hash) ([]v1.Descriptor, error) {
	return nil, errors.ErrUnsupported
}

func (r repository) Blob(_ context.Context, blob v1.Descriptor, offset int64) (io.ReadCloser, error) {
	f, err := r.openBlob(blob.Digest)
	if err != nil {
		return nil, err
	}
	return section{io.NewSectionReader(f, offset, blob.Size-offset), f}, nil
}

func (r repository) HasBlob(_ context.Context, blob v1.Descriptor) (bool, error) {
	f, err := r.openBlob(blob.Digest)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return f.Size() == blob.Size, f.Close()
}

func (r repository) PutBlob(ctx context.Context, blob oci.Transfer) error {
	return r.medium.putBlob(ctx, blob)
}

func (r repository) PutManifest(ctx context.Context, reference string, m *oci.Manifest) error {
	if err := r.medium.putBlob(ctx, oci.Bytes(m.Raw).Transfer()); err != nil || oci.IsDigest(reference) {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tags.set(r.name, reference, m.Descriptor())
	r.added.set(r.name, reference, m.Descriptor())
	return nil
}

// MoveTag has nothing to check, since a writer holds the layout's lock.
func (r repository) MoveTag(ctx context.Context, tag string, _, to *oci.Manifest) error {
	return r.PutManifest(ctx, tag, to)
}

// A section is an open file of a layout, which may be a section of an archive.
type section struct {
	*io.SectionReader
	io.Closer
}

// inMemory returns content as a section.
func inMemory(content []byte) section {
	return section{io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))), io.NopCloser(nil)}
}

// manifest reads the file as the manifest with that digest.
func (f section) manifest(digest v1.Hash) (*oci.Manifest, error) {
	raw, err := io.ReadAll(io.LimitReader(f, oci.MaxManifestSize+1))
	if err != nil {
		return nil, err
	}
	return oci.ParseManifest(raw, digest.String())
}

// Package oci holds what registries, folders and archives have in common:
// repositories of manifests and blobs, and the checks on what comes out of them.
package oci

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// A Store is a set of repositories: a registry under a prefix, a folder or an archive.
type Store interface {
	Repository(path string) Repository
	// Write calls write, and then makes all that it put into the store last. Other writers of a folder
	// or an archive wait meanwhile. stale tells write that the store's tags have changed since they were read.
	// A registry has no lock, so there a Confirmation stands in for it.
	Write(ctx context.Context, write func(stale bool) error) error
	// HasLock reports whether Write keeps other writers out.
	HasLock() bool
	io.Closer
}

// A Repository holds manifests, by tag and by digest, and their blobs.
// It is safe for concurrent use. What it lacks is an fs.ErrNotExist.
type Repository interface {
	fmt.Stringer
	// Manifest returns the manifest with a tag or a digest. It checks the digest.
	Manifest(ctx context.Context, reference string) (*Manifest, error)
	// Tags returns every tag, or errors.ErrUnsupported if one request cannot tell.
	Tags(ctx context.Context) ([]string, error)
	// Referrers asks the referrers API, or returns errors.ErrUnsupported.
	Referrers(ctx context.Context, subject v1.Hash) ([]v1.Descriptor, error)
	// Blob returns unchecked content from an offset on. ReadBlob checks it.
	Blob(ctx context.Context, blob v1.Descriptor, offset int64) (io.ReadCloser, error)
	HasBlob(ctx context.Context, blob v1.Descriptor) (bool, error)

	// PutBlob stores a blob unless it is there.
	PutBlob(ctx context.Context, blob Transfer) error
	PutManifest(ctx context.Context, reference string, manifest *Manifest) error
	// MoveTag is PutManifest for a tag that has just been read as from, which is nil if it named nothing.
	// It returns ErrTagMoved if it finds that another writer has changed the tag since.
	MoveTag(ctx context.Context, tag string, from, to *Manifest) error
}

// ErrTagMoved says that a tag must be read again before it is written.
var ErrTagMoved = errors.New("another run has moved the tag")

type missingError struct{ error }

func (missingError) Is(target error) bool { return target == fs.ErrNotExist }

func (e missingError) Unwrap() error { return e.error }

// Missingf is fmt.Errorf for an fs.ErrNotExist.
func Missingf(format string, args ...any) error {
	return missingError{fmt.Errorf(format, args...)}
}

// IsAbsent reports whether err may mean that a name is not taken. Artifactory
// answers 403 for a missing tag, and Harbor 401 for a missing repository.
func IsAbsent(err error) bool {
	var status interface{ HTTPStatus() int }
	return errors.Is(err, fs.ErrNotExist) || (errors.As(err, &status) && errors.Is(err, fs.ErrPermission))
}

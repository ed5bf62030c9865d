package state

import (
	"crypto/sha256"
	"fmt"
	"io"
	"path"
	"strings"
	"time"

	"github.com/waybill-dev/waybill/node/internal/disk"
)

// incomingName holds a blob until its digest is known.
const incomingName = "incoming"

// Blobs holds the content that a release's state names by digest.
type Blobs struct {
	disk   *disk.Disk
	folder string
}

// Blobs returns a release's blobs.
func (s Store) Blobs(release string) Blobs {
	return Blobs{disk: s.Disk, folder: path.Join(releasesFolder, release, "blobs")}
}

// Path returns where a blob is kept.
func (b Blobs) Path(digest string) string {
	return path.Join(b.folder, path.Base(strings.Replace(digest, ":", "-", 1)))
}

// Put stores content, and returns its digest and size.
func (b Blobs) Put(content io.Reader) (string, int64, error) {
	for _, folder := range []string{releasesFolder, path.Dir(b.folder), b.folder} {
		if err := b.disk.MakeFolders(folder, 0o700); err != nil {
			return "", 0, err
		}
	}
	incoming, hash := path.Join(b.folder, incomingName), sha256.New()
	if err := b.disk.WriteFile(incoming, disk.Entry{Mode: 0o600}, io.TeeReader(content, hash), time.Time{}); err != nil {
		return "", 0, err
	}
	entry, _, err := b.disk.Stat(incoming)
	if err != nil {
		return "", 0, err
	}
	digest := fmt.Sprintf("sha256:%x", hash.Sum(nil))
	if b.Intact(digest) { // The existing blob keeps its modification time, which Untouched relies on.
		return digest, entry.Size, b.disk.Remove(incoming)
	}
	return digest, entry.Size, b.disk.Rename(incoming, b.Path(digest))
}

// Sync makes sure that blobs which an interrupted run stored have reached the disk.
func (b Blobs) Sync() error { return b.disk.Flush(path.Join(b.folder, incomingName)) }

// Intact reports whether a blob is there, with the content that its digest names.
func (b Blobs) Intact(digest string) bool {
	entry, err := b.disk.Inspect(b.Path(digest))
	return err == nil && entry.Digest == digest
}

// Stored returns when a blob was stored, and false if it is not there.
func (b Blobs) Stored(digest string) (time.Time, bool) {
	entry, stored, err := b.disk.Stat(b.Path(digest))
	return stored, err == nil && entry.Kind == disk.File
}

// Read returns a blob's content if it is intact and no larger than limit.
func (b Blobs) Read(digest string, limit int64) ([]byte, bool) {
	content, err := b.disk.ReadFile(b.Path(digest), limit)
	return content, err == nil && fmt.Sprintf("sha256:%x", sha256.Sum256(content)) == digest
}

// Install writes a file from its blob. The file gets the blob's modification time, so that Untouched can recognise it.
func (b Blobs) Install(name string, entry disk.Entry) error {
	blob, err := b.disk.Read(b.Path(entry.Digest))
	if err != nil {
		return err
	}
	defer blob.Close()
	stored, _ := b.Stored(entry.Digest)
	return b.disk.WriteFile(name, entry, blob, stored)
}

// Untouched reports whether a file with that modification time is unchanged since Install wrote it.
func (b Blobs) Untouched(digest string, modified time.Time) bool {
	stored, ok := b.Stored(digest)
	return ok && stored.Equal(modified)
}

// except lists the files in the folder other than the blobs in keep.
func (b Blobs) except(keep map[string]bool) ([]string, error) {
	names, err := b.disk.List(b.folder)
	var others []string
	for _, name := range names {
		if !keep[strings.Replace(name, "-", ":", 1)] {
			others = append(others, path.Join(b.folder, name))
		}
	}
	return others, err
}

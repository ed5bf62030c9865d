package state

import (
	"crypto/sha256"
	"fmt"
	"io"
	"path"
	"slices"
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
	if b.Intact(digest) { // The existing blob keeps its modification time, which Install gives to its file.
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

// Install writes a file from its blob. The file gets the blob's modification time, so that a plan can tell that it is unchanged.
func (b Blobs) Install(name string, entry disk.Entry) error {
	blob, err := b.disk.Read(b.Path(entry.Digest))
	if err != nil {
		return err
	}
	defer blob.Close()
	stored, _ := b.Stored(entry.Digest)
	return b.disk.WriteFile(name, entry, blob, stored)
}

const maxSecretsSize = 1 << 20

// EncodeSecrets returns the content of a generation's Secrets blob. It has one value on each line, since a fact cannot hold a line break.
func EncodeSecrets(values []string) []byte {
	return []byte(strings.Join(slices.Sorted(slices.Values(values)), "\n"))
}

// Secrets returns the secret facts' values in all of a release's generations, also those of a change under way.
func (s Store) Secrets(release *Release) (values []string) {
	generations := release.Generations
	if release.Journal != nil {
		generations = slices.Concat(generations, release.Journal.Next.Generations)
	}
	for _, generation := range generations {
		if content, ok := s.Blobs(release.Name).Read(generation.Secrets, maxSecretsSize); ok {
			values = append(values, strings.Split(string(content), "\n")...)
		}
	}
	return values
}

// editsFolder holds copies of files that were edited by hand. The agent never removes them.
const editsFolder = Folder + "/edits"

// EditPath returns where the content with that digest, found at name, is kept.
func EditPath(release, name, digest string) string {
	const digestLength, nameLength = 16, 200
	_, hex, _ := strings.Cut(digest, ":")
	base := path.Base(name)
	base = strings.ToValidUTF8(base[:min(len(base), nameLength)], "")
	return path.Join(editsFolder, release, hex[:min(len(hex), digestLength)]+"-"+base)
}

// KeepEdit copies the file at from to EditPath.
func (s Store) KeepEdit(release, name, digest, from string) error {
	to := EditPath(release, name, digest)
	for _, folder := range []string{editsFolder, path.Dir(to)} {
		if err := s.Disk.MakeFolders(folder, 0o700); err != nil {
			return err
		}
	}
	content, err := s.Disk.Read(from)
	if err != nil {
		return err
	}
	defer content.Close()
	return s.Disk.WriteFile(to, disk.Entry{Mode: 0o600}, content, time.Time{})
}

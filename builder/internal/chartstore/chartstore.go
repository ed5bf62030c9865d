// Package chartstore keeps remote charts' archives by digest: in a user's cache, and beside a release file.
package chartstore

import (
	"path/filepath"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/inputfs"
	"github.com/waybill-dev/waybill/internal/artifact"
	"github.com/waybill-dev/waybill/internal/staging"
)

// Digest returns the digest of an archive.
func Digest(archive []byte) string { return artifact.Digest(archive).String() }

// FileName returns the name under which an archive is kept.
func FileName(digest string) string { return strings.Replace(digest, ":", "-", 1) + ".tgz" }

// Find returns the archive with that digest, or nil if the folder has no intact copy.
func Find(fsys inputfs.FS, dir, digest string) []byte {
	archive, err := fsys.ReadFile(filepath.Join(dir, FileName(digest)))
	if err != nil || Digest(archive) != digest {
		return nil
	}
	return archive
}

// List returns the paths of the archives that a folder keeps.
func List(fsys inputfs.FS, dir string) []string {
	var paths []string
	entries, _ := fsys.ReadDir(dir) // a folder that cannot be read keeps nothing
	for _, entry := range entries {
		if isArchive, _ := filepath.Match(FileName("sha256:*"), entry.Name()); isArchive {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// Keep writes an archive into a folder.
func Keep(dir string, archive []byte) error {
	var stage staging.Stage
	defer stage.Discard()
	if err := stage.File(filepath.Join(dir, FileName(Digest(archive))), archive); err != nil {
		return err
	}
	return stage.Commit()
}

// Package chartstore keeps remote charts' archives by digest: in a user's cache, and beside a release file.
package chartstore

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/waybill-dev/waybill/internal/artifact"
	"github.com/waybill-dev/waybill/internal/staging"
	"github.com/waybill-dev/waybill/internal/textfile"
)

// Digest returns the digest of an archive.
func Digest(archive []byte) string { return artifact.Digest(archive).String() }

// FileName returns the name under which an archive is kept.
func FileName(digest string) string { return strings.Replace(digest, ":", "-", 1) + ".tgz" }

// Find returns the archive with that digest from the first folder that has it whole.
func Find(digest string, dirs ...string) ([]byte, bool) {
	for _, dir := range dirs {
		if dir == "" {
			continue
		}
		if archive, err := textfile.ReadBytes(filepath.Join(dir, FileName(digest))); err == nil && Digest(archive) == digest {
			return archive, true
		}
	}
	return nil, false
}

// List returns the paths of the archives that a folder keeps.
func List(dir string) []string {
	paths, _ := fs.Glob(os.DirFS(dir), FileName("sha256:*")) // the pattern is valid
	for i, name := range paths {
		paths[i] = filepath.Join(dir, name)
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

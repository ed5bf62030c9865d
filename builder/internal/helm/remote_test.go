//go:build unix

package helm

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/waybill-dev/waybill/builder/internal/inputfs"
)

func TestPipeIsPassedOver(t *testing.T) {
	archive, piped, whole := []byte("stand-in chart"), t.TempDir(), t.TempDir()
	if err := syscall.Mkfifo(filepath.Join(piped, ArchiveName(ArchiveDigest(archive))), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := SaveArchive(whole, archive); err != nil {
		t.Fatal(err)
	}
	if found := FindArchive(inputfs.FS{}, piped, ArchiveDigest(archive)); found != nil {
		t.Errorf("got %q from a pipe", found)
	}
	if found := FindArchive(inputfs.FS{}, whole, ArchiveDigest(archive)); string(found) != string(archive) {
		t.Errorf("got %q", found)
	}
}

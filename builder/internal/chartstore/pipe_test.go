//go:build unix

package chartstore

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/waybill-dev/waybill/builder/internal/inputfs"
)

func TestPipeIsPassedOver(t *testing.T) {
	archive, piped, whole := []byte("stand-in chart"), t.TempDir(), t.TempDir()
	if err := syscall.Mkfifo(filepath.Join(piped, FileName(Digest(archive))), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := Keep(whole, archive); err != nil {
		t.Fatal(err)
	}
	if found := Find(inputfs.FS{}, piped, Digest(archive)); found != nil {
		t.Errorf("got %q from a pipe", found)
	}
	if found := Find(inputfs.FS{}, whole, Digest(archive)); string(found) != string(archive) {
		t.Errorf("got %q", found)
	}
}

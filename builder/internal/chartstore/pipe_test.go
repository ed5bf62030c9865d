//go:build unix

package chartstore

import (
	"path/filepath"
	"syscall"
	"testing"
)

func TestPipeIsPassedOver(t *testing.T) {
	archive, piped, whole := []byte("stand-in chart"), t.TempDir(), t.TempDir()
	if err := syscall.Mkfifo(filepath.Join(piped, FileName(Digest(archive))), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := Keep(whole, archive); err != nil {
		t.Fatal(err)
	}
	if found, _ := Find(Digest(archive), piped, whole); string(found) != string(archive) {
		t.Errorf("got %q", found)
	}
}

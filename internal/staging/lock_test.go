package staging

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/waybill-dev/waybill/event"
)

func TestWritersTakeTurnsAndLeaveNothing(t *testing.T) {
	dir := t.TempDir()
	a, b, link := filepath.Join(dir, "a"), filepath.Join(dir, "b"), filepath.Join(t.TempDir(), "link")
	if err := errors.Join(os.Symlink(dir, link), os.Mkdir(a, 0o755), os.Mkdir(b, 0o755)); err != nil {
		t.Fatal(err)
	}
	var (
		inside  atomic.Int32
		writers sync.WaitGroup
	)
	for _, dirs := range [][]string{{a, b}, {b, a}, {filepath.Join(link, "b"), a, b}, {a}} {
		writers.Go(func() {
			for range 50 {
				var stage Stage
				if err := stage.Lock(t.Context(), nil, dirs...); err != nil || inside.Add(1) > 1 {
					t.Errorf("two writers at once, or %v", err)
				}
				time.Sleep(100 * time.Microsecond)
				inside.Add(-1)
				stage.Discard()
			}
		})
	}
	writers.Wait()
	if left := contents(t, dir); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestLongWaitIsAnnouncedAndCanBeInterrupted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		path := filepath.Join(dir, "new", "folder", "a.tar")
		held, err := LockFile(t.Context(), path, nil)
		if err != nil {
			t.Fatal(err)
		}
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		_, err = LockFile(ctx, path, func(event.Event) { interrupt() })
		if !errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v", err)
		}
		held.Unlock()
		if left, err := os.ReadDir(dir); len(left) > 0 || err != nil {
			t.Errorf("left behind: %v, %v", left, err)
		}
	})
}

func TestCommitFailsIfItsFolderWasReplaced(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "out")
	var stage Stage
	defer stage.Discard()
	if err := errors.Join(stage.Lock(t.Context(), nil, dir), os.RemoveAll(dir), stage.File(filepath.Join(dir, "file"), nil)); err != nil {
		t.Fatal(err)
	}
	if err := stage.Commit(); err == nil || !strings.Contains(err.Error(), "removed or replaced") {
		t.Errorf("got %v", err)
	}
}

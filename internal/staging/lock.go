package staging

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/waybill-dev/waybill/event"
)

// A writer keeps these in a folder while it holds the folder's lock. A killed run leaves them, and the next run removes them.
const (
	lockName  = ".waybill.lock"
	stageName = ".waybill.stage"
)

// IsTemporary reports whether an entry of a folder belongs to a writer, and not to the folder's content.
func IsTemporary(name string) bool { return name == lockName || name == stageName }

// A Lock keeps other writers out, in this process and in others. It ends with its process, so it cannot go stale.
type Lock struct {
	file *flock.Flock
	// created holds the folders that were made for the lock, the innermost first.
	created []string
}

// LockFile waits until no other run writes a file, which need not exist. If it has to wait, it sends an event.Waiting.
func LockFile(ctx context.Context, path string, observe event.Observer) (*Lock, error) {
	return acquire(ctx, filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+lockName), path, observe)
}

// Tidy removes a killed run's temporary files from a folder. It does nothing if another run holds the folder's lock.
func Tidy(dir string) {
	l := newLock(filepath.Join(dir, lockName))
	if _, err := os.Lstat(l.file.Path()); err != nil {
		return
	}
	locked, _ := l.try()
	if locked {
		_ = os.RemoveAll(filepath.Join(dir, stageName)) // it does no harm where it is
		l.Unlock()
	}
}

func newLock(path string) *Lock { return &Lock{file: flock.New(path, flock.SetPermissions(0o644))} }

func acquire(ctx context.Context, path, name string, observe event.Observer) (*Lock, error) {
	const (
		interval = 20 * time.Millisecond
		// Short waits are not worth a message.
		quietAttempts = int(time.Second / interval)
		maxVanished   = 10
	)
	l := newLock(path)
	for attempt, vanished := 0, 0; ; attempt++ {
		locked, err := l.try()
		switch {
		case locked:
			return l, nil
		case errors.Is(err, fs.ErrNotExist) && vanished < maxVanished:
			vanished++ // the last holder has just removed the folder that it made
		case err != nil:
			l.removeCreated()
			return nil, fmt.Errorf("locking %s: %w", name, err)
		case attempt == quietAttempts:
			observe.Send(event.Waiting{For: "another run to finish writing " + name})
		}
		select {
		case <-time.After(interval):
		case <-ctx.Done():
			return nil, fmt.Errorf("waiting for another run that writes %s: %w", name, ctx.Err())
		}
	}
}

func (l *Lock) try() (bool, error) {
	dir := filepath.Dir(l.file.Path())
	if missing := missingFolders(dir); len(missing) > len(l.created) {
		l.created = missing
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return false, err
	}
	// Opening a pipe would never return.
	if info, err := os.Lstat(l.file.Path()); err == nil && !info.Mode().IsRegular() {
		return false, fmt.Errorf("%s is not a regular file; remove it", l.file.Path())
	}
	locked, err := l.file.TryLock()
	if !locked {
		return false, err
	}
	// The last holder removes the file, perhaps after it was opened here. A lock on that file keeps nobody out.
	if l.Check() != nil {
		return false, l.file.Unlock()
	}
	return true, nil
}

// missingFolders returns dir and those of its parents that do not exist, the innermost first.
func missingFolders(dir string) (missing []string) {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = append(missing, dir)
	}
	return missing
}

// Check returns an error if the lock no longer keeps others out, because its folder was removed or replaced.
func (l *Lock) Check() error {
	held, heldErr := l.file.Stat()
	named, namedErr := os.Stat(l.file.Path())
	if heldErr != nil || namedErr != nil || !os.SameFile(held, named) {
		return fmt.Errorf("%s was removed or replaced during this run; run the command again", filepath.Dir(l.file.Path()))
	}
	return nil
}

// Unlock removes the lock's file, and the folders that were made for it if they are still empty. It may be called more than once.
func (l *Lock) Unlock() {
	if !l.file.Locked() {
		return
	}
	// The file is removed while it is locked.
	// Windows cannot remove an open file, so there it is removed afterwards, unless another run has opened it.
	remains := l.Check() == nil && os.Remove(l.file.Path()) != nil
	_ = l.file.Unlock() // the lock ends with the process at the latest
	if remains {
		os.Remove(l.file.Path())
	}
	l.removeCreated()
}

func (l *Lock) removeCreated() {
	for _, dir := range l.created {
		os.Remove(dir)
	}
}

package textfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"regexp"
	"syscall"
)

// ErrSpecial means that a path leads to a pipe, a socket or a device instead of a regular file.
var ErrSpecial = errors.New("it is a pipe, a socket or a device, not a file")

// streamName matches the names under which a shell hands a stream to a program, as with <(command).
var streamName = regexp.MustCompile(`^/(dev/(stdin|null|fd/\d+)|proc/self/fd/\d+)$`)

// IsSpecial reports whether a mode is that of a pipe, a socket or a device.
func IsSpecial(mode fs.FileMode) bool { return mode.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 }

// Check returns an error if name leads to a pipe, a socket or a device, because reading one could block forever.
// It accepts /dev/stdin and /dev/fd/N. Other errors, such as a missing file, are left for the caller to find when it opens the file.
func Check(name string) error {
	if info, err := os.Stat(name); err == nil && IsSpecial(info.Mode()) && !streamName.MatchString(name) {
		return &fs.PathError{Op: "open", Path: name, Err: ErrSpecial}
	}
	return nil
}

// Open is os.Open, but refuses what Check refuses.
func Open(name string) (*os.File, error) {
	if streamName.MatchString(name) {
		return os.Open(name)
	}
	if err := Check(name); err != nil {
		return nil, err
	}
	// If a pipe has replaced the file since the check, opening it must not block.
	return os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// ReadBytes is os.ReadFile, but refuses what Check refuses.
func ReadBytes(name string) ([]byte, error) {
	f, err := Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(f)
}

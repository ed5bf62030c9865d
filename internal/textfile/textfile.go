// Package textfile reads the files that users give to Waybill. It returns text as UTF-8 with Unix line endings.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"syscall"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/waybill-dev/waybill/problem"
)

// ReadFile reads a text file of at most limit bytes, and decodes it as Decode does.
func ReadFile(name string, limit int64) (string, problem.List) {
	f, err := Open(name)
	if err != nil {
		return "", problem.List{unreadable(name, err)}
	}
	defer f.Close()
	return Read(name, f, limit)
}

// Read is like ReadFile for a stream. Messages refer to the stream as name.
func Read(name string, r io.Reader, limit int64) (string, problem.List) {
	raw, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err != nil {
		return "", problem.List{unreadable(name, err)}
	}
	if int64(len(raw)) > limit {
		return "", problem.List{problem.Errorf(name, "it is larger than the limit of %d MiB", limit>>20).
			WithFix("check that this is the right file, or split it")}
	}
	return Decode(name, raw)
}

func unreadable(name string, err error) problem.Problem {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if errors.Is(err, ErrSpecial) {
		return problem.Errorf(name, "%v", err).WithFix("put a file there, or remove it")
	}
	return problem.Errorf(name, "cannot read it: %v", err).WithFix("check the path")
}

// Decode returns raw as text with Unix line endings. raw must be UTF-8, or UTF-16 that starts with a byte order mark.
func Decode(name string, raw []byte) (string, problem.List) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil {
		return "", problem.List{unreadable(name, err)}
	}
	text := strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(string(decoded))
	if at := strings.IndexByte(text, 0); at >= 0 {
		return "", problem.List{problem.Errorf(originAt(name, text, at),
			"the byte 0x00 is not text: the file is binary, UTF-32, or UTF-16 without a byte order mark").WithFix("save the file as UTF-8")}
	}
	at := strings.IndexRune(text, utf8.RuneError)
	if at < 0 || utf8.Valid(raw) {
		return text, nil
	}
	cause := "the file is UTF-16 that was cut short or mixed with other text"
	if !utf8.ValidString(text) {
		cause = fmt.Sprintf("the byte 0x%02x is not UTF-8: the file has another encoding, such as Windows-1252", text[at])
	}
	return "", problem.List{problem.Errorf(originAt(name, text, at), "%s", cause).WithFix("save the file as UTF-8")}
}

// originAt returns "name:line" for an offset in text.
func originAt(name, text string, offset int) string {
	return problem.At(name, 1+strings.Count(text[:offset], "\n"))
}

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

// strayPattern matches a Markdown fence, or an invisible character on a line that is not a comment.
var strayPattern = regexp.MustCompile(`(?m)^ *(\x60{3})|^[ \t]*(?:[^#\s].*?)??([\x1a\x1b\xa0\x{202f}\x{200b}\x{2060}\x{feff}])`)

// CheckPasted reports the first thing in text that a web page, a terminal or an old editor adds, and that a reader would not see.
// It ignores lines that start with #.
func CheckPasted(name, text string) problem.List {
	m := strayPattern.FindStringSubmatchIndex(text)
	if m == nil {
		return nil
	}
	start := max(m[2], m[4])
	what, fix := "a zero-width character", "remove it"
	switch text[start:m[1]] {
	case "```":
		what, fix = "a Markdown fence", "remove the lines that start with ```"
	case "\x1a":
		what = "a Ctrl-Z character"
	case "\x1b":
		what, fix = "a terminal's colour code", "save the output again without colour"
	case "\u00a0", "\u202f":
		what, fix = "a no-break space", "replace each one with an ordinary space"
	case "\ufeff":
		what, fix = "a byte order mark, as files do that were joined", "remove it, or save each part as UTF-8 without a byte order mark"
	}
	return problem.List{problem.Errorf(originAt(name, text, start), "this line holds %s", what).WithFix("%s", fix)}
}

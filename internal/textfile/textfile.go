// Package textfile reads the files that users give to Waybill. It returns text as UTF-8 with Unix line endings.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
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

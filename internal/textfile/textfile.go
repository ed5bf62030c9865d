// Package textfile reads text as editors and shells save it, and returns it as
// UTF-8 with Unix line ends.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/waybill-dev/waybill/problem"
)

// ReadFile reads a file of at most limit bytes.
func ReadFile(name string, limit int64) (string, problem.List) {
	f, err := Open(name)
	if err != nil {
		return "", problem.List{unreadable(name, err)}
	}
	defer f.Close()
	return Read(name, f, limit)
}

// Read reads at most limit bytes from r, which messages call name.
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

// Decode accepts UTF-8 and UTF-16, with or without a byte order mark, and any line ends.
func Decode(name string, raw []byte) (string, problem.List) {
	if order, ok := utf16Order(raw); ok {
		decoded, err := unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(raw)
		if err != nil || len(raw)%2 != 0 {
			return "", problem.List{problem.Errorf(name, "it is UTF-16 that was cut short or mixed with other text").WithFix("save it as UTF-8")}
		}
		raw = decoded
	}
	text := string(raw)
	if strings.ContainsAny(text, "\r\ufeff") {
		// Files that were joined with cat have a mark at the start of each.
		text = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(text)
		text = strings.ReplaceAll(strings.TrimLeft(text, "\ufeff"), "\n\ufeff", "\n")
	}
	// DOS programs end a file with Ctrl-Z.
	text = strings.TrimSuffix(text, "\x1a")
	if !utf8.ValidString(text) {
		text = mendComments(text)
	}
	if utf8.ValidString(text) && !strings.Contains(text, "\x00") {
		return text, nil
	}
	at := strings.IndexFunc(text, func(r rune) bool { return r == utf8.RuneError || r == 0 })
	return "", problem.List{problem.Errorf(problem.At(name, 1+strings.Count(text[:at], "\n")),
		"the byte %s is not UTF-8 text", fmt.Sprintf("0x%02x", text[at])).WithFix("save the file as UTF-8")}
}

// utf16Order goes by the byte order mark, or else by the zero byte beside a first ASCII character.
func utf16Order(raw []byte) (unicode.Endianness, bool) {
	switch {
	case len(raw) < 2:
		return unicode.LittleEndian, false
	case bytes.HasPrefix(raw, []byte{0xff, 0xfe}), raw[0] != 0 && raw[1] == 0:
		return unicode.LittleEndian, true
	case bytes.HasPrefix(raw, []byte{0xfe, 0xff}), raw[0] == 0 && raw[1] != 0:
		return unicode.BigEndian, true
	}
	return unicode.LittleEndian, false
}

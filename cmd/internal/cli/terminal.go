package cli

import (
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// Escaped returns a writer that spells out control characters other than tabs and line ends, so that
// text from a file, a registry or a cluster cannot control a terminal. JSON and YAML keep their meaning.
func Escaped(w io.Writer) io.Writer { return &escaper{out: w} }

// Unescaped returns the writer that Escaped wrapped, for the program's own colours and progress bars.
func Unescaped(w io.Writer) io.Writer {
	if e, ok := w.(*escaper); ok {
		return e.out
	}
	return w
}

type escaper struct {
	out io.Writer

	mu sync.Mutex
	// partial holds the first bytes of a character that the next write completes.
	partial []byte
}

func (e *escaper) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	text, escaped := slices.Concat(e.partial, p), make([]byte, 0, len(p))
	for utf8.FullRune(text) {
		r, size := utf8.DecodeRune(text)
		endsLine := r == '\n' || (r == '\r' && len(text) > 1 && text[1] == '\n')
		switch {
		case r == utf8.RuneError && size == 1:
			escaped = fmt.Appendf(escaped, `\x%02x`, text[0])
		case !unicode.IsControl(r) || r == '\t' || endsLine:
			escaped = append(escaped, text[:size]...)
		case r < ' ':
			escaped = fmt.Appendf(escaped, `\x%02x`, r)
		default:
			// A JSON encoder leaves these as they are, so they get JSON's own spelling.
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		}
		text = text[size:]
	}
	e.partial = slices.Clone(text)
	if _, err := e.out.Write(escaped); err != nil {
		return 0, err
	}
	return len(p), nil
}

// UsesColour reports whether w is a terminal whose user has not asked for plain text.
func UsesColour(w io.Writer) bool {
	file, ok := Unescaped(w).(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

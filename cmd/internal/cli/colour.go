package cli

import (
	"io"
	"os"

	"golang.org/x/term"
)

// UsesColour reports whether w is a terminal whose user has not asked for plain text.
func UsesColour(w io.Writer) bool {
	file, ok := Unescaped(w).(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

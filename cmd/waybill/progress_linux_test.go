package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/waybill-dev/waybill/registry"
)

// openTerminal returns both ends of a new pseudo-terminal.
func openTerminal(t *testing.T) (screen, terminal *os.File) {
	t.Helper()
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { screen.Close() })
	fd := int(screen.Fd())
	if err := unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0); err != nil {
		t.Fatal(err)
	}
	if err := unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 80}); err != nil {
		t.Fatal(err)
	}
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	if err != nil {
		t.Fatal(err)
	}
	terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_WRONLY|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	return screen, terminal
}

func TestProgressIsPlainOnRequest(t *testing.T) {
	for _, test := range []struct {
		noColour, term string
		bar            bool
	}{{"", "xterm", true}, {"1", "xterm", false}, {"", "dumb", false}} {
		t.Setenv("NO_COLOR", test.noColour)
		t.Setenv("TERM", test.term)
		screen, terminal := openTerminal(t)
		view := &progressView{out: terminal}
		view.update(registry.Progress{Done: 1e6, Total: 4e6})
		hasBar := view.bar != nil
		view.lastLine = view.lastLine.Add(-progressLineEvery)
		view.update(registry.Progress{Done: 2e6, Total: 4e6})
		view.stop()
		terminal.Close()
		shown, _ := io.ReadAll(screen) // a closed terminal ends in an error
		if isPlain := strings.TrimSpace(string(shown)) == "2.0 MB of 4.0 MB"; hasBar != test.bar || isPlain == test.bar {
			t.Errorf("%+v: shows %q", test, shown)
		}
	}
}

//go:build unix

package textfile

import (
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestPipesSocketsAndDevicesAreRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	listener, err := net.Listen("unix", "socket")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	for _, err := range []error{syscall.Mkfifo("pipe", 0o600), os.Symlink("pipe", "link"), os.Symlink("/dev/null", "device")} {
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"pipe", "link", "socket", "device"} {
		if _, problems := ReadFile(name, 100); !problems.Failed() || !strings.Contains(problems.Err().Error(), ErrSpecial.Error()) {
			t.Errorf("%s: got %v, want a refusal", name, problems)
		}
	}
}

func TestProcessSubstitutionIsRead(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	fmt.Fprint(w, "text")
	w.Close()
	if text, problems := ReadFile(fmt.Sprint("/dev/fd/", r.Fd()), 100); text != "text" || problems != nil {
		t.Errorf("got %q, %v", text, problems)
	}
}

package lock

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/builder/internal/inputfs"
	"github.com/waybill-dev/waybill/problem"
)

// FuzzRead checks that a lock which can be read is written in a form that reads back the same.
func FuzzRead(f *testing.F) {
	const header = "apiVersion: waybill.dev/v1\nkind: Lock\n"
	digest := "sha256:" + strings.Repeat("0", 64)
	f.Add([]byte(header + "revision: 2\nimages:\n- {source: a.io/b:1, digest: " + digest + ", platforms: {linux/arm64: " + digest + "}}\n"))
	f.Add([]byte(header + "charts:\n- {source: 'https://a.io/c.tgz?token=x', name: c, version: ^1, digest: " + digest + "}\n"))
	f.Add([]byte(header + "components:\n- {name: a, digest: " + digest + "}\n"))
	path := filepath.Join(f.TempDir(), "waybill.lock")
	f.Fuzz(func(t *testing.T, text []byte) {
		rewrite := func(text []byte) ([]byte, problem.List) {
			if err := os.WriteFile(path, text, 0o600); err != nil {
				t.Fatal(err)
			}
			file, problems := Read(inputfs.FS{}, path)
			if problems.Failed() {
				return nil, problems
			}
			written, err := file.Marshal()
			if err != nil {
				t.Fatal(err)
			}
			return written, nil
		}
		first, problems := rewrite(text)
		if problems != nil {
			return
		}
		if second, problems := rewrite(first); !bytes.Equal(first, second) {
			t.Errorf("this lock:\n%s\nreads back as:\n%s%v", first, second, problems)
		}
	})
}

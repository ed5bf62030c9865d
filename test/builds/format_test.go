package builds_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/builder"
)

// testdata/v1 holds a release file, a component and a lock as users store them,
// with nearly every field, and the digests of stand-in images. Never edit them.
// The digest guards against a toolchain or a library that changes our bytes.
func TestVersion1FilesBuildToTheirDigest(t *testing.T) {
	source := chartSource{charts: map[string][]byte{"oci://charts.example.com/remote 1.2.0": chartArchive(t, "remote", "1.2.0", "default")}}
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/v1")); err != nil {
		t.Fatal(err)
	}
	in := []builder.Input{{File: filepath.Join(dir, "release.yaml"), Strict: true}}
	_, err := builder.New(builder.Options{Source: source}).Build(t.Context(), in, builder.Locked)
	// An entry of `images` that matches nothing has become an error. The upgrade step is to remove it.
	wantErrors(t, err, `release.yaml:22: .*images.example.com/helper`)
	stored, err := os.ReadFile(in[0].File)
	if err != nil {
		t.Fatal(err)
	}
	overwrite(t, in[0].File, strings.Replace(string(stored), "    images: [images.example.com/helper]\n", "", 1))
	// The lock is of revision 1, under which a release could have another digest. `waybill lock` accepts that, and keeps every pin.
	_, err = builder.New(builder.Options{Source: source}).Build(t.Context(), in, builder.Locked)
	wantErrors(t, err, `release.lock: error: it was written under revision 1 of the builder's rules.*\[Lock .*release.yaml\]`)
	relocked, err := builder.New(builder.Options{Source: source}).Lock(t.Context(), in, builder.LockOptions{})
	if err != nil {
		t.Fatal(err)
	}
	lock := string(relocked.Files[lockOf(in[0])])
	wantMatch(t, lock, "\nrevision: 2\n")
	overwrite(t, lockOf(in[0]), strings.Replace(lock, "revision: 2", "revision: 3", 1))
	_, err = builder.New(builder.Options{Source: source}).Lock(t.Context(), in, builder.LockOptions{})
	wantErrors(t, err, `written under revision 3.*upgrade Waybill`)
	overwrite(t, lockOf(in[0]), lock)

	result, err := builder.New(builder.Options{Source: source}).Build(t.Context(), in, builder.Locked)
	if err != nil {
		t.Fatal(err)
	}
	want, err := os.ReadFile("testdata/v1/digest")
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "digest", result.Releases[0].Bundle.Digest().String(), strings.TrimSpace(string(want)))
}

func overwrite(t *testing.T, name, text string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

package layout

import (
	"archive/tar"
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/internal/artifact"
	"github.com/waybill-dev/waybill/registry/internal/oci"
	"github.com/waybill-dev/waybill/test/errkind"
)

type file struct {
	tar.Header
	content string
}

func regular(name, content string) file { return file{tar.Header{Name: name}, content} }

func tarOf(t testing.TB, files ...file) []byte {
	var out bytes.Buffer
	entries := tar.NewWriter(&out)
	for _, f := range files {
		f.Size = int64(len(f.content))
		if err := entries.WriteHeader(&f.Header); err != nil {
			t.Fatal(err)
		}
		if _, err := entries.Write([]byte(f.content)); err != nil {
			t.Fatal(err)
		}
	}
	if err := entries.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func read(content []byte) (*Layout, error) {
	a, err := readArchive("a.tar", bytes.NewReader(content), int64(len(content)))
	if err != nil {
		return nil, err
	}
	return a.layout, nil
}

type refusal struct {
	archive []byte
	phrase  string
}

func refusals(t testing.TB) map[string]refusal {
	with := func(more ...file) []byte {
		return tarOf(t, slices.Concat([]file{regular(markerFile, marker), regular(indexFile, `{"manifests":[]}`)}, more)...)
	}
	named := func(digit string) string {
		return fmt.Sprintf(`{"digest":"sha256:%s","annotations":{%q:"a:1"}}`, strings.Repeat(digit, 64), nameAnnotation)
	}
	index := func(content string) []byte { return tarOf(t, regular(markerFile, marker), regular(indexFile, content)) }
	return map[string]refusal{
		"parent":       {with(regular("blobs/../../x", "")), "not a plain path"},
		"absolute":     {with(regular("/etc/passwd", "")), "not a plain path"},
		"backslash":    {with(regular(`..\x`, "")), "not a plain path"},
		"long name":    {with(regular(strings.Repeat("a", 300), "")), "limit is 255"},
		"symlink":      {with(file{Header: tar.Header{Name: "a", Typeflag: tar.TypeSymlink, Linkname: "/"}}), "link"},
		"hard link":    {with(file{Header: tar.Header{Name: "a", Typeflag: tar.TypeLink, Linkname: indexFile}}), "link"},
		"device":       {with(file{Header: tar.Header{Name: "a", Typeflag: tar.TypeChar}}), "device"},
		"twice":        {with(regular("./"+indexFile, "{}")), "twice"},
		"newer":        {tarOf(t, regular(contentsFile, `{"format":2,"index":[]}`), regular("../new", "")), "upgrade Waybill"},
		"newer layout": {tarOf(t, regular(markerFile, `{"imageLayoutVersion":"2.0.0"}`)), "version 1"},
		"no layout":    {tarOf(t, regular("notes.txt", "")), "not an OCI image layout"},
		"empty":        {nil, "not an OCI image layout"},
		"gzip":         {[]byte("\x1f\x8b\x08 and so on"), "decompress"},
		"text":         {[]byte("kind: Release"), "not a tar"},
		"no digest":    {index(`{"manifests":[{}]}`), "no digest"},
		"one name":     {index(`{"manifests":[` + named("1") + "," + named("2") + `]}`), "two manifests"},
	}
}

func TestRefusedArchives(t *testing.T) {
	cases := refusals(t)
	cases["large index"] = refusal{tarOf(t, regular(markerFile, marker), regular(indexFile, strings.Repeat(" ", maxIndexSize+1))), "16 MiB"}
	folder := tarOf(t, file{Header: tar.Header{Name: "a/", Typeflag: tar.TypeDir}})[:blockSize]
	cases["many entries"] = refusal{bytes.Repeat(folder, maxEntries+1), "100000 entries"}
	for name, c := range cases {
		if _, err := read(c.archive); errkind.Of(err) != errkind.BadInput || !strings.Contains(err.Error(), c.phrase) {
			t.Errorf("%s: got %v, want bad input with %q", name, err, c.phrase)
		}
	}
}

func FuzzArchive(f *testing.F) {
	for _, c := range refusals(f) {
		f.Add(c.archive)
	}
	for _, name := range []string{"format-1.tar", "format-1-delta.tar"} {
		fixture, err := os.ReadFile("../../testdata/" + name)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(fixture)
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		l, err := read(content)
		if err != nil {
			if errkind.Of(err) == errkind.Failed {
				t.Fatalf("neither bad input nor damage: %v", err)
			}
			return
		}
		for name, e := range l.medium.(*archive).files {
			if e.offset < 0 || e.size < 0 || e.offset+e.size > int64(len(content)) {
				t.Fatalf("%q lies outside the archive", name)
			}
		}
		readEverything(t, l)
	})
}

func readEverything(t *testing.T, l *Layout) {
	for _, name := range l.Repositories() {
		repo := l.Repository(name)
		for tag, entry := range l.Tags(name) {
			m, err := repo.Manifest(t.Context(), tag)
			if err != nil {
				continue
			}
			if artifact.Digest(m.Raw) != entry.Digest {
				t.Fatalf("%s:%s has another digest than the index names", name, tag)
			}
			for _, blob := range m.Blobs() {
				if got, err := oci.ReadAll(t.Context(), repo, blob, 1<<20); err == nil && blob.Digest.Algorithm == "sha256" &&
					artifact.Digest(got) != blob.Digest {
					t.Fatalf("blob %s was read with other content", blob.Digest)
				}
			}
		}
	}
}

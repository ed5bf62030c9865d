package oci_test

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/klauspost/compress/zstd"

	"github.com/waybill-dev/waybill/internal/artifact"
	"github.com/waybill-dev/waybill/registry/internal/oci"
)

type blobs map[v1.Hash]oci.Bytes

func (b blobs) Blob(ctx context.Context, d v1.Descriptor, offset int64) (io.ReadCloser, error) {
	return b[d.Digest].Blob(ctx, d, offset)
}

func (blobs) String() string { return "test" }

// build makes layers, the lowest first, of entries written "file=content", "folder/", "symlink>target" and "hardlink<target".
func build(t *testing.T, layers ...string) (blobs, []v1.Descriptor) {
	all, descriptors := blobs{}, []v1.Descriptor{}
	for i, layer := range layers {
		var out bytes.Buffer
		entries := tar.NewWriter(&out)
		for entry := range strings.FieldsSeq(layer) {
			name, content, _ := strings.Cut(entry, "=")
			header := &tar.Header{Name: name, Size: int64(len(content))}
			for sign, kind := range map[string]byte{">": tar.TypeSymlink, "<": tar.TypeLink} {
				if name, target, ok := strings.Cut(entry, sign); ok {
					header = &tar.Header{Name: name, Typeflag: kind, Linkname: target}
				}
			}
			if err := entries.WriteHeader(header); err != nil {
				t.Fatal(err)
			}
			_, _ = io.WriteString(entries, content)
		}
		_ = entries.Close()
		content := oci.Bytes(out.Bytes())
		if i%2 == 1 {
			content = zstd.EncodeTo(nil, content)
		}
		all[artifact.Digest(content)], descriptors = content, append(descriptors, content.Transfer().Descriptor)
	}
	return all, descriptors
}

func read(t *testing.T, from blobs, layers []v1.Descriptor) (string, error) {
	file, err := oci.OpenImageFile(t.Context(), from, layers, "/bin/tool")
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(file)
	return string(content), err
}

func TestOpen(t *testing.T) {
	for name, c := range map[string]struct {
		layers []string
		want   string
	}{
		"upper wins":            {[]string{"bin/tool=old", "./bin/tool=new", "other=x"}, "new"},
		"whiteout":              {[]string{"bin/tool=old", "bin/.wh.tool="}, "no file"},
		"whiteout of a folder":  {[]string{"bin/tool=old", ".wh.bin="}, "no file"},
		"opaque folder":         {[]string{"bin/tool=old", "bin/ bin/.wh..wh..opq="}, "no file"},
		"opaque, with the file": {[]string{"bin/tool=old", "bin/.wh..wh..opq= bin/tool=new"}, "new"},
		"added again":           {[]string{"bin/tool=old", "bin/.wh.tool=", "bin/tool=new"}, "new"},
		"symlink":               {[]string{"bin/tool>../opt/real opt/real=old", "opt/real=new"}, "new"},
		"symlinked folder":      {[]string{"bin>usr/bin", "usr/bin/tool=new"}, "new"},
		"folder over a symlink": {[]string{"bin>usr/bin usr/bin/tool=old", "bin/"}, "no file"},
		"symlink past the root": {[]string{"bin/tool>../../../etc/passwd etc/passwd=inside"}, "inside"},
		"hard link":             {[]string{"real=old bin/tool<real", "real=new"}, "old"},
		"loop":                  {[]string{"bin/tool>/a a>bin/tool"}, "links"},
		"folder":                {[]string{"bin/tool/"}, "not a regular file"},
	} {
		from, layers := build(t, c.layers...)
		got, err := read(t, from, layers)
		if got != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: got %q, %v; want %s", name, got, err, c.want)
		}
	}
}

func TestChangedLayerEndsInAnError(t *testing.T) {
	from, layers := build(t, "bin/tool=good later="+strings.Repeat("x", 200_000))
	copy(from[layers[0].Digest][512:], "evil")
	if got, err := read(t, from, layers); !errors.Is(err, oci.ErrDamaged) {
		t.Errorf("got %q, %v", got, err)
	}
}

package oci

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	whiteoutPrefix = ".wh."
	opaqueMarker   = ".wh..wh..opq"
	maxLinks       = 40
	maxEntries     = 1_000_000
)

// OpenImageFile streams the regular file at an absolute path of an image, without unpacking the rest.
// The stream ends in an error, and not in io.EOF, if the layer does not match its digest.
//
// It reads layers from the top down, and only as far as needed. A file that the
// uppermost layers hold under its own name, as most do, takes a single pass.
func OpenImageFile(ctx context.Context, from BlobSource, layers []v1.Descriptor, name string) (io.ReadCloser, error) {
	image := &imageFS{ctx: ctx, from: from, layers: layers, tables: make([]fileTable, len(layers))}
	wanted, top := clean(name), len(layers)-1
	for range maxLinks {
		content, next, layer, err := image.find(wanted, top)
		if content != nil || err != nil {
			return content, err
		}
		wanted, top = next, layer
	}
	return nil, fmt.Errorf("%s leads through more than %d links", name, maxLinks)
}

// An imageFS is the file system that a container of an image would see.
type imageFS struct {
	ctx    context.Context
	from   BlobSource
	layers []v1.Descriptor
	// tables holds the entries of the layers that have been read through.
	tables []fileTable
}

// A fileTable holds a layer's entries by absolute path.
type fileTable map[string]fileEntry

type fileEntry struct {
	kind byte
	link string
}

// find returns the file, or else the path that a link leads to and the layer to look from.
func (im *imageFS) find(wanted string, top int) (content io.ReadCloser, next string, from int, err error) {
	// folders holds the parents that an upper layer has as folders, which hides lower links of that name.
	folders := map[string]bool{}
	for i := top; i >= 0; i-- {
		if im.tables[i] == nil || im.tables[i][wanted].kind == tar.TypeReg {
			if content, err := im.read(i, wanted); content != nil || err != nil {
				return content, "", 0, err
			}
		}
		t, hidden := im.tables[i], false
		for _, name := range lineage(wanted) {
			e, ok := t[name]
			switch {
			case !ok || (e.kind == tar.TypeDir && name != wanted):
				folders[name] = folders[name] || ok
			case folders[name]:
				hidden = true
			case e.kind == tar.TypeSymlink:
				target := e.link
				if !path.IsAbs(target) {
					target = path.Dir(name) + "/" + target
				}
				return nil, clean(target + wanted[len(name):]), len(im.layers) - 1, nil
			case e.kind == tar.TypeLink && name == wanted:
				return nil, clean(e.link), i, nil
			default:
				return nil, "", 0, fmt.Errorf("%s is not a regular file", wanted)
			}
			_, removed := t[path.Join(path.Dir(name), whiteoutPrefix+path.Base(name))]
			_, opaque := t[path.Join(path.Dir(name), opaqueMarker)]
			hidden = hidden || removed || opaque
		}
		if hidden {
			break
		}
	}
	return nil, "", 0, Missingf("the image has no file %s", wanted)
}

// read returns the wanted file if a layer holds it, and otherwise fills in the layer's table.
func (im *imageFS) read(i int, wanted string) (io.ReadCloser, error) {
	l, err := openLayer(im.ctx, im.from, im.layers[i])
	if err != nil {
		return nil, err
	}
	t := fileTable{}
	for len(t) < maxEntries {
		header, err := l.entries.Next()
		if err != nil {
			defer l.Close()
			if err := l.end(err); err != io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection
				return nil, err
			}
			im.tables[i] = t
			return nil, nil
		}
		name := clean(header.Name)
		if name == wanted && header.Typeflag == tar.TypeReg {
			return l, nil
		}
		t[name] = fileEntry{header.Typeflag, header.Linkname}
	}
	l.Close()
	return nil, fmt.Errorf("layer %s has more than %d files, which is the limit", im.layers[i].Digest, maxEntries)
}

// clean makes a path absolute. No number of ".." leaves the image.
func clean(name string) string { return path.Clean("/" + name) }

// lineage returns /a, /a/b and /a/b/c for /a/b/c.
func lineage(name string) []string {
	var names []string
	for ; strings.Trim(name, "/") != ""; name = path.Dir(name) {
		names = append(names, name)
	}
	slices.Reverse(names)
	return names
}

// A layerReader reads the content of the current entry of a layer.
type layerReader struct {
	blob    io.ReadCloser
	digest  v1.Hash
	entries *tar.Reader
	release func()
}

func openLayer(ctx context.Context, from BlobSource, d v1.Descriptor) (*layerReader, error) {
	blob, err := ReadBlob(ctx, from, d)
	if err != nil {
		return nil, err
	}
	l := &layerReader{blob: blob, digest: d.Digest, release: func() {}}
	buffered := bufio.NewReaderSize(blob, 64<<10)
	var content io.Reader = buffered
	// Media types are often wrong about compression. An error here comes again with the first entry.
	switch magic, _ := buffered.Peek(4); {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		content, err = gzip.NewReader(buffered)
	case bytes.HasPrefix(magic, []byte("\x28\xb5\x2f\xfd")):
		var decoder *zstd.Decoder
		decoder, err = zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
		if err == nil {
			content, l.release = decoder, decoder.Close
		}
	}
	if err != nil {
		defer l.Close()
		return nil, l.end(err)
	}
	l.entries = tar.NewReader(content)
	return l, nil
}

func (l *layerReader) Read(p []byte) (int, error) {
	n, err := l.entries.Read(p)
	if err != nil {
		err = l.end(err)
	}
	return n, err
}

// end reads the rest of the blob, so that a wrong digest is reported in place of any other reason why reading ended.
func (l *layerReader) end(cause error) error {
	if _, err := io.Copy(io.Discard, l.blob); err != nil {
		return err
	}
	if errors.Is(cause, io.EOF) {
		return io.EOF
	}
	return fmt.Errorf("unpacking layer %s: %w", l.digest, cause)
}

func (l *layerReader) Close() error {
	l.release()
	return l.blob.Close()
}

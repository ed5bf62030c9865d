package bundle

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/gzip"

	"github.com/waybill-dev/waybill/internal/artifact"
	"github.com/waybill-dev/waybill/problem"
)

// Read reads the bundle that manifest describes; open fetches its layer.
//
// The content is untrusted. Read compares the layer with its digest before it
// unpacks a byte, and refuses anything but regular files with plain relative
// names, a name that repeats, content past the limits in docs/formats.md, and a
// newer format. The caller compares manifest with the digest that it asked for.
func Read(manifest []byte, open func(layer v1.Descriptor) (io.ReadCloser, error)) (*Bundle, error) {
	b := &Bundle{Digest: artifact.Digest(manifest)}
	layer, err := layerOf(manifest)
	if err != nil {
		return nil, problem.BadInputf("bundle %s: %w", b.Digest, err)
	}
	packed, err := readLayer(layer, open)
	if err != nil {
		return nil, fmt.Errorf("bundle %s: %w", b.Digest, err)
	}
	if err := b.unpack(packed); err != nil {
		return nil, problem.BadInputf("bundle %s: %w", b.Digest, err)
	}
	return b, nil
}

func layerOf(manifest []byte) (v1.Descriptor, error) {
	if len(manifest) > maxManifestSize {
		return v1.Descriptor{}, fmt.Errorf("its manifest has %d bytes; the limit is %d KiB", len(manifest), maxManifestSize>>10)
	}
	var m v1.Manifest
	if err := json.Unmarshal(manifest, &m); err != nil {
		return v1.Descriptor{}, fmt.Errorf("parsing its manifest: %w", err)
	}
	format, err := strconv.Atoi(m.Annotations[artifact.FormatAnnotation])
	if err != nil {
		return v1.Descriptor{}, fmt.Errorf("not a Waybill bundle: no format in the annotation %s; a bundle's repository ends in -bundle",
			artifact.FormatAnnotation)
	}
	if err := formats().Check(format); err != nil {
		return v1.Descriptor{}, err
	}
	if len(m.Layers) != 1 || m.Layers[0].MediaType != types.OCILayer {
		return v1.Descriptor{}, fmt.Errorf("a bundle has exactly one layer, of type %s", types.OCILayer)
	}
	return m.Layers[0], checkLayerSize(m.Layers[0].Size)
}

func readLayer(layer v1.Descriptor, open func(v1.Descriptor) (io.ReadCloser, error)) ([]byte, error) {
	r, err := open(layer)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	packed, err := io.ReadAll(io.LimitReader(r, layer.Size+1))
	if err != nil {
		return nil, fmt.Errorf("reading its layer: %w", err)
	}
	if got := artifact.Digest(packed); got != layer.Digest || int64(len(packed)) != layer.Size {
		return nil, problem.Refusedf("its layer was changed: the content has digest %s, and the manifest names %s", got, layer.Digest)
	}
	return packed, nil
}

func (b *Bundle) unpack(packed []byte) error {
	var err error
	b.files, err = untar(packed)
	if err != nil {
		return err
	}
	content, ok := b.files[metadataFile]
	if !ok {
		return fmt.Errorf("it has no %s", metadataFile)
	}
	if err := checkMetadataSize(content); err != nil {
		return err
	}
	if err := formats().Unmarshal(content, &b.Metadata); err != nil {
		return fmt.Errorf("parsing %s: %w", metadataFile, err)
	}
	return validate(&b.Metadata, b.files)
}

func untar(packed []byte) (map[string][]byte, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, fmt.Errorf("unpacking its layer: %w", err)
	}
	spent := budget{layerSize: int64(len(packed))}
	// Headers expand too, and tar reads them before they can be counted.
	const headerAllowance = maxFiles * (4 << 10)
	entries := tar.NewReader(io.LimitReader(unzipped, spent.expandedLimit()+headerAllowance))
	files := map[string][]byte{}
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		if err != nil {
			return nil, fmt.Errorf("unpacking its layer: %w", err)
		}
		if err := checkEntry(header, files); err != nil {
			return nil, err
		}
		if err := spent.spend(header.Name, header.Size); err != nil {
			return nil, err
		}
		content := make([]byte, header.Size)
		if _, err := io.ReadFull(entries, content); err != nil {
			return nil, fmt.Errorf("unpacking %q: %w", header.Name, err)
		}
		files[header.Name] = content
	}
}

func checkEntry(header *tar.Header, earlier map[string][]byte) error {
	if err := checkName(header.Name); err != nil {
		return err
	}
	if header.Typeflag != tar.TypeReg {
		return fmt.Errorf("%q is a link, a folder or a device; a bundle holds only regular files", header.Name)
	}
	if _, ok := earlier[header.Name]; ok {
		return fmt.Errorf("%q is in it twice", header.Name)
	}
	return nil
}

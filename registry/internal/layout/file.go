package layout

import (
	"bytes"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/registry/internal/oci"
)

// A section is an open file of a layout, which may be a section of an archive.
type section struct {
	*io.SectionReader
	io.Closer
}

// inMemory returns content as a section.
func inMemory(content []byte) section {
	return section{io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))), io.NopCloser(nil)}
}

// manifest reads the file as the manifest with that digest.
func (f section) manifest(digest v1.Hash) (*oci.Manifest, error) {
	raw, err := io.ReadAll(io.LimitReader(f, oci.MaxManifestSize+1))
	if err != nil {
		return nil, err
	}
	return oci.ParseManifest(raw, digest.String())
}

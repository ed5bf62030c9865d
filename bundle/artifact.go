package bundle

import (
	"bytes"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/internal/artifact"
)

// An Artifact is a bundle or a chart as a registry stores it: an OCI image
// manifest with its config and its one layer.
type Artifact struct {
	Manifest, Config, Layer []byte
}

// Digest returns the digest of the manifest, which identifies the artifact.
func (a Artifact) Digest() v1.Hash { return artifact.Digest(a.Manifest) }

// Read reads the artifact as a bundle, with the checks of the function Read.
func (a Artifact) Read() (*Bundle, error) {
	return Read(a.Manifest, func(v1.Descriptor) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(a.Layer)), nil })
}

package oci

import (
	"encoding/json"
	"fmt"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/waybill-dev/waybill/internal/artifact"
	"github.com/waybill-dev/waybill/problem"
)

const (
	// MaxManifestSize is the size that the distribution specification asks registries to accept.
	MaxManifestSize = 4 << 20
	// MaxBlobSize keeps sums of sizes far from overflow.
	MaxBlobSize = 1 << 40
	// MaxDepth bounds how deeply indexes nest, and how long a chain of referrers is.
	MaxDepth = 8
)

// A Manifest is an image manifest or an index. Only Raw is ever stored, so no digest changes.
type Manifest struct {
	Raw    []byte  `json:"-"`
	Digest v1.Hash `json:"-"`

	SchemaVersion int               `json:"schemaVersion"`
	MediaType     types.MediaType   `json:"mediaType"`
	ArtifactType  string            `json:"artifactType"`
	Config        *v1.Descriptor    `json:"config"`
	Layers        []v1.Descriptor   `json:"layers"`
	Manifests     []v1.Descriptor   `json:"manifests"`
	Subject       *v1.Descriptor    `json:"subject"`
	Annotations   map[string]string `json:"annotations"`
}

// ParseManifest parses what a repository returned for a reference, which it must match if that is a digest.
func ParseManifest(raw []byte, reference string) (*Manifest, error) {
	if len(raw) > MaxManifestSize {
		return nil, problem.BadInputf("the manifest is larger than the limit of %d MiB", MaxManifestSize>>20)
	}
	m := &Manifest{Raw: raw, Digest: artifact.Digest(raw)}
	if IsDigest(reference) && reference != m.Digest.String() {
		return nil, problem.Refusedf("the manifest is damaged or was changed: its content has digest %s", m.Digest)
	}
	if err := json.Unmarshal(raw, m); err != nil {
		return nil, problem.BadInputf("parsing the manifest: %w", err)
	}
	if m.SchemaVersion != 2 {
		return nil, problem.BadInputf("the manifest has schema version %d, and only 2 is supported; rebuild the image", m.SchemaVersion)
	}
	switch {
	case m.MediaType != "":
	case m.Config == nil:
		m.MediaType = types.OCIImageIndex
	default:
		m.MediaType = types.OCIManifestSchema1
	}
	for _, d := range append(m.Blobs(), m.Manifests...) {
		if err := CheckDescriptor(d); err != nil {
			return nil, err
		}
	}
	return m, nil
}

// CheckDescriptor refuses a descriptor with no digest or an absurd size.
func CheckDescriptor(d v1.Descriptor) error {
	if d.Digest.Hex == "" || d.Size < 0 || d.Size > MaxBlobSize {
		return problem.BadInputf("an entry has no digest, or a size (%d) outside 0 to 1 TiB", d.Size)
	}
	return nil
}

// Blobs returns the config and the layers, except foreign layers, which no registry holds.
func (m *Manifest) Blobs() []v1.Descriptor {
	var blobs []v1.Descriptor
	if m.Config != nil {
		blobs = append(blobs, *m.Config)
	}
	for _, layer := range m.Layers {
		if layer.MediaType.IsDistributable() || len(layer.URLs) == 0 {
			blobs = append(blobs, layer)
		}
	}
	return blobs
}

// Descriptor describes the manifest by type, size and digest.
func (m *Manifest) Descriptor() v1.Descriptor {
	return v1.Descriptor{MediaType: m.MediaType, Size: int64(len(m.Raw)), Digest: m.Digest}
}

// Is reports whether both are the same manifest, or both are nil.
func (m *Manifest) Is(other *Manifest) bool {
	return m == other || (m != nil && other != nil && m.Digest == other.Digest)
}

// IsDigest reports whether a reference is a digest rather than a tag.
func IsDigest(reference string) bool { return strings.Contains(reference, ":") }

// Name formats a repository and a tag or a digest as one name.
func Name(repository fmt.Stringer, reference string) string {
	if IsDigest(reference) {
		return repository.String() + "@" + reference
	}
	return repository.String() + ":" + reference
}

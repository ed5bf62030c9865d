// Package artifact writes the OCI manifests and layers of bundles and charts, and checks the names under which registries store them.
package artifact

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// The media types of a Helm chart in a registry.
const (
	ChartConfigType = "application/vnd.cncf.helm.config.v1+json"
	ChartLayerType  = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
)

// The annotations that hold a release's name and version.
const (
	TitleAnnotation   = "org.opencontainers.image.title"
	VersionAnnotation = "org.opencontainers.image.version"
)

// FormatAnnotation marks a manifest as a bundle's, and holds the version of its format.
const FormatAnnotation = "dev.waybill.format"

// Parts has the fields of bundle.Artifact, which this package cannot import, and is assignable to it.
type Parts = struct{ Manifest, Config, Layer []byte }

// New returns an artifact that has one config and one layer.
func New(configType types.MediaType, config []byte, layerType types.MediaType, layer []byte, annotations map[string]string) (Parts, error) {
	manifest, err := json.Marshal(v1.Manifest{
		SchemaVersion: 2,
		MediaType:     types.OCIManifestSchema1,
		Config:        Describe(configType, config),
		Layers:        []v1.Descriptor{Describe(layerType, layer)},
		Annotations:   annotations,
	})
	return Parts{Manifest: manifest, Config: config, Layer: layer}, err
}

// Describe returns the descriptor of content.
func Describe(mediaType types.MediaType, content []byte) v1.Descriptor {
	return v1.Descriptor{MediaType: mediaType, Size: int64(len(content)), Digest: Digest(content)}
}

// Digest returns the SHA-256 digest of content.
func Digest(content []byte) v1.Hash {
	sum := sha256.Sum256(content)
	return v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(sum[:])}
}

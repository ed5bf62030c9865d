// Package artifact writes the OCI manifests and layers of bundles and charts, and checks the names under which registries store them.
package artifact

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	// The standard library's gzip output may change with the toolchain; this one is pinned in go.mod.
	"github.com/klauspost/compress/gzip"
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

// MaxTagLength is the limit that the OCI distribution specification sets.
const MaxTagLength = 128

// These names end up in file paths and URLs. go-containerregistry's name package would accept ".." as an element of a path.
var (
	repositoryPattern = regexp.MustCompile(`^[a-z0-9]+([._-]+[a-z0-9]+)*(/[a-z0-9]+([._-]+[a-z0-9]+)*)*$`)
	hostPattern       = regexp.MustCompile(`^([A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9A-Fa-f:]+\])(:\d+)?$`)
	tagPattern        = regexp.MustCompile(`^\w[\w.-]*$`)
)

// IsRepository reports whether name is a valid repository path, without a host.
func IsRepository(name string) bool { return repositoryPattern.MatchString(name) }

// IsPrefix reports whether name is a registry's host, with an optional port and an optional repository path: HOST[:PORT][/PATH].
func IsPrefix(name string) bool {
	host, path, hasPath := strings.Cut(name, "/")
	return hostPattern.MatchString(host) && (!hasPath || IsRepository(path))
}

// IsTag reports whether name is a valid tag.
func IsTag(name string) bool { return len(name) <= MaxTagLength && tagPattern.MatchString(name) }

// Tarball packs files into a gzipped tar whose bytes depend only on their names and content.
// It also returns the digest of the uncompressed tar.
func Tarball(files map[string][]byte) (archive []byte, tarDigest string, err error) {
	var out bytes.Buffer
	zipped, sum := gzip.NewWriter(&out), sha256.New()
	tarred := tar.NewWriter(io.MultiWriter(zipped, sum))
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &tar.Header{
			Typeflag: tar.TypeReg,
			Name:     name,
			Size:     int64(len(files[name])),
			Mode:     0o644,
			ModTime:  time.Unix(0, 0),
			Format:   tar.FormatPAX,
		}
		if err := tarred.WriteHeader(header); err != nil {
			return nil, "", fmt.Errorf("packing %q: %w", name, err)
		}
		if _, err := tarred.Write(files[name]); err != nil {
			return nil, "", fmt.Errorf("packing %q: %w", name, err)
		}
	}
	if err := tarred.Close(); err != nil {
		return nil, "", err
	}
	if err := zipped.Close(); err != nil {
		return nil, "", err
	}
	return out.Bytes(), fmt.Sprintf("sha256:%x", sum.Sum(nil)), nil
}

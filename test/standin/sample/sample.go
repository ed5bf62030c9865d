// Package sample is test tooling: stand-in images of any size, and releases that carry them.
package sample

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/waybill-dev/waybill/test/standin"
)

// A Layer is one file of noise. Its bytes follow from its seed and size.
type Layer struct {
	Seed string
	Size int64
}

// An Image is a stand-in for linux/amd64 and linux/arm64. Each platform has its own noise in each layer.
type Image struct {
	// Source is the upstream name, as host/path:tag.
	Source string
	Layers []Layer
	// Docker gives it Docker's media types in place of OCI's.
	Docker bool
	// OnePlatform leaves linux/arm64 out.
	OnePlatform bool
}

// Index builds the image. Its layers are made anew whenever they are read, so their size costs no memory.
func (i Image) Index() (v1.ImageIndex, error) {
	indexType, imageType, configType, layerType := types.OCIImageIndex, types.OCIManifestSchema1, types.OCIConfigJSON, types.OCILayer
	if i.Docker {
		indexType, imageType = types.DockerManifestList, types.DockerManifestSchema2
		configType, layerType = types.DockerConfigJSON, types.DockerLayer
	}
	architectures := []string{"amd64", "arm64"}
	if i.OnePlatform {
		architectures = architectures[:1]
	}
	index := mutate.IndexMediaType(empty.Index, indexType)
	for _, architecture := range architectures {
		image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, imageType), configType), &v1.ConfigFile{
			OS: "linux", Architecture: architecture, RootFS: v1.RootFS{Type: "layers"},
			Config: v1.Config{Labels: map[string]string{standin.Label: i.Source}},
		})
		for _, layer := range i.Layers {
			if err == nil {
				image, err = mutate.AppendLayers(image, newNoise(layer.Seed+"/"+architecture, layer.Size, layerType))
			}
		}
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}},
		})
	}
	return index, nil
}

// Push writes the image to a reference, and returns its digest.
func (i Image) Push(reference string, options ...remote.Option) (string, error) {
	index, err := i.Index()
	if err != nil {
		return "", err
	}
	tag, err := name.NewTag(reference)
	if err != nil {
		return "", err
	}
	if err := remote.WriteIndex(tag, index, options...); err != nil {
		return "", err
	}
	digest, err := index.Digest()
	return digest.String(), err
}

type noise struct {
	seed           string
	size, packed   int64
	mediaType      types.MediaType
	digest, diffID v1.Hash
}

func newNoise(seed string, size int64, mediaType types.MediaType) *noise {
	n := &noise{seed: seed, size: size, mediaType: mediaType}
	// Hashing a generator that cannot fail does not fail.
	n.diffID, _, _ = v1.SHA256(n.plain())
	packed, _ := n.Compressed()
	n.digest, n.packed, _ = v1.SHA256(packed)
	return n
}

func (n *noise) plain() io.Reader {
	var header bytes.Buffer
	_ = tar.NewWriter(&header).WriteHeader(&tar.Header{
		Name: fmt.Sprintf("noise-%.8x", sha256.Sum256([]byte(n.seed))), Size: n.size, Mode: 0o644, Format: tar.FormatGNU,
	})
	content := io.LimitReader(rand.NewChaCha8(sha256.Sum256([]byte(n.seed))), n.size)
	return io.MultiReader(&header, content, bytes.NewReader(make([]byte, -n.size&511+1024)))
}

func (n *noise) Compressed() (io.ReadCloser, error) {
	r, w := io.Pipe()
	go func() {
		zipper, _ := gzip.NewWriterLevel(w, gzip.NoCompression)
		_, err := io.Copy(zipper, n.plain())
		if err == nil {
			err = zipper.Close()
		}
		w.CloseWithError(err)
	}()
	return r, nil
}

func (n *noise) Uncompressed() (io.ReadCloser, error) { return io.NopCloser(n.plain()), nil }
func (n *noise) Digest() (v1.Hash, error)             { return n.digest, nil }
func (n *noise) DiffID() (v1.Hash, error)             { return n.diffID, nil }
func (n *noise) Size() (int64, error)                 { return n.packed, nil }
func (n *noise) MediaType() (types.MediaType, error)  { return n.mediaType, nil }

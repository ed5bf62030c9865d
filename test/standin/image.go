package standin

import (
	"archive/tar"
	"bytes"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/gzip"

	"github.com/waybill-dev/waybill/internal/artifact"
)

func (r *Registry) index(repository, tag string) v1.Descriptor {
	name := path.Base(repository) + ":" + tag
	index := v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex}
	for _, architecture := range []string{"amd64", "arm64"} {
		files := map[string][]byte{"/STAND-IN": fmt.Appendf(nil, "a stand-in for %s on linux/%s\n", name, architecture)}
		for _, image := range slices.Sorted(maps.Keys(r.options.Files)) {
			if matches(image, repository, tag) {
				maps.Copy(files, r.options.Files[image])
			}
		}
		base, baseID := r.layer(map[string][]byte{"/etc/os-release": []byte("NAME=stand-in\nARCHITECTURE=" + architecture + "\n")})
		own, ownID := r.layer(files)
		config := fmt.Appendf(nil,
			`{"architecture":%q,"os":"linux","config":{"Labels":{%q:%q}},"rootfs":{"type":"layers","diff_ids":[%q,%q]}}`,
			architecture, Label, name, baseID, ownID)
		image := r.keep(types.OCIManifestSchema1, marshal(v1.Manifest{
			SchemaVersion: 2, MediaType: types.OCIManifestSchema1,
			Config: r.keep(types.OCIConfigJSON, config), Layers: []v1.Descriptor{base, own},
		}))
		image.Platform = &v1.Platform{OS: "linux", Architecture: architecture}
		index.Manifests = append(index.Manifests, image)
	}
	return r.keep(types.OCIImageIndex, marshal(index))
}

// layer writes to memory, where the only error is a name that no tar can hold.
func (r *Registry) layer(files map[string][]byte) (layer v1.Descriptor, diffID v1.Hash) {
	var plain, packed bytes.Buffer
	entries := tar.NewWriter(&plain)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &tar.Header{Name: strings.TrimPrefix(name, "/"), Mode: 0o755, Size: int64(len(files[name])), Format: tar.FormatPAX}
		if err := entries.WriteHeader(header); err != nil {
			panic(err)
		}
		_, _ = entries.Write(files[name])
	}
	_ = entries.Close()
	// This gzip is pinned in go.mod, so its bytes do not change with the toolchain.
	zipper, _ := gzip.NewWriterLevel(&packed, gzip.StatelessCompression)
	_, _ = zipper.Write(plain.Bytes())
	_ = zipper.Close()
	return r.keep(types.OCILayer, packed.Bytes()), artifact.Digest(plain.Bytes())
}

func (r *Registry) keep(mediaType types.MediaType, bytes []byte) v1.Descriptor {
	d := artifact.Describe(mediaType, bytes)
	r.content[d.Digest.String()] = content{mediaType, bytes}
	return d
}

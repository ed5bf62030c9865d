package sample

import (
	"context"
	"fmt"

	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/artifact"
	"github.com/waybill-dev/waybill/registry"
)

// Images returns n images that share a base layer, and have three layers of their own, of size bytes each.
func Images(n int, size int64) []Image {
	images := make([]Image, n)
	for i := range images {
		images[i] = Image{Source: fmt.Sprintf("upstream.example/team/app%d:v1", i), Layers: []Layer{{"base", size}}}
		for layer := range 3 {
			images[i].Layers = append(images[i].Layers, Layer{fmt.Sprintf("app%d/%d", i, layer), size})
		}
	}
	return images
}

// Publish pushes images to where a client with ImagesFrom set to oci://PREFIX reads them, and returns them as a bundle lists them.
func Publish(prefix string, images []Image, options ...remote.Option) ([]bundle.Image, error) {
	naming := bundle.Naming{Layout: bundle.PathLayout}
	listed := make([]bundle.Image, len(images))
	for i, image := range images {
		unpinned := naming.Image(image.Source, "")
		digest, err := image.Push(prefix+"/"+unpinned.Path+":"+unpinned.Tag(), options...)
		if err != nil {
			return nil, err
		}
		listed[i] = naming.Image(image.Source, digest)
	}
	return listed, nil
}

// Chart returns a chart that has no objects.
func Chart(name, version string) (bundle.Artifact, error) {
	layer, _, err := artifact.Tarball(map[string][]byte{
		name + "/Chart.yaml": fmt.Appendf(nil, "apiVersion: v2\nname: %s\nversion: %s\n", name, version),
	})
	if err != nil {
		return bundle.Artifact{}, err
	}
	config := fmt.Appendf(nil, `{"apiVersion":"v2","name":%q,"version":%q}`, name, version)
	return artifact.New(artifact.ChartConfigType, config, artifact.ChartLayerType, layer, nil)
}

// WriteRelease writes a release that holds nothing but its metadata and an empty chart into a folder.
func WriteRelease(dir string, metadata bundle.Metadata) error {
	chart, err := Chart(metadata.Name, metadata.Version)
	if err != nil {
		return err
	}
	metadata.Chart.Digest = chart.Digest().String()
	release, err := bundle.Pack(metadata, map[string][]byte{"manifests/kustomization.yaml": []byte("resources: []\n")})
	if err != nil {
		return err
	}
	return registry.WriteFolder(context.Background(), dir, release, chart)
}

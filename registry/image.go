package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/internal/oci"
)

// OpenImageFile streams a file out of one of the release's images, for a
// platform such as "linux/amd64". It follows links inside the image.
//
// The image is read from the release's location. If that lacks it, it is read from Options.ImagesFrom,
// or else from the registry that its reference names. Trust the content only if reading ends in io.EOF:
// a layer that does not match its digest ends the stream with another error.
func (r *Release) OpenImageFile(ctx context.Context, file bundle.ImageFile, platform string) (io.ReadCloser, error) {
	from, image, err := r.locateImage(ctx, file.Image)
	if err == nil {
		image, err = oci.ForPlatform(ctx, from, image, platform)
	}
	var content io.ReadCloser
	if err == nil {
		content, err = oci.OpenImageFile(ctx, from, image.Layers, file.Path)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s from %s: %w", file.Path, file.Image, err)
	}
	return content, nil
}

func (r *Release) image(reference string) (bundle.Image, error) {
	i := slices.IndexFunc(r.Images, func(image bundle.Image) bool { return image.Reference == reference })
	if i < 0 || r.Unpinned {
		return bundle.Image{}, problem.BadInputf("%s is not a pinned image of %s %s", reference, r.Name, r.Version)
	}
	return r.Images[i], nil
}

func (r *Release) locateImage(ctx context.Context, reference string) (oci.Repository, *oci.Manifest, error) {
	image, err := r.image(reference)
	if err != nil {
		return nil, nil, err
	}
	name := image.Reference
	if r.client.imagesFrom != nil {
		name = image.Repository() + "@" + image.Digest
	}
	a, err := parseImage(name)
	if err != nil {
		return nil, nil, err
	}
	here, elsewhere := r.store.Repository(image.Path), r.client.upstream(a)
	m, err := here.Manifest(ctx, image.Digest)
	if oci.IsAbsent(err) {
		m, err = elsewhere.Manifest(ctx, image.Digest)
		return elsewhere, m, err
	}
	return withFallback{here, elsewhere}, m, err
}

// withFallback reads the blobs that a delta archive leaves out from another repository.
type withFallback struct {
	oci.Repository
	elsewhere oci.Repository
}

func (w withFallback) Blob(ctx context.Context, blob v1.Descriptor, offset int64) (io.ReadCloser, error) {
	content, err := w.Repository.Blob(ctx, blob, offset)
	if !errors.Is(err, fs.ErrNotExist) {
		return content, err
	}
	content, fallbackErr := w.elsewhere.Blob(ctx, blob, offset)
	if fallbackErr != nil {
		return nil, fmt.Errorf("%w, and %w", err, fallbackErr)
	}
	return content, nil
}

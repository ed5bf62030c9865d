package registry

import (
	"context"
	"errors"
	"fmt"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/registry/internal/layout"
	"github.com/waybill-dev/waybill/registry/internal/oci"
)

// WriteFolder writes an OCI image layout that holds one release, with its chart, into dir.
// If dir is already a layout, its other tags are kept, and a damaged index.json is repaired.
func WriteFolder(ctx context.Context, dir string, release, chart bundle.Artifact) error {
	b, err := release.Read()
	if err != nil {
		return err
	}
	if b.Chart.Digest != chart.Digest().String() {
		return fmt.Errorf("the bundle names the chart %s, not %s", b.Chart.Digest, chart.Digest())
	}
	l, err := layout.CreateFolder(dir, nil)
	if err != nil {
		return err
	}
	defer l.Close()
	_, err = l.Write(ctx, nil, func(bool) error {
		return errors.Join(
			putArtifact(ctx, l.Repository(b.Name), b.Version, chart),
			putArtifact(ctx, l.Repository(b.Repository()), b.Version, release),
		)
	})
	return err
}

func putArtifact(ctx context.Context, repo oci.Repository, tag string, a bundle.Artifact) error {
	m, err := oci.ParseManifest(a.Manifest, "")
	if err != nil {
		return err
	}
	return errors.Join(
		repo.PutBlob(ctx, oci.Bytes(a.Config).Transfer()),
		repo.PutBlob(ctx, oci.Bytes(a.Layer).Transfer()),
		repo.PutManifest(ctx, tag, m),
	)
}

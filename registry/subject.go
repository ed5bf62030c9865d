package registry

import (
	"context"
	"fmt"

	"github.com/waybill-dev/waybill/registry/internal/oci"
)

// A Subject is a manifest that signatures can be attached to. The packages signature and signing work on it.
// Its one exported field is Digest, the v1.Hash of the manifest.
type Subject oci.Subject

// Subject returns the bundle as a subject.
func (r *Release) Subject() *Subject {
	return (*Subject)(oci.NewSubject(r.manifest, r.repo, r.store))
}

// ChartSubject returns the release's chart as a subject.
func (r *Release) ChartSubject(ctx context.Context) (*Subject, error) {
	repo := r.store.Repository(r.Name)
	m, err := repo.Manifest(ctx, r.Chart.Digest)
	if err != nil {
		return nil, fmt.Errorf("the chart of %s %s: %w", r.Name, r.Version, err)
	}
	return (*Subject)(oci.NewSubject(m, repo, r.store)), nil
}

// ImageSubject returns an upstream image, named as for ResolveImage, as a subject.
func (c *Client) ImageSubject(ctx context.Context, reference string) (*Subject, error) {
	repo, m, err := c.upstreamManifest(ctx, reference)
	if err != nil {
		return nil, err
	}
	return (*Subject)(oci.NewSubject(m, repo, nil)), nil
}

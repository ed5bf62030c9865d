package registry

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/internal/layout"
	"github.com/waybill-dev/waybill/registry/internal/oci"
	"github.com/waybill-dev/waybill/registry/internal/transfer"
)

// A VerifyReport says what Release.Verify read.
type VerifyReport struct {
	// Images is 0 for a folder or an archive that was made without them.
	Images    int   `json:"images"`
	Manifests int   `json:"manifests"`
	Blobs     int   `json:"blobs"`
	Bytes     int64 `json:"bytes"`
	// AssumedBlobs counts those that a delta leaves to the releases in Bases.
	AssumedBlobs int      `json:"assumedBlobs"`
	Bases        []string `json:"bases,omitempty"`
}

// Verify reads every byte of the bundle, the chart and what is attached to them
// from the release's place, and compares it with its digest. With deep, it reads the images too.
// It checks no signature. The error names everything that is missing or damaged.
func (r *Release) Verify(ctx context.Context, deep bool) (*VerifyReport, error) {
	l, local := r.store.(*layout.Layout)
	images := deep && (!local || slices.ContainsFunc(r.Images, func(i bundle.Image) bool { return len(l.Tags(i.Path)) > 0 }))
	pieces, err := r.pieces(images)
	if err != nil {
		return nil, err
	}
	audit, err := transfer.Verify(ctx, pieces, r.client.streams(), r.client.sendProgress)
	if err != nil {
		return nil, err
	}
	if local && (deep || len(audit.Damage) > 0) {
		if err := l.CheckParts(ctx); ctx.Err() != nil {
			return nil, ctx.Err()
		} else if err != nil {
			audit.Damage = append(audit.Damage, err.Error())
		}
	}
	if len(audit.Damage) > 0 {
		return nil, problem.Refusedf("%s %s is not whole:\n  %s", r.Name, r.Version, strings.Join(audit.Damage, "\n  "))
	}
	return &VerifyReport{
		Images: len(pieces) - 2, Manifests: audit.Manifests, Blobs: audit.Blobs, Bytes: audit.Bytes,
		AssumedBlobs: audit.Assumed, Bases: audit.Bases,
	}, nil
}

// CheckChart compares every byte of the release's chart with the digest that the
// bundle names. A chart that the place lacks is an fs.ErrNotExist.
func (r *Release) CheckChart(ctx context.Context) error {
	repo := r.store.Repository(r.Name)
	m, err := repo.Manifest(ctx, r.Chart.Digest)
	if err == nil {
		for _, blob := range m.Blobs() {
			err = errors.Join(err, oci.CheckBlob(ctx, repo, blob))
		}
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return problem.Refusedf("the chart of %s %s is missing or was replaced: %w", r.Name, r.Version, err)
	case err != nil:
		return fmt.Errorf("the chart of %s %s: %w", r.Name, r.Version, err)
	}
	return nil
}

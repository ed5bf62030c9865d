package transfer

import (
	"context"
	"errors"
	"fmt"

	"github.com/waybill-dev/waybill/registry/internal/oci"
)

func (p *Plan) list(ctx context.Context, repo oci.Repository) (oci.Listing, error) {
	return p.listings.do(repo.String(), func() (oci.Listing, error) { return oci.List(ctx, repo) })
}

// listSource lists the repository that seems to have a piece, without reading its manifest where tags tell.
func (p *Plan) listSource(ctx context.Context, piece Piece) (oci.Listing, error) {
	here, err := p.list(ctx, piece.Place.Repository(piece.Path))
	if err != nil || piece.Upstream == nil || here.Lists(piece.Tag) || here.Lists(oci.KeepTag(piece.Digest)) {
		return here, err
	}
	if _, err := here.Manifest(ctx, piece.Digest.String()); !oci.IsAbsent(err) {
		return here, err
	}
	upstream, err := p.list(ctx, piece.Upstream)
	return upstream, notBeside(err)
}

// readTree reads a step's manifests and attachments from the repository that has them.
func (p *Plan) readTree(ctx context.Context, s *Step) (err error) {
	if s.From, s.Manifest, err = locate(ctx, s.Piece); err != nil {
		return err
	}
	source, err := p.list(ctx, s.From)
	if err != nil {
		return err
	}
	// Asking for every tag that a list lacks takes long, so a run into a registry does it while the layers move.
	if s.Kind == Image && !p.options.DryRun && !p.to.HasLock() {
		s.listed = &source
	}
	s.tree, s.attachments, err = (&reader{Listing: source, listedOnly: s.listed != nil}).treeWithAttachments(ctx, s.Manifest)
	return err
}

// locate reads a piece's manifest from its place, or else from upstream.
func locate(ctx context.Context, piece Piece) (oci.Repository, *oci.Manifest, error) {
	here := piece.Place.Repository(piece.Path)
	if piece.Manifest != nil {
		return here, piece.Manifest, nil
	}
	m, err := here.Manifest(ctx, piece.Digest.String())
	if !oci.IsAbsent(err) || piece.Upstream == nil {
		return here, m, err
	}
	m, err = piece.Upstream.Manifest(ctx, piece.Digest.String())
	return piece.Upstream, m, notBeside(err)
}

// notBeside says why upstream was asked at all.
func notBeside(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("it is not beside the bundle, and upstream: %w", err)
}

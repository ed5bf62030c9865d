package transfer

import (
	"context"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/semaphore"

	"github.com/waybill-dev/waybill/registry/internal/oci"
)

func (r *run) writeAttachments(ctx context.Context, s *Step, attachments []attached) error {
	for _, a := range attachments {
		if err := r.await(ctx, s, a.tree); err != nil {
			return err
		}
		if a.present {
			continue
		}
		changed, err := r.confirmation.Do(ctx, oci.SignatureGrace, func(ctx context.Context) (bool, error) {
			turn, _ := r.attaching.LoadOrStore(s.Path+" "+a.About.Hex, semaphore.NewWeighted(1))
			if err := turn.(*semaphore.Weighted).Acquire(ctx, 1); err != nil {
				return false, err
			}
			defer turn.(*semaphore.Weighted).Release(1)
			return oci.Attach(ctx, s.To.Repository, a.Attachment)
		})
		if err != nil {
			return fmt.Errorf("%s: attaching %s: %w", s.Piece, a.Digest, err)
		}
		if changed {
			r.manifests.Add(1)
		}
	}
	return nil
}

// addChecked adds the attachments that a check has seen and the source no longer shows.
func (s *Step) addChecked(ctx context.Context) error {
	for _, a := range s.Checked {
		if s.hasAttachment(a) {
			continue
		}
		t, err := (&reader{Listing: oci.Listing{Repository: s.From}}).tree(ctx, a.Manifest, 0)
		if err != nil {
			return err
		}
		s.attachments = append(s.attachments, attached{Attachment: a, tree: t})
	}
	return nil
}

func (s *Step) hasAttachment(a oci.Attachment) bool {
	return slices.ContainsFunc(s.attachments, func(b attached) bool { return b.Same(a) })
}

// findUnlisted returns the attachments that the plan lacks because the source's list of tags does.
func (s *Step) findUnlisted(ctx context.Context) ([]attached, error) {
	if s.listed == nil {
		return nil, nil
	}
	found, err := s.listed.HasUnlisted(ctx, oci.AttachmentTags(append(s.tree.digests(), subjectsAmong(s.attachments)...)...))
	if err != nil || !found {
		return nil, unreadSignatures(s.From, err)
	}
	all, err := (&reader{Listing: *s.listed}).attachments(ctx, s.tree.digests())
	return slices.DeleteFunc(all, func(a attached) bool { return s.hasAttachment(a.Attachment) }), err
}

// readAttachments returns what the source has attached to the subjects: a piece that the destination has, and its platforms.
//
// Every tag was asked for before the release got its own. So once it has, only the usual tags of signatures
// are asked for again, and the source's list is taken for the rest unless one of them shows that it is incomplete.
func (p *Plan) readAttachments(ctx context.Context, s *Step, source oci.Listing, subjects []v1.Hash) ([]attached, error) {
	if s.Kind != Image || !source.Lists(s.Tag) || !p.isPublished(ctx, s.Release) {
		return (&reader{Listing: source}).attachments(ctx, subjects)
	}
	usual := []string{oci.FallbackTag(s.Digest), oci.FallbackTag(s.Digest) + ".att"}
	for _, subject := range subjects {
		usual = append(usual, oci.FallbackTag(subject)+".sig")
	}
	incomplete, err := source.HasUnlisted(ctx, usual)
	if err != nil {
		return nil, unreadSignatures(source, err)
	}
	return (&reader{Listing: source, listedOnly: !incomplete}).attachments(ctx, subjects)
}

func unreadSignatures(repo fmt.Stringer, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("reading the signatures in %s: %w", repo, err)
}

// writeUnlisted copies attachments whose blobs are not in the plan.
func (r *run) writeUnlisted(ctx context.Context, s *Step, attachments []attached) error {
	var blobs []v1.Descriptor
	for _, a := range attachments {
		blobs = append(blobs, a.tree.blobs()...)
	}
	err := first(ctx, distinct(blobs), func(ctx context.Context, d v1.Descriptor) error {
		if r.placements[placementKey{s.Path, d.Digest}] != nil {
			return nil
		}
		b := &blob{Descriptor: d, step: s, from: s.From, placements: []*placement{s.newPlacement()}}
		r.meter.add(b)
		return r.place(ctx, b, b.placements[0], b.from)
	})
	if err != nil {
		return err
	}
	s.attachments = append(s.attachments, attachments...)
	return r.writeAttachments(ctx, s, attachments)
}

package transfer

import (
	"context"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/waybill-dev/waybill/registry/internal/layout"
	"github.com/waybill-dev/waybill/registry/internal/oci"
)

// readDestination chooses a step's tag. It returns the piece's manifest if the destination has it under that tag.
func (p *Plan) readDestination(ctx context.Context, s *Step) (root *oci.Manifest, err error) {
	s.Tagged, root, err = p.chooseTag(ctx, s, p.options.Force)
	if err != nil || root == nil || root.Digest != s.Digest {
		return nil, err
	}
	s.Present = true
	return root, nil
}

// trustsDestination reports whether what the destination says it has needs no reading.
// On a disk, where reading is cheap, it always does.
func (p *Plan) trustsDestination() bool {
	_, local := p.to.(*layout.Layout)
	return !local && !p.options.Repair
}

// planPresent plans a piece whose tag a registry has already. Unless a part of it is gone, only attachments can be new.
func (p *Plan) planPresent(ctx context.Context, s *Step, source oci.Listing, root *oci.Manifest, list func() (oci.Listing, error)) error {
	subjects := []v1.Hash{root.Digest}
	for _, child := range root.Manifests {
		subjects = append(subjects, child.Digest)
	}
	var group errgroup.Group
	group.Go(func() (err error) {
		s.attachments, err = p.readAttachments(ctx, s, source, subjects)
		return err
	})
	whole, err := wholeTree(ctx, p.to.Repository(s.Path), root, list)
	sourceErr := group.Wait()
	switch {
	case err != nil:
		return err
	case whole == nil:
		s.Present, s.rewrite = false, true
		return p.readTree(ctx, s)
	case len(whole.all()) > len(subjects) && sourceErr == nil: // a nested index
		s.attachments, sourceErr = p.readAttachments(ctx, s, source, whole.digests())
	}
	s.found = whole.blobs()
	return sourceErr
}

// wholeTree returns a piece as a registry has it, or nil if the registry lacks any of its manifests, their tags or their blobs.
func wholeTree(ctx context.Context, to oci.Repository, root *oci.Manifest, list func() (oci.Listing, error)) (*tree, error) {
	t, err := (&reader{Listing: oci.Listing{Repository: to}}).tree(ctx, root, 0)
	if err == nil {
		err = checkBlobs(ctx, to, t.blobs())
	}
	if err == nil {
		err = first(ctx, t.all()[1:], func(ctx context.Context, m *oci.Manifest) error {
			tags, err := list()
			if err == nil && !tags.Lists(oci.KeepTag(m.Digest)) {
				_, err = to.Manifest(ctx, oci.KeepTag(m.Digest))
			}
			return err
		})
	}
	switch {
	case oci.IsLost(err) || oci.IsAbsent(err):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return t, nil
}

// checkBlobs asks a repository for each of some blobs, without reading them.
func checkBlobs(ctx context.Context, repo oci.Repository, blobs []v1.Descriptor) error {
	return first(ctx, distinct(blobs), func(ctx context.Context, d v1.Descriptor) error {
		has, err := repo.HasBlob(ctx, d)
		if err == nil && !has {
			return missingBlob(repo, d.Digest)
		}
		return err
	})
}

func distinct(blobs []v1.Descriptor) []v1.Descriptor {
	seen := map[v1.Hash]bool{}
	return slices.DeleteFunc(slices.Clone(blobs), func(d v1.Descriptor) bool {
		repeated := seen[d.Digest]
		seen[d.Digest] = true
		return repeated
	})
}

package transfer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/internal/oci"
)

// maxManifests bounds the number of manifests in one image, with its platforms and attachments.
const maxManifests = 10_000

// A tree is a manifest with the manifests that it lists.
type tree struct {
	*oci.Manifest
	children []*tree
}

// all returns the manifests of the tree, the root first.
func (t *tree) all() []*oci.Manifest {
	manifests := []*oci.Manifest{t.Manifest}
	for _, child := range t.children {
		manifests = append(manifests, child.all()...)
	}
	return manifests
}

func (t *tree) digests() []v1.Hash {
	var digests []v1.Hash
	for _, m := range t.all() {
		digests = append(digests, m.Digest)
	}
	return digests
}

func (t *tree) blobs() []v1.Descriptor {
	var blobs []v1.Descriptor
	for _, m := range t.all() {
		blobs = append(blobs, m.Blobs()...)
	}
	return blobs
}

// An attached is an attachment with the manifests that it lists.
type attached struct {
	oci.Attachment
	tree *tree
	// present is true if the destination already has this very manifest under its tag.
	present bool
}

func blobsOf(attachments []attached) (blobs []v1.Descriptor) {
	for _, a := range attachments {
		blobs = append(blobs, a.tree.blobs()...)
	}
	return blobs
}

// A reader reads the manifests of one artifact.
type reader struct {
	oci.Listing
	// listedOnly leaves out the attachments whose tags the list lacks.
	listedOnly bool
	manifests  atomic.Int64
}

// count adds to the number of manifests that were read, and refuses an image that has too many.
func (r *reader) count(manifests, depth int) error {
	if r.manifests.Add(int64(manifests)) > maxManifests || depth > oci.MaxDepth {
		return problem.BadInputf("%s: an image has more than %d manifests, or they nest more than %d deep",
			r.Repository, maxManifests, oci.MaxDepth)
	}
	return nil
}

func (r *reader) tree(ctx context.Context, m *oci.Manifest, depth int) (*tree, error) {
	if err := r.count(len(m.Manifests), depth); err != nil {
		return nil, err
	}
	t := &tree{m, make([]*tree, len(m.Manifests))}
	return t, collectErrors(m.Manifests, func(i int, d v1.Descriptor) error {
		child, err := r.Manifest(ctx, d.Digest.String())
		if err == nil {
			t.children[i], err = r.tree(ctx, child, depth+1)
		}
		return err
	})
}

// treeWithAttachments reads a tree and all that is attached to it. The root's
// attachments are asked for while its platforms are on their way.
func (r *reader) treeWithAttachments(ctx context.Context, root *oci.Manifest) (*tree, []attached, error) {
	var (
		ofRoot, ofPlatforms []attached
		group               errgroup.Group
	)
	group.Go(func() (err error) {
		ofRoot, err = r.attachments(ctx, []v1.Hash{root.Digest})
		return err
	})
	t, err := r.tree(ctx, root, 0)
	if err == nil {
		ofPlatforms, err = r.attachments(ctx, t.digests()[1:])
	}
	if err := cmp.Or(err, group.Wait()); err != nil {
		return nil, nil, err
	}
	return t, append(ofRoot, ofPlatforms...), nil
}

// attachments returns what is attached to the subjects, and to those attachments in turn. Each comes after its subject.
func (r *reader) attachments(ctx context.Context, subjects []v1.Hash) ([]attached, error) {
	var all []attached
	attachedTo := r.Attachments
	if r.listedOnly {
		attachedTo = r.ListedAttachments
	}
	for depth := 0; len(subjects) > 0; depth++ {
		found := make([][]attached, len(subjects))
		err := collectErrors(subjects, func(i int, subject v1.Hash) error {
			attachments, err := attachedTo(ctx, subject)
			if err != nil {
				return fmt.Errorf("reading the signatures of %s: %w", oci.Name(r.Repository, subject.String()), err)
			}
			for _, a := range attachments {
				if err := r.count(1, depth); err != nil {
					return err
				}
				t, err := r.tree(ctx, a.Manifest, depth)
				if err != nil {
					return err
				}
				found[i] = append(found[i], attached{Attachment: a, tree: t})
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		level := slices.Concat(found...)
		all, subjects = append(all, level...), subjectsAmong(level)
	}
	return all, nil
}

// subjectsAmong returns the attachments that may have signatures of their own, such as an SBOM.
func subjectsAmong(attachments []attached) (subjects []v1.Hash) {
	for _, a := range attachments {
		if a.Suffix == "" || a.Suffix == "sbom" {
			subjects = append(subjects, a.Digest)
		}
	}
	return subjects
}

package transfer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/internal/oci"
)

// A blob is copied once, into the first repository that needs it. The other repositories mount it from there.
type blob struct {
	v1.Descriptor
	step       *Step
	from       oci.Repository
	placements []*placement
}

type placementKey struct {
	path   string
	digest v1.Hash
}

// A placement is a blob in one repository of the destination.
type placement struct {
	artifact Artifact
	to       oci.Listing
	// done is closed once the repository has the blob.
	done chan struct{}
}

func (s *Step) newPlacement() *placement { return &placement{s.Artifact, s.To, make(chan struct{})} }

// readOlderBlobs returns the blobs of the images in Options.Since.
func (p *Plan) readOlderBlobs(ctx context.Context) (oci.Delta, error) {
	trees := make([]*tree, len(p.options.Since))
	err := collectErrors(p.options.Since, func(i int, a Artifact) error {
		from, m, err := locate(ctx, a)
		if err == nil {
			trees[i], err = (&reader{Listing: oci.Listing{Repository: from}}).tree(ctx, m, 0)
		}
		if err != nil {
			return problem.WithHints(fmt.Errorf("%s of the older release %s: %w", a, a.Release, err),
				problem.Hint{To: "name another copy of the older release", Use: "Since"})
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	older := oci.Delta{}
	for i, a := range slices.Backward(p.options.Since) {
		for _, d := range trees[i].blobs() {
			older[d.Digest] = oci.OmittedBlob{Digest: d.Digest, Size: d.Size, Repository: a.Path, Base: a.Release}
		}
	}
	return older, nil
}

// collectBlobs lists the blobs to copy. It leaves out those of images that an older release has, but never those of attachments.
func (p *Plan) collectBlobs(older oci.Delta) {
	p.blobs, p.placements, p.Delta = nil, map[placementKey]*placement{}, oci.Delta{}
	byDigest := map[v1.Hash]*blob{}
	add := func(s *Step, d v1.Descriptor) {
		b := byDigest[d.Digest]
		if b == nil {
			b = &blob{Descriptor: d, step: s, from: s.From}
			byDigest[d.Digest], p.blobs = b, append(p.blobs, b)
		}
		if key := (placementKey{s.Path, d.Digest}); p.placements[key] == nil {
			p.placements[key] = s.newPlacement()
			b.placements = append(b.placements, p.placements[key])
		}
	}
	for _, s := range p.Steps {
		for _, d := range blobsOf(s.attachments) {
			add(s, d)
		}
		if s.tree == nil {
			continue
		}
		for _, d := range s.tree.blobs() {
			if omitted, ok := older[d.Digest]; ok && s.Kind == Image {
				p.Delta[d.Digest] = omitted
			} else {
				add(s, d)
			}
		}
	}
	maps.DeleteFunc(p.Delta, func(digest v1.Hash, _ oci.OmittedBlob) bool { return byDigest[digest] != nil })
}

// findSources makes sure that every blob that a local source lacks is in another local source, or already in the destination.
func (p *Plan) findSources(ctx context.Context) error {
	var local []oci.Store
	for _, s := range p.Steps {
		if s.Source.Traits().Local && !slices.Contains(local, s.Source) {
			local = append(local, s.Source)
		}
	}
	var (
		mu sync.Mutex
		// lacking holds the blobs that were found nowhere, by the older release that should have brought them.
		lacking = map[string][]*blob{}
	)
	err := collectErrors(p.blobs, func(_ int, b *blob) error {
		source := b.step.Source
		if !source.Traits().Local || b.from == b.step.Upstream {
			return nil
		}
		candidates := []oci.Repository{b.from}
		for _, store := range local {
			candidates = append(candidates, store.Repository(b.step.Path))
		}
		omitted, isOmitted := source.Delta()[b.Digest]
		if isOmitted {
			candidates = append(candidates, p.to.Repository(omitted.Repository))
		}
		for _, candidate := range append(candidates, b.placements[0].to.Repository) {
			if has, err := candidate.HasBlob(ctx, b.Descriptor); has || err != nil {
				b.from = candidate
				return err
			}
		}
		if !isOmitted {
			return problem.Refusedf("%s: %s: blob %s is missing or has the wrong size", b.step.Artifact, source, b.Digest)
		}
		mu.Lock()
		defer mu.Unlock()
		lacking[omitted.Base] = append(lacking[omitted.Base], b)
		return nil
	})
	for _, base := range slices.Sorted(maps.Keys(lacking)) {
		b := slices.MinFunc(lacking[base], func(a, b *blob) int { return strings.Compare(a.Digest.Hex, b.Digest.Hex) })
		err = errors.Join(err, problem.Refusedf(
			"%s builds on the release %s, and the destination lacks %d of the blobs that it leaves out, such as %s of %s; "+
				"mirror that release first, or name its archive as a source too", b.step.Source, base, len(lacking[base]), b.Digest,
			b.step.Name))
	}
	return err
}

// Measure asks the destination about each blob, and returns the number and the size of those that it lacks.
func (p *Plan) Measure(ctx context.Context) (Result, error) {
	var (
		mu      sync.Mutex
		lacking Result
	)
	err := untilError(ctx, p.blobs, func(ctx context.Context, b *blob) error {
		if has, err := b.placements[0].to.HasBlob(ctx, b.Descriptor); has || (err != nil && !oci.IsAbsent(err)) {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		lacking.Blobs++
		lacking.Bytes += b.Size
		return nil
	})
	return lacking, err
}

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
	"github.com/waybill-dev/waybill/registry/internal/layout"
	"github.com/waybill-dev/waybill/registry/internal/oci"
)

// A blob moves once, into the first repository that needs it. The others mount it from there.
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
	piece Piece
	to    oci.Repository
	fresh bool
	done  chan struct{}
}

func (s *Step) newPlacement() *placement {
	return &placement{s.Piece, s.To.Repository, s.To.IsEmpty(), make(chan struct{})}
}

func (p *placement) wait(ctx context.Context) error {
	select {
	case <-p.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// readOlder returns the blobs of the images in Options.Since.
func (p *Plan) readOlder(ctx context.Context) (map[v1.Hash]layout.Assumption, error) {
	trees := make([]*tree, len(p.options.Since))
	err := each(p.options.Since, func(i int, piece Piece) error {
		from, m, err := locate(ctx, piece)
		if err == nil {
			trees[i], err = (&reader{Listing: oci.Listing{Repository: from}}).tree(ctx, m, 0)
		}
		if err != nil {
			return fmt.Errorf("--since: %s: %w", piece, err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	older := map[v1.Hash]layout.Assumption{}
	for i, piece := range slices.Backward(p.options.Since) {
		for _, d := range trees[i].blobs() {
			older[d.Digest] = layout.Assumption{Digest: d.Digest, Size: d.Size, Repository: piece.Path, Base: piece.Release}
		}
	}
	return older, nil
}

// collectBlobs lists what must move. Only an image's own blobs are left to an older release.
func (p *Plan) collectBlobs(older map[v1.Hash]layout.Assumption) {
	byDigest, assumed := map[v1.Hash]*blob{}, map[v1.Hash]layout.Assumption{}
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
		for _, a := range s.attachments {
			for _, d := range a.tree.blobs() {
				add(s, d)
			}
		}
		if s.tree == nil {
			continue
		}
		for _, d := range s.tree.blobs() {
			if assumption, ok := older[d.Digest]; ok && s.Kind == Image {
				assumed[d.Digest] = assumption
			} else {
				add(s, d)
			}
		}
	}
	maps.DeleteFunc(assumed, func(digest v1.Hash, _ layout.Assumption) bool { return byDigest[digest] != nil })
	p.assumes = slices.Collect(maps.Values(assumed))
}

// findSources makes sure that every blob that a folder or an archive lacks is
// in another of the sources, or in the destination already.
func (p *Plan) findSources(ctx context.Context) error {
	var disks []*layout.Layout
	for _, s := range p.Steps {
		if l, ok := s.Place.(*layout.Layout); ok && !slices.Contains(disks, l) {
			disks = append(disks, l)
		}
	}
	var (
		mu      sync.Mutex
		lacking = map[string][]*blob{}
	)
	err := each(p.blobs, func(_ int, b *blob) error {
		place, ok := b.step.Place.(*layout.Layout)
		if !ok || b.from == b.step.Upstream {
			return nil
		}
		candidates := []oci.Repository{b.from}
		for _, l := range disks {
			candidates = append(candidates, l.Repository(b.step.Path))
		}
		assumption, assumed := place.Delta.Find(b.Digest)
		if assumed {
			candidates = append(candidates, p.to.Repository(assumption.Repository))
		}
		for _, candidate := range append(candidates, b.placements[0].to) {
			if has, err := candidate.HasBlob(ctx, b.Descriptor); has || err != nil {
				b.from = candidate
				return err
			}
		}
		if !assumed {
			return problem.Refusedf("%s: %s: blob %s is missing or has the wrong size", b.step.Piece, place, b.Digest)
		}
		mu.Lock()
		defer mu.Unlock()
		lacking[assumption.Base] = append(lacking[assumption.Base], b)
		return nil
	})
	for _, base := range slices.Sorted(maps.Keys(lacking)) {
		b := slices.MinFunc(lacking[base], func(a, b *blob) int { return strings.Compare(a.Digest.Hex, b.Digest.Hex) })
		err = errors.Join(err, problem.Refusedf(
			"%s builds on the release %s, and the destination lacks %d of the blobs that it leaves out, such as %s of %s; "+
				"mirror that release first, or name its archive as a source too", b.step.Place, base, len(lacking[base]), b.Digest, b.step.Name))
	}
	return err
}

// Assumed returns how many blobs are left to older releases, and their size.
func (p *Plan) Assumed() (blobs int, size int64) {
	for _, a := range p.assumes {
		size += a.Size
	}
	return len(p.assumes), size
}

// Measure asks the destination about each blob, and returns the number and size of those that it lacks.
func (p *Plan) Measure(ctx context.Context) (blobs int, size int64, err error) {
	var mu sync.Mutex
	err = first(ctx, p.blobs, func(ctx context.Context, b *blob) error {
		if has, err := b.placements[0].to.HasBlob(ctx, b.Descriptor); has || (err != nil && !oci.IsAbsent(err)) {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		blobs, size = blobs+1, size+b.Size
		return nil
	})
	return blobs, size, err
}

package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/internal/layout"
	"github.com/waybill-dev/waybill/registry/internal/oci"
)

// A Result says what a run did.
type Result struct {
	// Blobs and Bytes count what was read from a source. Manifests counts those that were new.
	Blobs, Manifests int
	Bytes            int64
}

type run struct {
	*Plan
	meter     *meter
	written   once[string, struct{}]
	manifests atomic.Int64
	// attaching holds a semaphore for each subject, since attaching reads, merges and writes.
	attaching    sync.Map
	confirmation *oci.Confirmation
}

// Run carries the plan out. Blobs come before the manifests that name them, an
// index after its platforms, a signature after its subject, and a release's tag last of all.
func (p *Plan) Run(ctx context.Context, progress func(Progress)) (Result, error) {
	r := &run{Plan: p, confirmation: oci.NewConfirmation(p.to)}
	err := p.to.Write(ctx, func(stale bool) error {
		// Another run has written since the plan was made. With the lock held, a new plan stays true.
		if stale {
			if err := p.fill(ctx); err != nil {
				return err
			}
		}
		r.meter = newMeter(p.blobs, progress)
		return r.write(ctx)
	})
	if l, local := p.to.(*layout.Layout); r.meter == nil || (local && l.Unchanged) {
		return Result{}, err
	}
	blobs, bytes := r.meter.moved()
	return Result{Blobs: blobs, Bytes: bytes, Manifests: int(r.manifests.Load())}, err
}

func (r *run) write(ctx context.Context) error {
	if l, local := r.to.(*layout.Layout); local && len(r.assumes) > 0 {
		l.Delta = layout.NewDelta(r.assumes)
	}
	group, ctx := errgroup.WithContext(ctx)
	r.moveBlobs(ctx, group)
	group.Go(func() error { return r.writeSteps(ctx) })
	return group.Wait()
}

// schedule starts with the blobs that others wait for or that take longest. The
// rest go image by image, so that manifests are written along the way and not all at the end.
// The last rounds go from large to small, so that no job is left with a large blob while the others idle.
func (r *run) schedule() []*blob {
	const lastRounds = 2
	fairShare := r.meter.Total / int64(2*r.options.Jobs)
	urgency := func(b *blob) int64 {
		if len(b.placements) > 1 || b.Size > fairShare {
			return b.Size
		}
		return -1
	}
	order := slices.SortedStableFunc(slices.Values(r.blobs), func(a, b *blob) int { return cmp.Compare(urgency(b), urgency(a)) })
	last := order[max(len(order)-lastRounds*r.options.Jobs, 0):]
	slices.SortStableFunc(last, func(a, b *blob) int {
		return cmp.Or(cmp.Compare(urgency(b), urgency(a)), cmp.Compare(b.Size, a.Size))
	})
	return order
}

func (r *run) moveBlobs(ctx context.Context, group *errgroup.Group) {
	queue := make(chan *blob, len(r.blobs))
	for _, b := range r.schedule() {
		queue <- b
	}
	close(queue)
	for range min(r.options.Jobs, len(r.blobs)) {
		group.Go(func() error {
			for b := range queue {
				if err := r.place(ctx, b, b.placements[0], b.from); err != nil {
					return err
				}
				for _, other := range b.placements[1:] {
					group.Go(func() error { return r.place(ctx, b, other, b.placements[0].to) })
				}
			}
			return nil
		})
	}
}

func (r *run) place(ctx context.Context, b *blob, at *placement, near oci.Repository) error {
	t := oci.Transfer{Descriptor: b.Descriptor, From: r.meter.source(b), Near: near, Fresh: at.fresh}
	if at == b.placements[0] {
		t.Done = func() { r.meter.reach(b, b.Size, 0) }
	} else if _, local := r.to.(*layout.Layout); local {
		close(at.done) // the repositories of a layout share its blobs
		return nil
	}
	if r.options.Repair && at == b.placements[0] {
		t.Replace = errors.Is(oci.CheckBlob(ctx, at.to, b.Descriptor), oci.ErrDamaged)
	}
	if err := at.to.PutBlob(ctx, t); err != nil {
		return fmt.Errorf("%s: %w", at.piece, err)
	}
	if t.Replace {
		if err := oci.CheckBlob(ctx, at.to, b.Descriptor); err != nil {
			return problem.Refusedf("%w; the registry keeps it in spite of a good copy, so delete it from the registry's storage and run again", err)
		}
	}
	close(at.done)
	return nil
}

func (r *run) stepsOf(kinds ...Kind) []*Step {
	return slices.DeleteFunc(slices.Clone(r.Steps), func(s *Step) bool { return !slices.Contains(kinds, s.Kind) })
}

func (r *run) writeSteps(ctx context.Context) error {
	// A tag that pods pull by is a part of the release, so it must have stayed before the release can be seen.
	pulledTags := oci.NewConfirmation(r.to)
	if err := first(ctx, r.stepsOf(Image), func(ctx context.Context, s *Step) error {
		if s.ByTag {
			return r.writeImage(ctx, s, pulledTags)
		}
		return r.writeImage(ctx, s, r.confirmation)
	}); err != nil {
		return err
	}
	if err := pulledTags.Wait(ctx); err != nil {
		return err
	}
	if err := first(ctx, r.stepsOf(Chart, Bundle), r.prepareRoot); err != nil {
		return err
	}
	if err := r.checkStillThere(ctx); err != nil {
		return err
	}
	for _, kind := range []Kind{Chart, Bundle} {
		err := first(ctx, r.stepsOf(kind), func(ctx context.Context, s *Step) error { return r.writeTag(ctx, s, r.confirmation) })
		if err != nil {
			return err
		}
	}
	return r.confirmation.Wait(ctx)
}

func (r *run) writeImage(ctx context.Context, s *Step, confirmation *oci.Confirmation) error {
	var unlisted []attached
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		if unlisted, err = s.findUnlisted(groupCtx); err != nil {
			return fmt.Errorf("%s: %w", s.Piece, err)
		}
		return nil
	})
	group.Go(func() error {
		if err := r.writeTag(groupCtx, s, confirmation); err != nil {
			return err
		}
		return r.writeAttachments(groupCtx, s, s.attachments)
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return r.writeUnlisted(ctx, s, unlisted)
}

// checkStillThere asks again, just before a release's tag is written, for the blobs that the plan found in place.
func (r *run) checkStillThere(ctx context.Context) error {
	if !slices.ContainsFunc(r.stepsOf(Chart, Bundle), func(s *Step) bool { return !s.Present }) {
		return nil
	}
	return first(ctx, r.Steps, func(ctx context.Context, s *Step) error {
		err := checkBlobs(ctx, s.To, s.found)
		if oci.IsLost(err) {
			return fmt.Errorf("%s: %w, though it was there when this run began; run the same command again", s.Piece, err)
		}
		return err
	})
}

// prepareRoot does all for a chart or a bundle but give it its tag.
func (r *run) prepareRoot(ctx context.Context, s *Step) error {
	if s.tree == nil {
		return r.writeAttachments(ctx, s, s.attachments)
	}
	if err := r.await(ctx, s, s.tree); err != nil || len(s.attachments) == 0 {
		return err
	}
	// Harbor refuses a signature whose subject it lacks.
	if err := r.writeTree(ctx, s, s.tree, s.Digest.String(), s.Present); err != nil {
		return err
	}
	return r.writeAttachments(ctx, s, s.attachments)
}

// await writes a manifest's children, and waits for its blobs.
func (r *run) await(ctx context.Context, s *Step, t *tree) error {
	for _, d := range t.Blobs() {
		if at := r.placements[placementKey{s.Path, d.Digest}]; at != nil {
			if err := at.wait(ctx); err != nil {
				return err
			}
		}
	}
	return first(ctx, t.children, func(ctx context.Context, child *tree) error {
		tag := oci.KeepTag(child.Digest)
		return r.writeTree(ctx, s, child, tag, s.To.Lists(tag))
	})
}

func (r *run) writeTree(ctx context.Context, s *Step, t *tree, reference string, present bool) error {
	_, err := r.written.do(s.Path+" "+reference, func() (struct{}, error) {
		if err := r.await(ctx, s, t); err != nil {
			return struct{}{}, err
		}
		if !present {
			r.manifests.Add(1)
		} else if !s.rewrite {
			return struct{}{}, nil
		}
		return struct{}{}, s.To.PutManifest(ctx, reference, t.Manifest)
	})
	return err
}

package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/internal/layout"
	"github.com/waybill-dev/waybill/registry/internal/oci"
)

// Options configures a Plan.
type Options struct {
	// Since holds the pieces whose blobs are left out.
	Since []Piece
	// Force moves a tag that a release needs. Repair reads every blob of a registry rather than only ask for it.
	Force, Repair bool
	// DryRun says that the plan will not be run.
	DryRun bool
	// Jobs is how many blobs move at once.
	Jobs int
}

// A Plan is all that a mirror will write. Making it writes nothing.
type Plan struct {
	Steps []*Step

	pieces  []Piece
	options Options
	to      oci.Store
	claims  map[string]Piece
	blobs   []*blob
	// placements is keyed by repository and digest.
	placements map[placementKey]*placement
	assumes    []layout.Assumption
	published  once[string, bool]
	listings   once[string, oci.Listing]
}

// A Step is the work on one piece.
type Step struct {
	Piece
	From oci.Repository
	To   oci.Listing
	// Tagged is the tag that the piece gets.
	Tagged string
	// Present says that the destination has the piece under that tag.
	Present bool

	// tree is nil where the destination has all of it. Then found holds its blobs.
	tree        *tree
	found       []v1.Descriptor
	attachments []attached
	// rewrite has manifests written even where the destination has their tags.
	rewrite bool
	// listed is set if attachments holds only what this list of the source's tags shows.
	listed *oci.Listing
}

// Attachments returns the number of signatures, attestations and referrers.
func (s *Step) Attachments() int { return len(s.attachments) }

// NewPlan reads the manifests on both sides, and finds a source for every blob.
func NewPlan(ctx context.Context, pieces []Piece, to oci.Store, options Options) (*Plan, error) {
	claims, err := claimTags(pieces)
	if err != nil {
		return nil, err
	}
	p := &Plan{pieces: pieces, options: options, to: to, claims: claims}
	return p, p.fill(ctx)
}

// fill makes the plan for the destination as it is now.
func (p *Plan) fill(ctx context.Context) error {
	p.Steps, p.blobs, p.placements = make([]*Step, len(p.pieces)), nil, map[placementKey]*placement{}
	if err := p.planSteps(ctx); err != nil {
		return err
	}
	older, err := p.readOlder(ctx)
	if err != nil {
		return err
	}
	p.collectBlobs(older)
	return p.findSources(ctx)
}

// planSteps reports all faults of single pieces together, and stops at the first that is a host's.
func (p *Plan) planSteps(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	err := each(p.pieces, func(i int, piece Piece) error {
		// What one release needs of a tag holds for all that share it.
		claim := p.claims[piece.Path+":"+piece.Tag]
		piece.ByTag = piece.ByTag || (claim.ByTag && claim.Digest == piece.Digest)
		p.Steps[i] = &Step{Piece: piece, rewrite: !p.trustsDestination()}
		err := p.planStep(ctx, p.Steps[i])
		if err == nil {
			return nil
		}
		if err = fmt.Errorf("%s: %w", piece, err); !oci.IsLost(err) && !errors.Is(err, problem.ErrBadInput) {
			stop(err)
		}
		return err
	})
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (p *Plan) planStep(ctx context.Context, s *Step) error {
	// The source's tags are needed whatever the destination has, so both sides are asked at once.
	var (
		source oci.Listing
		group  errgroup.Group
	)
	group.Go(func() (err error) {
		source, err = p.listSource(ctx, s.Piece)
		return err
	})
	root, err := p.readDestination(ctx, s)
	if err := cmp.Or(err, group.Wait()); err != nil {
		return err
	}
	s.From = source.Repository
	// The destination's list is needed only later, so it is read meanwhile.
	list := sync.OnceValues(func() (oci.Listing, error) { return oci.List(ctx, p.to.Repository(s.Path)) })
	group.Go(func() (err error) {
		s.To, err = list()
		return err
	})
	if root != nil && p.trustsDestination() {
		err = p.planPresent(ctx, s, source, root, list)
	} else {
		err = p.readTree(ctx, s)
	}
	err = cmp.Or(err, group.Wait())
	if err == nil {
		err = s.addChecked(ctx)
	}
	if err != nil || !p.trustsDestination() {
		return err
	}
	return each(s.attachments, func(i int, a attached) error {
		// A referrer is left to the run, which also looks whether it is listed.
		if a.Suffix != "" {
			there, _ := s.To.Lookup(ctx, a.Tag()) // writing it reports what is wrong
			s.attachments[i].present = there != nil && there.Digest == a.Digest
		}
		return nil
	})
}

package transfer

import (
	"context"
	"slices"

	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/internal/oci"
)

// chooseTag returns the tag that a piece gets, and what that tag names now.
func (p *Plan) chooseTag(ctx context.Context, s *Step, force bool) (tag string, there *oci.Manifest, err error) {
	to := oci.Listing{Repository: p.to.Repository(s.Path)}
	for _, tag = range s.tags() {
		there, err = to.Lookup(ctx, tag)
		switch {
		case err != nil && !oci.IsLost(err):
			return "", nil, err
		case there == nil && (tag != s.Tag || p.claims[s.Path+":"+s.Tag].Digest == s.Digest):
			return tag, nil, nil
		case there == nil:
		case there.Digest == s.Digest || (s.needsOwnTag() && force):
			return tag, there, nil
		case s.needsOwnTag():
			return "", nil, takenError(s, oci.Name(to, tag), there)
		}
	}
	return tag, there, nil
}

func takenError(s *Step, name string, there *oci.Manifest) error {
	if s.Kind == Image {
		return problem.BadInputf("%s is taken by %s, and %s pulls it by that tag as %s; mirror to another prefix, "+
			"or pass --force to move the tag, which changes the image for all who pull by it", name, there.Digest, s.Release, s.Digest)
	}
	return problem.BadInputf("%s is taken by %s, and this is %s; give the release a new version, or pass --force to move the tag",
		name, there.Digest, s.Digest)
}

// writeTag writes a piece's own manifest. The plan may be old by now, so it reads the tag again first.
func (r *run) writeTag(ctx context.Context, s *Step, confirmation *oci.Confirmation) error {
	if s.tree == nil {
		return nil
	}
	_, err := r.written.do(s.Path+" "+s.Tagged, func() (struct{}, error) {
		if err := r.await(ctx, s, s.tree); err != nil || (s.Present && !s.rewrite) {
			return struct{}{}, err
		}
		_, err := confirmation.Do(ctx, oci.TagGrace, (&tagWriter{run: r, step: s}).update)
		if !s.Present {
			r.manifests.Add(1)
		}
		return struct{}{}, err
	})
	return err
}

// A tagWriter writes one piece's tag, and checks later that it has stayed.
type tagWriter struct {
	*run
	step *Step
	// wrote is set after the first write, which alone may be forced.
	wrote bool
}

// update is an oci.Update.
func (w *tagWriter) update(ctx context.Context) (changed bool, err error) {
	s, repo := w.step, w.step.To.Repository
	force := w.options.Force && !w.wrote
	tag, there, err := w.chooseTag(ctx, s, force)
	// Where two runs race for a version, one may write the chart's tag last and the other the bundle's. The bundle's decides.
	if err != nil && w.wrote && s.Kind == Chart && w.hasVersion(ctx, s.Release) {
		tag, there, err = w.chooseTag(ctx, s, true)
	}
	if err != nil {
		return false, err
	}
	s.Tagged = tag
	ours := there.Is(s.tree.Manifest)
	if ours && (w.wrote || !s.rewrite) {
		return false, nil
	}
	if there != nil && !ours && s.Kind == Image {
		// Other releases may name the displaced image by digest, so garbage collection must spare it.
		if err := repo.PutManifest(ctx, oci.SuffixedTag(tag, there.Digest), there); err != nil {
			return false, err
		}
	}
	if err := repo.MoveTag(ctx, tag, there, s.tree.Manifest); err != nil {
		return false, err
	}
	w.wrote = true
	return true, nil
}

// hasVersion reports whether the tag of a release's bundle names it now.
func (p *Plan) hasVersion(ctx context.Context, release string) bool {
	bundle := p.pieces[slices.IndexFunc(p.pieces, func(piece Piece) bool { return piece.Kind == Bundle && piece.Release == release })]
	there, err := p.to.Repository(bundle.Path).Manifest(ctx, bundle.Tag)
	return err == nil && there.Digest == bundle.Digest
}

// isPublished is hasVersion, asked once for each plan.
func (p *Plan) isPublished(ctx context.Context, release string) bool {
	published, _ := p.published.do(release, func() (bool, error) { return p.hasVersion(ctx, release), nil })
	return published
}

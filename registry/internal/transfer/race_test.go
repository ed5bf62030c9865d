package transfer

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/registry/internal/oci"
)

// A memory is a stand-in registry. Like a real one, it has no lock, and the last write of a tag wins.
type memory struct {
	manifests, blobs sync.Map
}

// A session is one run's view of a memory, some way off.
type session struct {
	*memory
	mu   sync.Mutex
	dice *rand.Rand
	// requests is how many more the run makes before it is killed. A session with no dice has no delay and no end.
	requests int
}

var errKilled = errors.New("killed")

// request takes up to 20 ms to reach the registry, and as long to come back.
func (s *session) request(do func() error) error {
	if s.dice == nil {
		return do()
	}
	s.mu.Lock()
	s.requests--
	killed, there, back := s.requests < 0, s.dice.IntN(20), s.dice.IntN(20)
	s.mu.Unlock()
	if killed {
		return errKilled
	}
	time.Sleep(time.Duration(there) * time.Millisecond)
	defer time.Sleep(time.Duration(back) * time.Millisecond)
	return do()
}

func (s *session) Repository(path string) oci.Repository           { return repository{s, path} }
func (*session) Write(_ context.Context, w func(bool) error) error { return w(false) }
func (*session) HasLock() bool                                     { return false }
func (*session) Close() error                                      { return nil }

type repository struct {
	*session
	name string
}

func (r repository) String() string { return fmt.Sprintf("%p/%s", r.memory, r.name) }

func (r repository) Manifest(_ context.Context, reference string) (m *oci.Manifest, err error) {
	err = r.request(func() error {
		found, ok := r.manifests.Load(r.name + " " + reference)
		if !ok {
			return oci.Missingf("%s does not exist", reference)
		}
		m = found.(*oci.Manifest)
		return nil
	})
	return m, err
}

func (repository) Tags(context.Context) ([]string, error) { return nil, errors.ErrUnsupported }

func (repository) Referrers(context.Context, v1.Hash) ([]v1.Descriptor, error) {
	return nil, errors.ErrUnsupported
}

func (r repository) Blob(_ context.Context, d v1.Descriptor, _ int64) (io.ReadCloser, error) {
	content, ok := r.blobs.Load(r.name + " " + d.Digest.Hex)
	if !ok {
		return nil, missingBlob(r, d.Digest)
	}
	return io.NopCloser(bytes.NewReader(content.([]byte))), nil
}

func (r repository) HasBlob(_ context.Context, d v1.Descriptor) (has bool, err error) {
	err = r.request(func() error {
		_, has = r.blobs.Load(r.name + " " + d.Digest.Hex)
		return nil
	})
	return has, err
}

func (r repository) PutBlob(ctx context.Context, t oci.Transfer) error {
	return r.request(func() error {
		content, err := oci.ReadAll(ctx, t.From, t.Descriptor, 1<<20)
		if err == nil {
			r.blobs.Store(r.name+" "+t.Digest.Hex, content)
		}
		return err
	})
}

func (r repository) PutManifest(_ context.Context, reference string, m *oci.Manifest) error {
	return r.request(func() error {
		r.manifests.Store(r.name+" "+m.Digest.String(), m)
		r.manifests.Store(r.name+" "+reference, m)
		return nil
	})
}

func (r repository) MoveTag(ctx context.Context, tag string, _, to *oci.Manifest) error {
	return r.PutManifest(ctx, tag, to)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// manifestOf returns a manifest whose one layer is text.
func manifestOf(text string, subject *v1.Descriptor) *oci.Manifest {
	layer := oci.Bytes(text).Transfer().Descriptor
	m := v1.Manifest{SchemaVersion: 2, Config: layer, Layers: []v1.Descriptor{layer}, Subject: subject}
	return must(oci.ParseManifest(must(json.Marshal(m)), ""))
}

// A writer mirrors a release that its key has signed, or only signs.
type writer struct {
	key    string
	pieces []Piece
	err    error
}

// newWriter makes one of two releases of the version 1, with one of two images under the tag 1.
func newWriter(ctx context.Context, key string, variant int, byTag bool) *writer {
	w, source := &writer{key: key}, &session{memory: &memory{}}
	for kind, path := range []string{"image", "chart", "bundle"} {
		text, repo := fmt.Sprint(path, variant), source.Repository(path)
		m := manifestOf(text, nil)
		must(0, errors.Join(repo.PutBlob(ctx, oci.Bytes(text).Transfer()), repo.PutManifest(ctx, "1", m)))
		must(0, w.sign(ctx, oci.NewSubject(m, repo, nil)))
		w.pieces = append(w.pieces, Piece{
			Kind: Kind(kind), Name: path, Release: fmt.Sprint(variant), Path: path, Tag: "1", Digest: m.Digest, Place: source,
			ByTag: byTag && Kind(kind) == Image,
		})
	}
	return w
}

// sign attaches a stand-in signature in both formats.
func (w *writer) sign(ctx context.Context, subject *oci.Subject) error {
	if err := subject.Attach(ctx, "sig", manifestOf(w.key, nil).Raw, []byte(w.key)); err != nil {
		return err
	}
	return subject.Attach(ctx, "", manifestOf(w.key, new(subject.Descriptor())).Raw, []byte(w.key))
}

func (w *writer) mirror(ctx context.Context, to oci.Store) error {
	plan, err := NewPlan(ctx, w.pieces, to, Options{Jobs: 4})
	if err == nil {
		_, err = plan.Run(ctx, nil)
	}
	return err
}

func (w *writer) wantSigned(t *testing.T, site *session, piece Piece) {
	t.Helper()
	found := 0
	for _, a := range must(oci.Listing{Repository: site.Repository(piece.Path)}.Attachments(t.Context(), piece.Digest)) {
		if len(oci.LayersBeyond(manifestOf(w.key, nil), a.Manifest)) == 0 {
			found++
		}
	}
	if found != 2 {
		t.Errorf("%s has %d of the 2 signatures by %s", piece, found, w.key)
	}
}

func (w *writer) wantResult(t *testing.T, site *session) {
	t.Helper()
	var pieces []Piece
	for _, piece := range w.pieces {
		w.wantSigned(t, site, piece)
		piece.Place = site
		pieces = append(pieces, piece)
		if there := must(oci.ReadTag(t.Context(), site.Repository(piece.Path), "1")); piece.needsOwnTag() && there.Digest != piece.Digest {
			t.Errorf("%s succeeded, and %s is another's", w.key, piece)
		}
	}
	if audit := must(Verify(t.Context(), pieces, 4, nil)); len(audit.Damage) > 0 {
		t.Errorf("%s succeeded, and left %q", w.key, audit.Damage)
	}
}

// race starts work for each writer at about the same time, and kills one run in four.
func race(dice *rand.Rand, site *memory, writers []*writer, work func(*writer, *session) error) {
	var running sync.WaitGroup
	for _, w := range writers {
		s, late := &session{memory: site, dice: rand.New(rand.NewPCG(dice.Uint64(), 0)), requests: 1 << 20}, dice.IntN(60)
		if dice.IntN(4) == 0 {
			s.requests = dice.IntN(70)
		}
		running.Go(func() {
			time.Sleep(time.Duration(late) * time.Millisecond)
			w.err = work(w, s)
		})
	}
	running.Wait()
}

func forEachSeed(t *testing.T, seeds uint64, test func(*testing.T, *rand.Rand)) {
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, rand.New(rand.NewPCG(seed, 22))) }) })
	}
}

func TestTwoMirrorsIntoARegistry(t *testing.T) {
	forEachSeed(t, 300, func(t *testing.T, dice *rand.Rand) {
		site, variant, byTag := &session{memory: &memory{}}, dice.IntN(2), dice.IntN(3) == 0
		writers := []*writer{newWriter(t.Context(), "a", 0, byTag), newWriter(t.Context(), "b", variant, byTag)}
		race(dice, site.memory, writers, func(w *writer, s *session) error { return w.mirror(t.Context(), s) })
		for _, w := range writers {
			switch {
			case w.err == nil:
				w.wantResult(t, site)
			case variant == 0 && errors.Is(w.err, errKilled):
				must(0, w.mirror(t.Context(), site))
				w.wantResult(t, site)
			case !errors.Is(w.err, errKilled) && (variant == 0 || !strings.Contains(w.err.Error(), "is taken")):
				t.Errorf("%s: %v", w.key, w.err)
			}
		}
	})
}

func TestSignersOfOneDigestInARegistry(t *testing.T) {
	forEachSeed(t, 100, func(t *testing.T, dice *rand.Rand) {
		site, m := &session{memory: &memory{}}, manifestOf("bundle", nil)
		writers := []*writer{{key: "a"}, {key: "b"}, {key: "c"}}
		race(dice, site.memory, writers, func(w *writer, s *session) error {
			return w.sign(t.Context(), oci.NewSubject(m, s.Repository("bundle"), s))
		})
		for _, w := range writers {
			if w.err == nil {
				w.wantSigned(t, site, Piece{Kind: Bundle, Path: "bundle", Digest: m.Digest})
			} else if !errors.Is(w.err, errKilled) {
				t.Errorf("%s: %v", w.key, w.err)
			}
		}
	})
}

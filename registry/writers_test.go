package registry_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/test/errkind"
	"github.com/waybill-dev/waybill/test/standin/sample"
)

// signed builds a release, and attaches a stand-in signature with a note.
func (w *world) signed(version string, images []bundle.Image, note string) string {
	dir := w.build(version, images)
	attach(w, w.open(dir)[0].Subject(), "sig", note)
	return dir
}

// before does something while the first request that matches a pattern waits.
func before(pattern string, do func()) middleware {
	var done atomic.Bool
	return when(pattern, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !done.Swap(true) {
			do()
		}
		next.ServeHTTP(w, r)
	})
}

// rival returns a function that mirrors as another run would, and reaches the site past its middleware.
func (w *world) rival(to, from string, options registry.MirrorOptions) func() {
	if to == w.site.location() {
		to = "oci://" + w.site.direct + "/site"
	}
	return func() {
		if _, err := w.tryMirror(to, options, from); err != nil {
			w.Errorf("the rival: %v", err)
		}
	}
}

func TestVersionTakenDuringARun(t *testing.T) {
	t.Parallel()
	w := newWorld(t, sample.Images(1, 100))
	theirs := w.build("1.0.0", nil)
	for _, c := range []struct {
		to, release string
		slow        *host
		during      string
	}{
		{w.path("folder"), w.path("folder"), w.upstream, "/manifests/"},
		{w.path("a.tar"), w.path("a.tar"), w.upstream, "/manifests/"},
		{w.site.location(), w.site.location() + "/platform-bundle:1.0.0", w.site, "^PUT .*app0/manifests/"},
	} {
		c.slow.use(before(c.during, w.rival(c.to, theirs, registry.MirrorOptions{})))
		_, err := w.tryMirror(c.to, registry.MirrorOptions{}, w.folder)
		wantError(t, err, errkind.BadInput, "use Force")
		if w.open(c.release)[0].Bundle.Digest != w.open(theirs)[0].Bundle.Digest {
			t.Errorf("%s: the version has moved", c.to)
		}
	}
}

func TestVersionTakenBetweenTwoAttemptsToWriteIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, sample.Images(1, 100))
	theirs := w.build("1.0.0", nil)
	publish := sync.OnceFunc(w.rival(w.site.location(), theirs, registry.MirrorOptions{}))
	var refused atomic.Bool
	w.site.use(when("^PUT .*-bundle/manifests/1.0.0", func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		publish()
		if refused.Swap(true) {
			next.ServeHTTP(out, r)
			return
		}
		out.WriteHeader(http.StatusServiceUnavailable)
	}))
	_, err := w.tryMirror(w.site.location(), registry.MirrorOptions{}, w.folder)
	wantError(t, err, errkind.BadInput, "is taken")
	if w.site.digest("site/platform-bundle:1.0.0") != w.open(theirs)[0].Bundle.Digest.String() {
		t.Error("the version has moved")
	}
}

func TestVersionLostAfterWritingItFailsTheRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t, sample.Images(1, 100))
	overwrite := w.rival(w.site.location(), w.build("1.0.0", nil), registry.MirrorOptions{Force: true})
	w.site.use(when("^PUT .*-bundle/manifests/1.0.0", func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		next.ServeHTTP(out, r)
		overwrite()
	}))
	_, err := w.tryMirror(w.site.location(), registry.MirrorOptions{Force: true}, w.folder)
	wantError(t, err, errkind.BadInput, "is taken")
}

func TestSignatureAddedToAFolderDuringARunIsKept(t *testing.T) {
	t.Parallel()
	w := newWorld(t, sample.Images(1, 100))
	folder := w.path("folder")
	w.upstream.use(before("/manifests/", w.rival(folder, w.signed("1.0.0", w.images, "b"), registry.MirrorOptions{NoImages: true})))
	w.mirror(folder, w.signed("1.0.0", w.images, "a"))

	first, second := w.open(folder)[0], w.open(folder)[0]
	attach(t, first.Subject(), "sig", "c")
	attach(t, second.Subject(), "sig", "d")
	wantNotes(t, w.open(folder)[0].Subject(), "sig:a", "sig:b", "sig:c", "sig:d")
}

func TestRunFailsIfAnotherProgramChangesItsDestination(t *testing.T) {
	t.Parallel()
	w := newWorld(t, sample.Images(1, 100))
	for to, file := range map[string]string{w.path("a.tar"): w.path("a.tar"), w.path("folder"): w.path("folder/index.json")} {
		w.upstream.use(before("/blobs/", func() { must(0, os.WriteFile(file, []byte("theirs"), 0o644)) }))
		_, err := w.tryMirror(to, registry.MirrorOptions{}, w.folder)
		wantError(t, err, errkind.Failed, "another program")
		if string(must(os.ReadFile(file))) != "theirs" {
			t.Errorf("%s was replaced", file)
		}
	}
}

func TestArchiveIsNotReplacedByLess(t *testing.T) {
	t.Parallel()
	w := newWorld(t, sample.Images(1, 100))
	signed, other := w.signed("1.0.0", w.images, "a"), w.signed("1.0.0", w.images, "b")
	for _, split := range []int64{0, 9000} {
		archive := filepath.Join(t.TempDir(), "a.tar")
		must(w.tryMirror(archive, registry.MirrorOptions{Split: split, NoImages: true}, w.folder))
		must(w.tryMirror(archive, registry.MirrorOptions{Split: split}, signed))
		for from, options := range map[string]registry.MirrorOptions{
			w.folder: {}, other: {}, signed: {NoImages: true}, signed + "/.": {Since: w.open(w.build("0.9.0", w.images))},
		} {
			_, err := w.tryMirror(archive, options, from)
			wantError(t, err, errkind.BadInput, "would leave out", "use Force")
		}
		w.mirror(archive, other, archive)
		wantNotes(t, w.open(archive)[0].Subject(), "sig:a", "sig:b")
		if report := must(w.verify(archive)); report.Images != 1 || report.AssumedBlobs > 0 {
			t.Errorf("the archive holds %+v", report)
		}
		must(w.tryMirror(archive, registry.MirrorOptions{Force: true}, w.folder))
		wantNotes(t, w.open(archive)[0].Subject())
	}
}

func names(dir string) (found []string) {
	for _, entry := range must(os.ReadDir(dir)) {
		found = append(found, entry.Name())
	}
	return found
}

func joinParts(archive string) (joined []byte) {
	for _, part := range must(filepath.Glob(archive + ".part*")) {
		joined = append(joined, must(os.ReadFile(part))...)
	}
	return joined
}

func TestInterruptedRunLeavesNoPartForCat(t *testing.T) {
	t.Parallel()
	w := newWorld(t, sample.Images(1, 5000))
	whole, archive := filepath.Join(t.TempDir(), "whole.tar"), w.path("a.tar")
	w.mirror(whole, w.folder)
	for round := range 2 {
		ctx, interrupt := context.WithCancel(t.Context())
		w.options.Observe = onProgress(func(registry.Progress) { interrupt() })
		_, err := w.client().Mirror(ctx, w.open(w.folder), archive, registry.MirrorOptions{Split: 3000})
		interrupt()
		if !errors.Is(err, context.Canceled) {
			t.Fatalf("the run was not interrupted: %v", err)
		}
		if round > 0 && !bytes.Equal(joinParts(archive), must(os.ReadFile(whole))) {
			t.Error("the drafts spoil the parts of the earlier archive")
		}
		must(w.tryMirror(archive, registry.MirrorOptions{Split: 50_000}, w.folder))
		if got := names(w.dir); !slices.Equal(got, []string{"a.tar.part0001", "a.tar.part0002", "a.tar.sha256"}) {
			t.Errorf("the folder holds %q", got)
		}
	}
}

func TestSplitArchiveKilledAmongItsRenamesIsFinished(t *testing.T) {
	t.Parallel()
	w := newWorld(t, sample.Images(1, 100))
	archive := w.path("a.tar")
	must(w.tryMirror(archive, registry.MirrorOptions{Split: 9000}, w.signed("1.0.0", w.images, "a")))
	check(t, errors.Join(os.Rename(archive+".sha256", archive+".sha256.partial"), os.Rename(archive+".part0002", archive+".0002.partial")))
	_, err := w.tryMirror(archive, registry.MirrorOptions{}, w.folder)
	wantError(t, err, errkind.BadInput, "would leave out")
	wantNotes(t, w.open(archive)[0].Subject(), "sig:a")
}

func TestTagThatPodsPullBy(t *testing.T) {
	t.Parallel()
	w := newWorld(t, sample.Images(1, 100))
	moved := sample.Images(1, 200)
	old, next := w.images[0], w.publish(moved)[0]
	pinned := w.build("0.9.0", []bundle.Image{old})
	old.ByTag, next.ByTag = true, true
	first, second := w.build("1.0.0", []bundle.Image{old}), w.build("1.1.0", []bundle.Image{next})
	tag := "site/" + old.Path + ":v1"

	_, err := w.tryMirror(w.path("both.tar"), registry.MirrorOptions{}, first, second)
	wantError(t, err, errkind.BadInput, "both pull", old.Source)
	for _, to := range []string{w.site.location(), w.path("folder")} {
		earlier := w.mirror(to, first).Releases[0]
		_, err := w.tryMirror(to, registry.MirrorOptions{}, second)
		wantError(t, err, errkind.BadInput, "pulls it by that tag", "use Force")
		must(w.verify(earlier))

		must(w.verify(must(w.tryMirror(to, registry.MirrorOptions{Force: true}, second)).Releases[0]))
		_, err = w.verify(earlier)
		wantError(t, err, errkind.Refused, "now names "+next.Digest)
	}
	if w.site.digest(tag) != next.Digest || w.site.digest(fmt.Sprint(tag, "-", old.Digest[7:19])) != old.Digest {
		t.Error("want the tag moved, and another on the image that it named")
	}

	// A release that pulls by digest leaves the tag to one that needs it.
	for _, location := range w.mirror(w.path("mixed.tar"), pinned, second).Releases {
		must(w.verify(location))
	}
	w.mirror(w.path("first.tar"), first)
	_, err = registry.NewServer(t.Context(), []string{w.path("first.tar"), w.path("mixed.tar")}, "", nil)
	wantError(t, err, errkind.BadInput, "platform:1.1.0", "by its tag")
}

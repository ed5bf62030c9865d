package registry_test

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/test/errkind"
	"github.com/waybill-dev/waybill/test/standin/sample"
)

// holdUntil keeps the requests that match one pattern waiting until one that matches the other has come.
func holdUntil(t *testing.T, held, awaited string) []middleware {
	came := make(chan struct{})
	release := sync.OnceFunc(func() { close(came) })
	return []middleware{
		when(awaited, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			release()
			next.ServeHTTP(w, r)
		}),
		when(held, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			select {
			case <-came:
			case <-time.After(20 * time.Second):
				t.Errorf("no request for %q came while %s %s was open", awaited, r.Method, r.URL)
				release()
			}
			next.ServeHTTP(w, r)
		}),
	}
}

func TestUploadsOpenWhileAFreshRepositoryIsAsked(t *testing.T) {
	t.Parallel()
	w := newWorld(t, sample.Images(1, 100))
	w.site.use(holdUntil(t, "^HEAD .*/blobs/", "^POST ")...)
	w.mirror(w.site.location(), w.folder)
	w.wantSite()
}

func TestReferrersAreAskedForWhilePlatformsAreRead(t *testing.T) {
	t.Parallel()
	w := newWorld(t, sample.Images(1, 100))
	holding := holdUntil(t, "^GET .*/manifests/sha256:", "/referrers/")
	index := when("/manifests/"+w.images[0].Digest, func(out http.ResponseWriter, r *http.Request, _ http.Handler) {
		w.upstream.inner.ServeHTTP(out, r)
	})
	w.upstream.use(append([]middleware{index}, holding...)...)
	w.mirror(w.site.location(), w.folder)
	w.wantSite()
}

func TestTagsAreReadWhileTheWritesBeforeThemAreInFlight(t *testing.T) {
	t.Parallel()
	for write, read := range map[string]string{
		"^PUT .*app0/manifests/keep-":      "^GET .*app0/manifests/v1",
		"^PUT .*app0/manifests/v1":         "^GET .*/platform/manifests/1.0.0",
		"^PUT .*/platform/manifests/1.0.0": "^GET .*/platform-bundle/manifests/1.0.0",
	} {
		w := newWorld(t, sample.Images(1, 100))
		holding := holdUntil(t, write, read)
		// The plan reads the same tags, so the wait begins with the first upload, which comes after the plan.
		w.site.use(before("^PUT ", func() { w.site.use(holding...) }))
		w.mirror(w.site.location(), w.folder)
		w.wantSite()
	}
}

func TestTagIsReadAgainIfTheWriteBeforeItWasSlow(t *testing.T) {
	t.Parallel()
	w := newWorld(t, nil)
	theirs := w.build("1.0.0", w.publish(sample.Images(1, 10)))
	read := make(chan struct{})
	answered := sync.OnceFunc(func() { close(read) })
	w.site.use(before("^PUT .*/blobs/", func() {
		w.site.use(
			when("^GET .*-bundle/manifests/1.0.0", func(out http.ResponseWriter, r *http.Request, next http.Handler) {
				next.ServeHTTP(out, r)
				answered()
			}),
			before("^PUT .*/platform/manifests/1.0.0", func() {
				<-read
				w.rival(w.site.location(), theirs, registry.MirrorOptions{})()
			}))
	}))
	_, err := w.tryMirror(w.site.location(), registry.MirrorOptions{}, w.folder)
	wantError(t, err, errkind.BadInput, "is taken")
	if w.site.digest("site/platform-bundle:1.0.0") != w.open(theirs)[0].Bundle.Digest.String() {
		t.Error("the version has moved")
	}
}

package registry_test

import (
	"net/http"
	"sync"
	"testing"
	"time"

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

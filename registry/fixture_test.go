package registry_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	memory "github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/event"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/test/errkind"
	"github.com/waybill-dev/waybill/test/standin/sample"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// describe returns an error's message, and a line such as "use Force" for each hint.
func describe(err error) string {
	text := err.Error()
	for _, hint := range problem.Hints(err) {
		text += "\nuse " + hint.Use
	}
	return text
}

// wantError checks an error's kind, and that its description has each of some phrases.
func wantError(t testing.TB, err error, code errkind.Kind, phrases ...string) {
	t.Helper()
	if errkind.Of(err) != code {
		t.Fatalf("%s, want %s; error: %v", errkind.Of(err), code, err)
	}
	for _, phrase := range phrases {
		if !strings.Contains(describe(err), phrase) {
			t.Errorf("the error lacks %q: %v", phrase, err)
		}
	}
}

func onProgress(observe func(registry.Progress)) event.Observer {
	return func(e event.Event) {
		if p, ok := e.(registry.Progress); ok {
			observe(p)
		}
	}
}

func onWarning(observe func(message string)) event.Observer {
	return func(e event.Event) {
		if p, ok := e.(problem.Problem); ok {
			observe(p.Message)
		}
	}
}

type middleware = func(next http.Handler) http.Handler

// A host is a registry in memory. Tests set it up and look at it through direct,
// and the code under test reaches it at address, through the middleware.
type host struct {
	address, direct string

	mu       sync.Mutex
	through  http.Handler
	inner    http.Handler
	requests []string
}

func newHost(t testing.TB, options ...memory.Option) *host {
	h := &host{inner: memory.New(append(options, memory.Logger(log.New(io.Discard, "", 0)))...)}
	h.through = h.inner
	h.direct, h.address = listen(t, h.inner), listen(t, h)
	return h
}

func listen(t testing.TB, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func (h *host) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	h.requests = append(h.requests, r.Method+" "+r.URL.RequestURI())
	through := h.through
	h.mu.Unlock()
	through.ServeHTTP(w, r)
}

// use puts middleware in front of the registry, in place of any before, and forgets earlier requests.
func (h *host) use(all ...middleware) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.through, h.requests = h.inner, nil
	for _, wrap := range slices.Backward(all) {
		h.through = wrap(h.through)
	}
}

func (h *host) seen(pattern string) []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	re := regexp.MustCompile(pattern)
	return slices.DeleteFunc(slices.Clone(h.requests), func(r string) bool { return !re.MatchString(r) })
}

func (h *host) location() string { return "oci://" + h.address + "/site" }

func (h *host) ref(path string) name.Reference {
	return must(name.ParseReference(h.direct + "/" + path))
}

// digest returns what a tag names, or "".
func (h *host) digest(path string) string {
	d, err := remote.Head(h.ref(path))
	if err != nil {
		return ""
	}
	return d.Digest.String()
}

// when handles the requests that match a pattern, and passes the others on.
func when(pattern string, handle func(w http.ResponseWriter, r *http.Request, next http.Handler)) middleware {
	re := regexp.MustCompile(pattern)
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if re.MatchString(r.Method + " " + r.URL.RequestURI()) {
				handle(w, r, next)
			} else {
				next.ServeHTTP(w, r)
			}
		})
	}
}

func answer(pattern string, status int, code string) middleware {
	return when(pattern, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"errors":[{"code":%q,"message":"no"}]}`, code)
	})
}

// A world is an upstream registry, an empty site, and a folder with the release platform 1.0.0.
type world struct {
	testing.TB
	upstream, site *host
	options        registry.Options
	images         []bundle.Image
	dir, folder    string
}

func newWorld(t testing.TB, images []sample.Image) *world {
	w := &world{TB: t, upstream: newHost(t), site: newHost(t), dir: t.TempDir()}
	w.options = registry.Options{ImagesFrom: "oci://" + w.upstream.address, Keychain: authn.NewMultiKeychain()}
	w.images = w.publish(images)
	w.folder = w.build("1.0.0", w.images)
	return w
}

func (w *world) publish(images []sample.Image) []bundle.Image {
	return must(sample.Publish(w.upstream.direct, images))
}

func (w *world) build(version string, images []bundle.Image) string {
	dir := w.TempDir()
	check(w, sample.WriteRelease(dir, bundle.Metadata{Name: "platform", Version: version, Images: images}))
	return dir
}

func (w *world) path(name string) string { return filepath.Join(w.dir, name) }

func (w *world) client() *registry.Client { return must(registry.New(w.options)) }

func (w *world) open(locations ...string) []*registry.Release {
	w.Helper()
	releases, err := w.tryOpen(w.client(), locations)
	check(w, err)
	return releases
}

func (w *world) tryOpen(client *registry.Client, locations []string) ([]*registry.Release, error) {
	var all []*registry.Release
	for _, location := range locations {
		releases, err := client.OpenAll(w.Context(), location)
		if err != nil {
			return nil, err
		}
		w.Cleanup(func() { releases[0].Close() })
		all = append(all, releases...)
	}
	return all, nil
}

func (w *world) tryMirror(to string, options registry.MirrorOptions, from ...string) (*registry.MirrorReport, error) {
	client := w.client()
	releases, err := w.tryOpen(client, from)
	if err != nil {
		return nil, err
	}
	return client.Mirror(w.Context(), releases, to, options)
}

func (w *world) mirror(to string, from ...string) *registry.MirrorReport {
	w.Helper()
	report, err := w.tryMirror(to, registry.MirrorOptions{}, from...)
	check(w, err)
	return report
}

func (w *world) verify(location string) (*registry.VerifyReport, error) {
	releases, err := w.tryOpen(w.client(), []string{location})
	if err != nil {
		return nil, err
	}
	return releases[0].Verify(w.Context(), true)
}

// wantImages has go-containerregistry read every byte of the images, by tag, under a prefix.
func wantImages(t testing.TB, prefix string, images []bundle.Image) {
	t.Helper()
	for _, image := range images {
		index, err := remote.Index(must(name.NewTag(prefix + "/" + image.Path + ":" + image.Tag())))
		check(t, err)
		check(t, validate.Index(index))
		if got := must(index.Digest()).String(); got != image.Digest {
			t.Errorf("%s has digest %s, want %s", image.Source, got, image.Digest)
		}
	}
}

func (w *world) wantSite() {
	w.Helper()
	wantImages(w, w.site.direct+"/site", w.images)
	release := w.open(w.folder)[0]
	if w.site.digest("site/platform-bundle:1.0.0") != release.Bundle.Digest.String() ||
		w.site.digest("site/platform:1.0.0") != release.Bundle.Chart.Digest {
		w.Error("the site lacks the bundle or the chart")
	}
}

func (w *world) wantNoRelease() {
	w.Helper()
	if w.site.digest("site/platform-bundle:1.0.0")+w.site.digest("site/platform:1.0.0") != "" {
		w.Error("a release that is not whole has a tag")
	}
}

func flipByte(t testing.TB, path string, offset int) {
	content := must(os.ReadFile(path))
	content[offset] ^= 1
	check(t, os.WriteFile(path, content, 0o644))
}

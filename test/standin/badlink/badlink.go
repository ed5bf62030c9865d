// Package badlink is test tooling: handlers that stand between a client and a registry, and behave as real links do.
package badlink

import (
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing/iotest"
	"time"
)

// Proxy returns a handler that passes requests on to the plain-HTTP registry at an address.
func Proxy(address string) http.Handler {
	target := &url.URL{Scheme: "http", Host: address}
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Host = r.In.Host // so that upload addresses lead back here
		},
		Transport:    &http.Transport{MaxIdleConnsPerHost: 512, DisableCompression: true},
		BufferPool:   &buffers{},
		ErrorLog:     log.New(io.Discard, "", 0),
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { Drop() },
	}
}

type buffers struct{ pool sync.Pool }

func (b *buffers) Get() []byte {
	if buffer, ok := b.pool.Get().(*[]byte); ok {
		return *buffer
	}
	return make([]byte, 64<<10)
}

func (b *buffers) Put(buffer []byte) { b.pool.Put(&buffer) }

// Drop closes the connection of the request that is being handled.
func Drop() { panic(http.ErrAbortHandler) }

// IsDownload reports whether a request reads a blob.
func IsDownload(r *http.Request) bool {
	return r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/blobs/sha256:")
}

// Flaky answers one request in ten with 429 or 503, or drops it, before or after the registry has acted on it.
func Flaky(seed uint64, next http.Handler) http.Handler {
	var mu sync.Mutex
	dice := rand.New(rand.NewPCG(seed, 0))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		roll := dice.IntN(60)
		mu.Unlock()
		switch roll {
		case 0, 1:
			w.WriteHeader(http.StatusTooManyRequests)
		case 2, 3:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 4:
			Drop()
		case 5:
			next.ServeHTTP(httptest.NewRecorder(), r)
			Drop()
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// CutDownloads ends every download of a blob after so many bytes.
func CutDownloads(after int, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if IsDownload(r) {
			w = &cutWriter{w, after}
		}
		next.ServeHTTP(w, r)
	})
}

type cutWriter struct {
	http.ResponseWriter
	left int
}

func (w *cutWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p[:min(len(p), w.left)])
	w.left -= n
	if n < len(p) {
		_ = http.NewResponseController(w.ResponseWriter).Flush() // the connection is about to go
		Drop()
	}
	return n, err
}

// CutUploads ends every request whose body is longer than so many bytes. The registry sees those bytes.
func CutUploads(after int64, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength <= after {
			next.ServeHTTP(w, r)
			return
		}
		r.Body = io.NopCloser(io.MultiReader(io.LimitReader(r.Body, after), iotest.ErrReader(io.ErrUnexpectedEOF)))
		next.ServeHTTP(httptest.NewRecorder(), r)
		Drop()
	})
}

// Far adds a delay to every request, and caps each stream at so many bytes a second.
func Far(delay time.Duration, rate int64, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(delay)
		r.Body = &pacedBody{r.Body, pace{rate: rate}}
		next.ServeHTTP(&pacedWriter{w, pace{rate: rate}}, r)
	})
}

type pace struct {
	rate, sent int64
	started    time.Time
}

func (p *pace) spend(n int) {
	if p.started.IsZero() {
		p.started = time.Now()
	}
	p.sent += int64(n)
	due := p.started.Add(time.Duration(float64(p.sent) / float64(p.rate) * float64(time.Second)))
	if ahead := time.Until(due); ahead > 5*time.Millisecond {
		time.Sleep(ahead)
	}
}

type pacedBody struct {
	io.ReadCloser
	pace
}

func (b *pacedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.spend(n)
	return n, err
}

type pacedWriter struct {
	http.ResponseWriter
	pace
}

func (w *pacedWriter) Write(p []byte) (int, error) {
	w.spend(len(p))
	return w.ResponseWriter.Write(p)
}

package transport

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Host is one registry or web server.
type Host struct {
	client  *Client
	address string
	// An upload waits for the download that feeds it, so they cannot share a gate.
	requests, downloads *gate
	// plain is set once the host has turned out to speak no TLS, and reached once it has answered.
	plain, reached atomic.Bool
	login          login

	mu          sync.Mutex
	pausedUntil time.Time
	pushedBack  bool
}

// A Request is one to a Host.
type Request struct {
	Method string
	// URL is a path on the host, or an absolute address that the host named.
	URL    string
	Header http.Header
	// Scopes are what a token must allow, such as "repository:a/b:pull".
	Scopes []string
	// Body is the content, or else Stream opens Size bytes of it, anew for each attempt.
	Body   []byte
	Stream func() (io.ReadCloser, error)
	Size   int64
	// Accept lists the statuses beside 2xx that are an answer rather than a StatusError.
	Accept []int

	download bool
}

// Do sends a request until it is answered, or until trying again is of no use.
// Until the response's body is closed, the request counts against the host's limit.
func (h *Host) Do(ctx context.Context, r Request) (*http.Response, error) {
	for retry := h.Retry(); ; {
		response, err := h.Try(ctx, r)
		if err == nil {
			return response, nil
		}
		if err := retry.After(ctx, err); err != nil {
			return nil, err
		}
	}
}

// Fetch is Do for a small answer. It reads at most limit+1 bytes, and tries again if they are cut off.
func (h *Host) Fetch(ctx context.Context, r Request, limit int64) (Answer, error) {
	for retry := h.Retry(); ; {
		answer, err := h.FetchOnce(ctx, r, limit)
		if err == nil {
			return answer, nil
		}
		if err := retry.After(ctx, err); err != nil {
			return Answer{}, err
		}
	}
}

// An Answer is a response that has been read.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
	// URL is where the answer came from, after redirects.
	URL *url.URL
}

// FetchOnce is Fetch with one attempt.
func (h *Host) FetchOnce(ctx context.Context, r Request, limit int64) (Answer, error) {
	response, err := h.Try(ctx, r)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, limit+1))
	return Answer{response.StatusCode, response.Header, body, response.Request.URL}, err
}

// Try makes one attempt at a request, logging in if the host asks for it.
func (h *Host) Try(ctx context.Context, r Request) (*http.Response, error) {
	gate := h.requests
	if r.download {
		gate = h.downloads
	}
	round, err := gate.enter(ctx)
	if err != nil {
		return nil, err
	}
	response, err := h.sendAuthorized(ctx, r)
	if err == nil && (response.StatusCode/100 == 2 || slices.Contains(r.Accept, response.StatusCode)) {
		h.noteSuccess()
		gate.grow()
		response.Body = &closeHook{ReadCloser: response.Body, hook: gate.leave}
		return response, nil
	}
	defer gate.leave()
	if err == nil {
		err = h.statusError(response)
	}
	if status, ok := errors.AsType[*StatusError](err); ok {
		if status.Status == http.StatusTooManyRequests {
			gate.shrink(round)
		}
		h.notePushback(status)
	}
	return nil, err
}

// resolve makes an address absolute, with the scheme that the host is known to speak.
func (h *Host) resolve(address string) (*url.URL, error) {
	base := url.URL{Scheme: "https", Host: h.address}
	if h.plain.Load() {
		base.Scheme = "http"
	}
	u, err := base.Parse(address)
	if err != nil {
		return nil, fmt.Errorf("%s named an address that is not a URL", h.address)
	}
	// Behind a proxy that ends TLS, a registry may believe that it speaks plain HTTP.
	if u.Host == h.address && u.Scheme == "http" && h.reached.Load() && !h.client.allowsPlainHTTP(u) {
		u.Scheme = base.Scheme
	}
	return u, h.client.checkScheme(u)
}

// send tries TLS first, and plain HTTP where that is allowed and the host has no TLS.
func (h *Host) send(ctx context.Context, r Request, authorization string) (*http.Response, error) {
	if err := h.waitOutPause(ctx); err != nil {
		return nil, err
	}
	u, err := h.resolve(r.URL)
	if err != nil {
		return nil, err
	}
	if !h.owns(u) {
		authorization = ""
	}
	knownTLS := h.reached.Load() && !h.plain.Load()
	response, err := h.client.roundTrip(ctx, r, u, authorization)
	if err != nil && !knownTLS && r.URL[0] == '/' && u.Scheme == "https" && h.client.allowsPlainHTTP(u) && lacksTLS(err, u) {
		u.Scheme = "http"
		if response, err = h.client.roundTrip(ctx, r, u, authorization); err == nil {
			h.plain.Store(true)
		}
	}
	if err == nil {
		h.reached.Store(true)
	}
	return response, err
}

// owns reports whether the host's credentials may go to an address.
func (h *Host) owns(u *url.URL) bool {
	return origin(u) == origin(&url.URL{Scheme: u.Scheme, Host: h.address})
}

// lacksTLS reports whether a host answered in plain HTTP, or has nothing on port 443. Neither goes for a bad certificate.
func lacksTLS(err error, u *url.URL) bool {
	return answeredWithoutTLS(err) || (u.Port() == "" && neverConnected(err))
}

func (c *Client) roundTrip(ctx context.Context, r Request, u *url.URL, authorization string) (*http.Response, error) {
	if r.Stream == nil {
		r.Size, r.Stream = int64(len(r.Body)), func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(r.Body)), nil }
	}
	request, err := http.NewRequestWithContext(ctx, r.Method, u.String(), nil)
	if err == nil && r.Size > 0 {
		request.Body, err = r.Stream()
	}
	if err != nil {
		return nil, err
	}
	ctx, watch := newWatchdog(ctx, c.options.Stall)
	if request = request.WithContext(ctx); r.Size > 0 {
		request.Body, request.ContentLength = watch.upload(request.Body, r.Size), r.Size
		request.GetBody = func() (io.ReadCloser, error) {
			body, err := r.Stream()
			return watch.upload(body, r.Size), err
		}
	}
	maps.Copy(request.Header, r.Header)
	request.Header.Set("User-Agent", "waybill")
	if authorization != "" {
		request.Header.Set("Authorization", authorization)
	}
	response, err := c.http.Do(request)
	if err != nil {
		defer watch.end()
		return nil, newLinkError(r.Method, u, watch.explain(err))
	}
	response.Body = watch.download(response.Body, func(err error) error { return newLinkError(r.Method, u, err) })
	return response, nil
}

type closeHook struct {
	io.ReadCloser
	hook func()
	once sync.Once
}

func (c *closeHook) Close() error {
	defer c.once.Do(c.hook)
	return c.ReadCloser.Close()
}

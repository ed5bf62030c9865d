// Package kube is a small client for the parts of the Kubernetes API that nodes use. It declares its own types, because k8s.io/api and
// client-go's typed clients and informers would make the node's program larger.
package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
)

const (
	fieldManager  = "waybill"
	maxAnswerSize = 64 << 20
)

// A Client calls one API server. A path that does not start with a slash is relative to /api/v1. A parameter named out may be nil.
type Client struct {
	rest    *rest.RESTClient
	timeout time.Duration
}

// New returns a client. If config names certificate files, the client reloads them when they are rotated. config.Timeout, by default a
// minute, limits each request together with its retries, but not a watch.
func New(config *rest.Config) (*Client, error) {
	scheme, timeout := runtime.NewScheme(), cmp.Or(config.Timeout, time.Minute)
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	config = rest.CopyConfig(config)
	config.NegotiatedSerializer, config.Timeout = serializer.NewCodecFactory(scheme).WithoutConversion(), 0
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return sizeLimit{next} })
	if config.QPS == 0 {
		config.QPS, config.Burst = 50, 100
	}
	client, err := rest.UnversionedRESTClientFor(config)
	return &Client{client, timeout}, err
}

// NewDirect returns a client that never uses a proxy, for a node that is joining or leaving. Its default timeout is 15 seconds, because
// its callers poll a server that may be starting.
func NewDirect(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	config.Timeout = cmp.Or(config.Timeout, 15*time.Second)
	config.QPS = -1 // Near a deadline, a rate limiter's error would take the place of the server's last answer.
	return New(config)
}

// Close closes the idle connections.
func (c *Client) Close() { utilnet.CloseIdleConnectionsFor(c.rest.Client.Transport) }

// A sizeLimit keeps a server from filling the memory with one answer.
type sizeLimit struct{ next http.RoundTripper }

func (s sizeLimit) WrappedRoundTripper() http.RoundTripper { return s.next }

func (s sizeLimit) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := s.next.RoundTrip(request)
	if err == nil && !request.URL.Query().Has("watch") {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswerSize)
	}
	return response, err
}

// Get reads an object into out.
func (c *Client) Get(ctx context.Context, path string, out any) error {
	return c.do(ctx, c.request(http.MethodGet, path), nil, out)
}

// Create adds an object to a collection, and reads the result into out.
func (c *Client) Create(ctx context.Context, path string, object, out any) error {
	return c.do(ctx, c.request(http.MethodPost, path), object, out)
}

// createOnce is like Create, but ignores a Retry-After header.
func (c *Client) createOnce(ctx context.Context, path string, object any) error {
	return c.do(ctx, c.request(http.MethodPost, path).MaxRetries(0), object, nil)
}

// Replace updates an object if its resource version is current, and reads the result into out.
func (c *Client) Replace(ctx context.Context, path string, object, out any) error {
	return c.do(ctx, c.request(http.MethodPut, path).Param("fieldManager", fieldManager), object, out)
}

// Merge sends a JSON merge patch.
func (c *Client) Merge(ctx context.Context, path string, patch, out any) error {
	return c.do(ctx, c.patch(path, types.MergePatchType).Param("fieldManager", fieldManager), patch, out)
}

// Apply makes a server-side apply. RBAC can restrict it to one object's name, which it cannot do for Create.
func (c *Client) Apply(ctx context.Context, path, manager string, object, out any) error {
	return c.do(ctx, c.patch(path, types.ApplyPatchType).Param("fieldManager", manager).Param("force", "true"), object, out)
}

// PatchOnce sends one request to a path, which may have a query, and returns the answer whatever its status.
func (c *Client) PatchOnce(ctx context.Context, uri string, kind types.PatchType, patch []byte) (status int, answer []byte, err error) {
	answer, err = c.rest.Patch(kind).RequestURI(uri).Body(patch).MaxRetries(0).Timeout(c.timeout).Do(ctx).StatusCode(&status).Raw()
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return int(refusal.Status().Code), []byte(cmp.Or(string(answer), refusal.Error())), nil // client-go keeps only a body in JSON.
	}
	return status, answer, err
}

// Delete deletes an object.
func (c *Client) Delete(ctx context.Context, path string) error {
	return c.do(ctx, c.request(http.MethodDelete, path), nil, nil)
}

// A Query selects objects of one collection.
type Query struct{ Path, Fields, Labels string }

// ByName returns the query for one object of a collection.
func ByName(path, name string) Query { return Query{Path: path, Fields: "metadata.name=" + name} }

func (c *Client) query(q Query) *rest.Request {
	request := c.request(http.MethodGet, q.Path)
	if q.Fields != "" {
		request.Param("fieldSelector", q.Fields)
	}
	if q.Labels != "" {
		request.Param("labelSelector", q.Labels)
	}
	return request
}

// List returns the objects that a query selects, and the resource version from which to watch them.
func List[T any](ctx context.Context, c *Client, q Query) (items []T, version string, err error) {
	for next := ""; ; {
		var page struct {
			Metadata metav1.ListMeta `json:"metadata"`
			Items    []T             `json:"items"`
		}
		request := c.query(q).Param("limit", "500")
		if next != "" {
			request.Param("continue", next)
		}
		if err := c.do(ctx, request, nil, &page); err != nil {
			return nil, "", err
		}
		items, next = append(items, page.Items...), page.Metadata.Continue
		if next == "" {
			return items, page.Metadata.ResourceVersion, nil
		}
	}
}

func (c *Client) request(method, path string) *rest.Request {
	if !strings.HasPrefix(path, "/") {
		path = "/api/v1/" + path
	}
	return c.rest.Verb(method).AbsPath(path).SetHeader("Content-Type", runtime.ContentTypeJSON)
}

func (c *Client) patch(path string, kind types.PatchType) *rest.Request {
	return c.request(http.MethodPatch, path).SetHeader("Content-Type", string(kind))
}

func (c *Client) do(ctx context.Context, request *rest.Request, body, out any) error {
	if body != nil {
		data, err := json.Marshal(body)
		if err != nil {
			return err
		}
		request.Body(data)
	}
	result := request.Timeout(c.timeout).Do(ctx)
	if err := result.Error(); err != nil {
		return requestError{err}
	}
	if out == nil {
		return nil
	}
	data, _ := result.Raw()
	return json.Unmarshal(data, out)
}

type requestError struct{ error }

func (e requestError) Unwrap() error { return e.error }

// IsRequestError reports whether err comes from a request that the server rejected or did not answer.
func IsRequestError(err error) bool {
	_, ok := errors.AsType[requestError](err)
	return ok
}

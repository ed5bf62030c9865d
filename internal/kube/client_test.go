package kube_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/waybill-dev/waybill/internal/kube"
)

func connect(t *testing.T, open func(*rest.Config) (*kube.Client, error), config rest.Config, handle http.HandlerFunc) *kube.Client {
	t.Helper()
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	config.Host = server.URL
	client, err := open(&config)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestOnlyADirectClientIgnoresTheProxy(t *testing.T) {
	errProxy := errors.New("the proxy was looked up")
	config := rest.Config{Proxy: func(*http.Request) (*url.URL, error) { return nil, errProxy }}
	answer := func(http.ResponseWriter, *http.Request) {}
	if err := connect(t, kube.New, config, answer).Get(t.Context(), "/readyz", nil); !errors.Is(err, errProxy) {
		t.Errorf("New: got %v", err)
	}
	if err := connect(t, kube.NewDirect, config, answer).Get(t.Context(), "/readyz", nil); err != nil {
		t.Errorf("NewDirect: got %v", err)
	}
}

func TestCreateRetriesAndPatchOnceDoesNot(t *testing.T) {
	const refusal = `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": 429}`
	var requests atomic.Int32
	client := connect(t, kube.New, rest.Config{}, func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) < 3 {
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusTooManyRequests)
			fmt.Fprint(w, refusal)
		}
	})
	status, answer, err := client.PatchOnce(t.Context(), "/api/v1/nodes/a", "application/merge-patch+json", []byte("{}"))
	if err != nil || status != http.StatusTooManyRequests || string(answer) != refusal {
		t.Errorf("got %d, %s, %v", status, answer, err)
	}
	if err := client.Create(t.Context(), "nodes", kube.Node{}, nil); err != nil || requests.Load() != 3 {
		t.Errorf("got %v after %d requests", err, requests.Load())
	}
}

func TestAServerThatHangsOrNeverStopsGetsAnError(t *testing.T) {
	hang := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	err := connect(t, kube.New, rest.Config{Timeout: 100 * time.Millisecond}, hang).Get(t.Context(), "nodes/a", nil)
	if !errors.Is(err, context.DeadlineExceeded) || !kube.IsRequestError(err) {
		t.Errorf("got %v", err)
	}
	flood := func(w http.ResponseWriter, r *http.Request) {
		for spaces := strings.Repeat(" ", 1<<20); r.Context().Err() == nil; {
			fmt.Fprint(w, spaces)
		}
	}
	err = connect(t, kube.New, rest.Config{}, flood).Get(t.Context(), "nodes/a", nil)
	if _, ok := errors.AsType[*http.MaxBytesError](err); !ok {
		t.Errorf("got %v", err)
	}
}

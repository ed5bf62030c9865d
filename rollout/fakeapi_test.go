package rollout

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/waybill-dev/waybill/internal/kube"
)

type object = map[string]any

// A fakeAPI implements the parts of an API server that a rollout calls. It uses no socket, so that it runs under synctest.
type fakeAPI struct {
	mu sync.Mutex
	// objects holds JSON by path, such as "nodes/a". The nth of the writes has the resource version n+1.
	objects map[string][]byte
	writes  []write
	written chan struct{}
	// unreachable holds the users whose requests fail, and guarded the pods that a disruption budget protects.
	unreachable, guarded map[string]bool
}

type write struct {
	path          string
	before, after []byte
}

func newFakeAPI() *fakeAPI {
	return &fakeAPI{objects: map[string][]byte{}, written: make(chan struct{}), unreachable: map[string]bool{}, guarded: map[string]bool{}}
}

func (f *fakeAPI) config(user string) *rest.Config {
	return &rest.Config{Host: "http://api.invalid", UserAgent: user, Transport: f, QPS: -1}
}

func (f *fakeAPI) locked(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

// patch merges JSON into an object, which it creates if need be.
func (f *fakeAPI) patch(at, format string, args ...any) {
	f.locked(func() { f.store(at, merge(parse(f.objects[at]), parse(fmt.Appendf(nil, format, args...)))) })
}

func parse(data []byte) object {
	o := object{}
	if err := json.Unmarshal(data, &o); len(data) > 0 && err != nil {
		panic(err)
	}
	return o
}

func merge(into, patch object) object {
	for key, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(into, key)
		case object:
			inner, ok := into[key].(object)
			if !ok {
				inner = object{}
			}
			into[key] = merge(inner, value)
		default:
			into[key] = value
		}
	}
	return into
}

// store writes an object, or deletes it if it is nil.
func (f *fakeAPI) store(at string, o object) []byte {
	w := write{path: at, before: f.objects[at]}
	delete(f.objects, at)
	if o != nil {
		metadata := object{"name": path.Base(at), "resourceVersion": strconv.Itoa(len(f.writes) + 1)}
		w.after, _ = json.Marshal(merge(o, object{"metadata": metadata}))
		f.objects[at] = w.after
	}
	f.writes = append(f.writes, w)
	close(f.written)
	f.written = make(chan struct{})
	return w.after
}

type header struct {
	Metadata kube.Meta
	Spec     struct{ NodeName string }
}

func headerOf(data []byte) (h header) {
	_ = json.Unmarshal(data, &h) // No object has an empty header.
	return h
}

func (f *fakeAPI) RoundTrip(r *http.Request) (*http.Response, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	if f.unreachable[r.UserAgent()] {
		return nil, errors.New("no route to host")
	}
	at := strings.TrimPrefix(strings.TrimPrefix(r.URL.Path, "/api/v1/"), "/apis/coordination.k8s.io/v1/")
	response := &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}}
	if r.URL.Query().Has("watch") {
		reader, writer := io.Pipe()
		go f.watch(r, at, writer)
		response.Body = reader
		return response, nil
	}
	answer, refusal := f.serve(r, at)
	if refusal != nil {
		status := refusal.ErrStatus
		status.APIVersion, status.Kind, response.StatusCode = "v1", "Status", int(status.Code)
		answer, _ = json.Marshal(status)
	}
	response.Body = io.NopCloser(bytes.NewReader(answer))
	return response, nil
}

func (f *fakeAPI) serve(r *http.Request, at string) ([]byte, *apierrors.StatusError) {
	var body []byte
	if r.Body != nil {
		body, _ = io.ReadAll(r.Body)
	}
	stored, version := f.objects[at], headerOf(body).Metadata.ResourceVersion
	switch {
	case r.URL.Query().Has("limit"):
		return f.list(r, at), nil
	case path.Base(at) == "events":
		return body, nil
	case path.Base(at) == "eviction":
		return body, f.evict(path.Dir(at))
	case r.Header.Get("Content-Type") == string(types.ApplyPatchType):
		// Each object has one manager of its annotations, so an apply replaces them.
		return f.store(at, merge(merge(parse(stored), object{"metadata": object{"annotations": nil}}), parse(body))), nil
	case stored == nil:
		return nil, apierrors.NewNotFound(schema.GroupResource{}, at)
	case r.Method == http.MethodGet:
		return stored, nil
	case version != "" && version != headerOf(stored).Metadata.ResourceVersion:
		return nil, apierrors.NewConflict(schema.GroupResource{}, at, errors.New("it has changed"))
	case r.Method == http.MethodPut:
		return f.store(at, parse(body)), nil
	}
	return f.store(at, merge(parse(stored), parse(body))), nil
}

func (f *fakeAPI) evict(pod string) *apierrors.StatusError {
	if f.guarded[path.Base(pod)] {
		return apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", 0)
	}
	f.store(pod, nil)
	return nil
}

func selects(r *http.Request, collection, at string, data []byte) bool {
	h, query := headerOf(data), r.URL.Query()
	byLabel, _ := labels.Parse(query.Get("labelSelector"))
	return data != nil && path.Base(path.Dir(at)) == path.Base(collection) && byLabel.Matches(labels.Set(h.Metadata.Labels)) &&
		fields.ParseSelectorOrDie(query.Get("fieldSelector")).
			Matches(fields.Set{"metadata.name": h.Metadata.Name, "spec.nodeName": h.Spec.NodeName})
}

func (f *fakeAPI) list(r *http.Request, collection string) []byte {
	var items [][]byte
	for _, at := range slices.Sorted(maps.Keys(f.objects)) {
		if selects(r, collection, at, f.objects[at]) {
			items = append(items, f.objects[at])
		}
	}
	return fmt.Appendf(nil, `{"metadata":{"resourceVersion":"%d"},"items":[%s]}`, len(f.writes), bytes.Join(items, []byte(",")))
}

func (f *fakeAPI) watch(r *http.Request, collection string, out *io.PipeWriter) {
	defer out.Close()
	seen, _ := strconv.Atoi(r.URL.Query().Get("resourceVersion"))
	for {
		f.mu.Lock()
		writes, written, cut := f.writes[seen:], f.written, f.unreachable[r.UserAgent()]
		f.mu.Unlock()
		if cut {
			return
		}
		for _, w := range writes {
			seen++
			if selects(r, collection, w.path, w.after) {
				fmt.Fprintf(out, `{"type":"MODIFIED","object":%s}`, w.after)
			} else if selects(r, collection, w.path, w.before) {
				fmt.Fprintf(out, `{"type":"DELETED","object":{"metadata":{"name":%q,"resourceVersion":"%d"}}}`, path.Base(w.path), seen)
			}
		}
		select {
		case <-written:
		case <-r.Context().Done():
			return
		}
	}
}

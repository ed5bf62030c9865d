package fakecluster

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A request is a call on one resource.
type request struct {
	*http.Request
	resource
	namespace, name string
	body            []byte
}

func (r request) key() key { return key{r.GroupKind(), r.namespace, r.name} }

func (r request) groupResource() schema.GroupResource {
	return schema.GroupResource{Group: r.Group, Resource: r.plural}
}

// RoundTrip implements http.RoundTripper.
func (c *Cluster) RoundTrip(r *http.Request) (*http.Response, error) {
	var body []byte
	if r.Body != nil {
		defer r.Body.Close()
		body, _ = io.ReadAll(r.Body) // it is in memory
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	var (
		answer any
		err    error
	)
	if c.Intercept != nil {
		err = c.Intercept(r)
	}
	if _, isAnswer := errors.AsType[*apierrors.StatusError](err); err != nil && !isAnswer {
		return nil, err
	}
	defer c.notify()
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		answer, err = c.serve(r, body)
	}
	response := &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Request: r}
	if stream, ok := answer.(io.ReadCloser); ok {
		response.Body = stream
		return response, nil
	}
	if err != nil {
		failure, ok := errors.AsType[*apierrors.StatusError](err)
		if !ok {
			failure = apierrors.NewBadRequest(err.Error())
		}
		failure.ErrStatus.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
		answer, response.StatusCode = failure.ErrStatus, int(failure.ErrStatus.Code)
	}
	text, err := json.Marshal(answer)
	response.Body = io.NopCloser(bytes.NewReader(text))
	return response, err
}

func (c *Cluster) serve(raw *http.Request, body []byte) (any, error) {
	var version schema.GroupVersion
	parts := strings.Split(strings.Trim(raw.URL.Path, "/"), "/")
	switch {
	case raw.URL.Path == "/api":
		return metav1.APIVersions{Versions: []string{"v1"}}, nil
	case raw.URL.Path == "/apis":
		return c.groups(), nil
	case parts[0] == "api":
		version, parts = schema.GroupVersion{Version: parts[1]}, parts[2:]
	default:
		version, parts = schema.GroupVersion{Group: parts[1], Version: parts[2]}, parts[3:]
	}
	served := slices.DeleteFunc(c.resources(), func(r resource) bool { return r.GroupVersion() != version })
	if len(parts) == 0 && len(served) > 0 {
		list := metav1.APIResourceList{GroupVersion: version.String()}
		for _, r := range served {
			list.APIResources = append(list.APIResources, metav1.APIResource{Name: r.plural, Kind: r.Kind, Namespaced: r.namespaced})
		}
		return list, nil
	}
	r := request{Request: raw, body: body}
	if len(parts) > 2 && parts[0] == "namespaces" {
		r.namespace, parts = parts[1], parts[2:]
	}
	i := slices.IndexFunc(served, func(r resource) bool { return r.plural == parts[0] })
	if i < 0 {
		return nil, apierrors.NewNotFound(schema.GroupResource{}, raw.URL.Path)
	}
	r.resource = served[i]
	if len(parts) > 1 {
		r.name = parts[1]
	}
	return c.call(r)
}

func (c *Cluster) groups() metav1.APIGroupList {
	var list metav1.APIGroupList
	for _, r := range c.resources() {
		if r.Group != "" && !slices.ContainsFunc(list.Groups, func(g metav1.APIGroup) bool { return g.Name == r.Group }) {
			version := metav1.GroupVersionForDiscovery{GroupVersion: r.GroupVersion().String(), Version: r.Version}
			list.Groups = append(list.Groups, metav1.APIGroup{
				Name: r.Group, Versions: []metav1.GroupVersionForDiscovery{version}, PreferredVersion: version,
			})
		}
	}
	return list
}

func (c *Cluster) call(r request) (any, error) {
	switch {
	case r.Method == http.MethodDelete:
		return c.delete(r)
	case r.Method != http.MethodGet:
		return c.write(r)
	case r.name != "" && c.objects[r.key()] == nil:
		return nil, apierrors.NewNotFound(r.groupResource(), r.name)
	case r.name != "":
		return c.objects[r.key()], nil
	}
	selected, err := r.selector()
	if err != nil {
		return nil, err
	}
	if r.URL.Query().Get("watch") == "true" {
		return c.watch(r, selected)
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(r.GroupVersion().WithKind(r.Kind + "List"))
	list.SetResourceVersion(strconv.Itoa(len(c.history)))
	metadataOnly := strings.Contains(r.Header.Get("Accept"), "PartialObjectMetadata")
	if metadataOnly {
		list.SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind("PartialObjectMetadataList"))
	}
	for _, o := range c.sorted() {
		if !selected(o) {
			continue
		}
		if metadataOnly {
			o = &unstructured.Unstructured{Object: map[string]any{"metadata": o.Object["metadata"]}}
		}
		list.Items = append(list.Items, *o)
	}
	return list, nil
}

func (r request) selector() (func(*unstructured.Unstructured) bool, error) {
	byLabel, err := labels.Parse(r.URL.Query().Get("labelSelector"))
	if err != nil {
		return nil, err
	}
	byField, err := fields.ParseSelector(r.URL.Query().Get("fieldSelector"))
	return func(o *unstructured.Unstructured) bool {
		return o.GroupVersionKind() == r.GroupVersionKind && (r.namespace == "" || o.GetNamespace() == r.namespace) &&
			byLabel.Matches(labels.Set(o.GetLabels())) && byField.Matches(fields.Set{"metadata.name": o.GetName()})
	}, err
}

// watch streams the changes after the request's resource version.
func (c *Cluster) watch(r request, selected func(*unstructured.Unstructured) bool) (any, error) {
	next, err := strconv.Atoi(r.URL.Query().Get("resourceVersion"))
	if err != nil {
		return nil, err
	}
	reader, writer := io.Pipe()
	go func() {
		defer writer.Close()
		for {
			c.mu.Lock()
			events, grown := c.history[next:], c.grown
			c.mu.Unlock()
			next += len(events)
			for _, e := range events {
				if selected(e.Object) && json.NewEncoder(writer).Encode(e) != nil {
					return
				}
			}
			select {
			case <-grown:
			case <-r.Context().Done():
				return
			}
		}
	}()
	return reader, nil
}

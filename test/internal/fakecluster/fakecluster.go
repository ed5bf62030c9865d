// Package fakecluster is a stand-in for a Kubernetes API server, for tests of server-side apply that need no outside program.
// It merges fields with the server's own library, and collects garbage at once. It uses no network, so it runs under synctest.
package fakecluster

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

// A Cluster holds objects. It has the namespaces default and kube-system.
type Cluster struct {
	// Intercept, if set, sees each request first. A StatusError is sent as the answer, and any other error fails the connection.
	Intercept func(*http.Request) error
	// Changed, if set, is called for each change after it is stored, and may make others, as a controller does.
	Changed func(watch.EventType, *unstructured.Unstructured)

	mu      sync.Mutex
	objects map[key]*unstructured.Unstructured
	// history holds every change. An object's resource version is its place there, counted from 1.
	history  []event
	notified int
	// grown is closed and replaced whenever history grows.
	grown chan struct{}
}

type key struct {
	kind            schema.GroupKind
	namespace, name string
}

type event struct {
	Type   watch.EventType            `json:"type"`
	Object *unstructured.Unstructured `json:"object"`
}

func keyOf(o *unstructured.Unstructured) key {
	return key{o.GroupVersionKind().GroupKind(), o.GetNamespace(), o.GetName()}
}

// New returns a cluster with nothing of a user's on it.
func New() *Cluster {
	c := &Cluster{objects: map[key]*unstructured.Unstructured{}, grown: make(chan struct{})}
	for _, name := range []string{"default", "kube-system"} {
		namespace := map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": name}}
		c.store(nil, &unstructured.Unstructured{Object: namespace})
	}
	c.notified = len(c.history)
	return c
}

// Config returns the configuration of a client.
func (c *Cluster) Config() *rest.Config {
	content := rest.ContentConfig{ContentType: runtime.ContentTypeJSON}
	return &rest.Config{Host: "http://cluster.invalid", Transport: c, QPS: -1, ContentConfig: content}
}

// Objects returns a copy of every object, in order of kind, namespace and name.
func (c *Cluster) Objects() []*unstructured.Unstructured {
	c.mu.Lock()
	defer c.mu.Unlock()
	objects := c.sorted()
	for i, o := range objects {
		objects[i] = o.DeepCopy()
	}
	return objects
}

func (c *Cluster) sorted() []*unstructured.Unstructured {
	return slices.SortedFunc(maps.Values(c.objects), func(a, b *unstructured.Unstructured) int {
		return cmp.Or(cmp.Compare(a.GetKind(), b.GetKind()), cmp.Compare(a.GetNamespace(), b.GetNamespace()),
			cmp.Compare(a.GetName(), b.GetName()))
	})
}

// notify passes the changes that are new to Changed.
func (c *Cluster) notify() {
	c.mu.Lock()
	events := c.history[c.notified:]
	c.notified = len(c.history)
	c.mu.Unlock()
	for _, e := range events {
		if c.Changed != nil {
			c.Changed(e.Type, e.Object.DeepCopy())
		}
	}
}

// A resource is a kind that the cluster serves.
type resource struct {
	schema.GroupVersionKind
	plural     string
	namespaced bool
}

func (c *Cluster) resources() []resource {
	var all []resource
	add := func(apiVersion string, namespaced bool, kinds string) {
		for kind := range strings.FieldsSeq(kinds) {
			all = append(all, resource{schema.FromAPIVersionAndKind(apiVersion, kind), strings.ToLower(kind) + "s", namespaced})
		}
	}
	add("v1", true, "ConfigMap Secret Service ServiceAccount Pod PersistentVolumeClaim")
	add("v1", false, "Namespace Node PersistentVolume")
	add("apps/v1", true, "Deployment StatefulSet DaemonSet")
	add("batch/v1", true, "CronJob Job")
	add("autoscaling/v2", true, "HorizontalPodAutoscaler")
	add("coordination.k8s.io/v1", true, "Lease")
	add("rbac.authorization.k8s.io/v1", false, "ClusterRole")
	add("admissionregistration.k8s.io/v1", false, "ValidatingWebhookConfiguration")
	add("apiextensions.k8s.io/v1", false, "CustomResourceDefinition")
	for k, o := range c.objects {
		if k.kind.Kind == "CustomResourceDefinition" {
			group, _, _ := unstructured.NestedString(o.Object, "spec", "group")
			kind, _, _ := unstructured.NestedString(o.Object, "spec", "names", "kind")
			scope, _, _ := unstructured.NestedString(o.Object, "spec", "scope")
			add(group+"/v1", scope == "Namespaced", kind)
		}
	}
	return all
}

package fakecluster

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured/unstructuredscheme"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
)

// oneVersion converts nothing, since the cluster serves each kind in one version.
type oneVersion struct{ runtime.ObjectConvertor }

func (oneVersion) ConvertToVersion(o runtime.Object, _ runtime.GroupVersioner) (runtime.Object, error) {
	return o, nil
}

// defaults sets the one default that the tests depend on.
type defaults struct{}

func (defaults) Default(object runtime.Object) {
	o, _ := object.(*unstructured.Unstructured)
	spec, _ := o.Object["spec"].(map[string]any)
	if (o.GetKind() == "Deployment" || o.GetKind() == "StatefulSet") && spec != nil && spec["replicas"] == nil {
		spec["replicas"] = int64(1)
	}
}

func (r request) fieldManager() (*managedfields.FieldManager, error) {
	types := managedfields.NewDeducedTypeConverter()
	// Helm adds CRDs to the scheme, where a test links it, but client-go has no schema for them.
	if scheme.Scheme.Recognizes(r.GroupVersionKind) && r.Group != "apiextensions.k8s.io" {
		types = applyconfigurations.NewTypeConverter(scheme.Scheme)
	}
	creator := unstructuredscheme.NewUnstructuredCreator()
	return managedfields.NewDefaultCRDFieldManager(types, oneVersion{}, defaults{}, creator, r.GroupVersionKind, r.GroupVersion(), "", nil)
}

func (c *Cluster) write(r request) (any, error) {
	old, sent := c.objects[r.key()], &unstructured.Unstructured{}
	patch := types.PatchType(r.Header.Get("Content-Type"))
	if old == nil && (r.Method == http.MethodPut || patch == types.MergePatchType) {
		return nil, apierrors.NewNotFound(r.groupResource(), r.name)
	}
	if patch == types.MergePatchType {
		text, err := old.MarshalJSON()
		if err != nil {
			return nil, err
		}
		r.body, err = jsonpatch.MergePatch(text, r.body)
		if err != nil {
			return nil, err
		}
	}
	if err := sent.UnmarshalJSON(r.body); err != nil {
		return nil, err
	}
	sent.SetNamespace(r.namespace)
	switch {
	case r.Method == http.MethodPost && c.objects[keyOf(sent)] != nil:
		return nil, apierrors.NewAlreadyExists(r.groupResource(), sent.GetName())
	case r.namespaced && c.objects[key{kind: schema.GroupKind{Kind: "Namespace"}, name: r.namespace}] == nil:
		return nil, apierrors.NewNotFound(schema.GroupResource{Resource: "namespaces"}, r.namespace)
	case old != nil && sent.GetResourceVersion() != "" && sent.GetResourceVersion() != old.GetResourceVersion():
		return nil, apierrors.NewConflict(r.groupResource(), r.name, errors.New("the object has been modified"))
	}
	o, err := r.merge(old, sent, patch == types.ApplyPatchType)
	if err != nil {
		return nil, err
	}
	if err := checkImmutable(old, o); err != nil || r.URL.Query().Has("dryRun") {
		return o, err
	}
	return c.store(old, o), nil
}

// merge returns the object that a write leaves. As with a real server, an apply sets no status, and a controller's is not tracked.
func (r request) merge(old, sent *unstructured.Unstructured, apply bool) (*unstructured.Unstructured, error) {
	manager, err := r.fieldManager()
	if err != nil {
		return nil, err
	}
	base := &unstructured.Unstructured{}
	base.SetGroupVersionKind(r.GroupVersionKind)
	if old != nil {
		base = old.DeepCopy()
	}
	status := sent.Object["status"]
	if apply {
		status = base.Object["status"]
	}
	delete(base.Object, "status")
	delete(sent.Object, "status")
	var merged runtime.Object
	if name := cmp.Or(r.URL.Query().Get("fieldManager"), "unknown"); apply {
		merged, err = manager.Apply(base, sent, name, r.URL.Query().Get("force") == "true")
	} else {
		merged, err = manager.Update(base, sent, name)
	}
	if err != nil {
		return nil, err
	}
	o, _ := merged.(*unstructured.Unstructured)
	defaults{}.Default(o)
	if status != nil {
		o.Object["status"] = status
	}
	o.SetUID(base.GetUID())
	o.SetCreationTimestamp(base.GetCreationTimestamp())
	o.SetDeletionTimestamp(base.GetDeletionTimestamp())
	o.SetGeneration(base.GetGeneration())
	if !reflect.DeepEqual(o.Object["spec"], base.Object["spec"]) {
		o.SetGeneration(base.GetGeneration() + 1)
	}
	return o, nil
}

func checkImmutable(old, o *unstructured.Unstructured) error {
	name := map[string]string{
		"Deployment": "selector", "StatefulSet": "volumeClaimTemplates", "Job": "template", "PersistentVolumeClaim": "storageClassName",
	}[o.GetKind()]
	if old == nil || name == "" {
		return nil
	}
	before, _, _ := unstructured.NestedFieldNoCopy(old.Object, "spec", name)
	after, _, _ := unstructured.NestedFieldNoCopy(o.Object, "spec", name)
	if reflect.DeepEqual(before, after) {
		return nil
	}
	return apierrors.NewInvalid(keyOf(o).kind, o.GetName(),
		field.ErrorList{field.Forbidden(field.NewPath("spec", name), "field is immutable")})
}

// store keeps an object, which nothing may change afterwards, and returns it.
func (c *Cluster) store(old, o *unstructured.Unstructured) *unstructured.Unstructured {
	change := watch.Modified
	switch {
	case old == nil:
		change = watch.Added
		o.SetUID(types.UID("uid-" + strconv.Itoa(len(c.history)+1)))
	case o.GetDeletionTimestamp() != nil && len(o.GetFinalizers()) == 0:
		change = watch.Deleted
	default:
		o.SetResourceVersion(old.GetResourceVersion())
		if reflect.DeepEqual(old, o) {
			return old
		}
	}
	o.SetResourceVersion(strconv.Itoa(len(c.history) + 1))
	c.objects[keyOf(o)], c.history = o, append(c.history, event{change, o})
	close(c.grown)
	c.grown = make(chan struct{})
	if change == watch.Deleted {
		delete(c.objects, keyOf(o))
		c.collectGarbage(o)
	}
	return o
}

func (c *Cluster) delete(r request) (any, error) {
	old := c.objects[r.key()]
	if old == nil {
		return nil, apierrors.NewNotFound(r.groupResource(), r.name)
	}
	var options metav1.DeleteOptions
	if err := json.Unmarshal(r.body, &options); err != nil {
		return nil, err
	}
	if p := options.Preconditions; p != nil && p.ResourceVersion != nil && *p.ResourceVersion != old.GetResourceVersion() {
		return nil, apierrors.NewConflict(r.groupResource(), r.name, errors.New("the precondition failed"))
	}
	return c.terminate(old), nil
}

func (c *Cluster) terminate(old *unstructured.Unstructured) *unstructured.Unstructured {
	o := old.DeepCopy()
	o.SetDeletionTimestamp(new(metav1.Now()))
	return c.store(old, o)
}

// collectGarbage deletes what an object owned. That includes the claims of a StatefulSet with whenDeleted: Delete.
func (c *Cluster) collectGarbage(gone *unstructured.Unstructured) {
	policy, _, _ := unstructured.NestedString(gone.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
	for _, k := range slices.Collect(maps.Keys(c.objects)) {
		o := c.objects[k]
		if o == nil {
			continue
		}
		owned := slices.ContainsFunc(o.GetOwnerReferences(), func(r metav1.OwnerReference) bool { return r.UID == gone.GetUID() })
		if owned || (policy == "Delete" && k.kind.Kind == "PersistentVolumeClaim" && strings.Contains(k.name, "-"+gone.GetName()+"-")) {
			c.terminate(o)
		}
	}
}

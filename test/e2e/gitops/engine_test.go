//go:build e2e

package gitops

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// An engine is Flux or Argo CD. A sync object is one of its own, such as a Kustomization or an Application.
type engine interface {
	checkInstalled(t *testing.T)
	start(t *testing.T, c *cluster)
	// parent returns the objects, all with that name, that sync the tag "latest" of a repository.
	parent(name, url string) string
	// kinds returns the kinds of sync objects, as cluster.list takes them. A webhook would notify the parent of the first kind.
	kinds() []string
	// appliedBy reports whether an object is among those that a sync object has applied.
	appliedBy(object, owner *unstructured.Unstructured) bool
	// hasSynced reports whether an object of the parent has taken up the repository's digest.
	hasSynced(parent *unstructured.Unstructured, digest string) bool
	// unready says why a sync object is not ready, or returns nil. The others include its source.
	unready(object *unstructured.Unstructured, others []*unstructured.Unstructured) error
	// reconcileRequest returns the annotation that asks for a reconciliation.
	reconcileRequest() (key, value string)
	// reconciled reports whether the last such request has been handled.
	reconciled(object *unstructured.Unstructured) bool
}

// syncObjects returns the scenario's parent, and the sync objects that descend from it in at most that many steps.
func (s *scenario) syncObjects(steps int) []*unstructured.Unstructured {
	var found []*unstructured.Unstructured
	rest := s.list(s.T, s.engine.kinds()...)
	belongs := func(object *unstructured.Unstructured) bool { return object.GetName() == s.parentName() }
	for range steps + 1 {
		for _, object := range rest {
			if belongs(object) {
				found = append(found, object)
			}
		}
		rest = slices.DeleteFunc(rest, belongs)
		owners := slices.Clone(found)
		belongs = func(object *unstructured.Unstructured) bool {
			return slices.ContainsFunc(owners, func(owner *unstructured.Unstructured) bool { return s.engine.appliedBy(object, owner) })
		}
	}
	return found
}

// allSteps is more than lie between the parent and any sync object that descends from it.
const allSteps = 5

// allSyncObjects returns the scenario's parent, and every sync object that descends from it.
func (s *scenario) allSyncObjects() []*unstructured.Unstructured { return s.syncObjects(allSteps) }

// unreadySyncObjects says which sync objects are not ready, or have yet to take up the last commit.
func (s *scenario) unreadySyncObjects() error {
	var errs []error
	objects := s.allSyncObjects()
	for _, object := range objects {
		if err := s.engine.unready(object, objects); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", describe(object), err))
		}
		if object.GetName() == s.parentName() && !s.engine.hasSynced(object, s.head) {
			errs = append(errs, fmt.Errorf("%s has not synced the last commit", describe(object)))
		}
	}
	return errors.Join(errs...)
}

// statusNames returns nil if the parent, or a sync object of the committed file, is not ready and names a cause.
func (s *scenario) statusNames(cause *regexp.Regexp) error {
	objects := s.syncObjects(1)
	for _, object := range objects {
		if err := s.engine.unready(object, objects); err != nil && cause.MatchString(err.Error()) {
			return nil
		}
	}
	return errors.Join(fmt.Errorf("no status matches %q", cause), s.unreadySyncObjects())
}

func (s *scenario) requestReconciliation(object *unstructured.Unstructured) {
	key, value := s.engine.reconcileRequest()
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, key, value)
	s.Must(client.IgnoreNotFound(s.objects.Patch(s.Context(), object, client.RawPatch(types.MergePatchType, patch))))
}

// reconcileAll has every sync object reconciled once more, as the passing of its interval would.
func (s *scenario) reconcileAll() {
	s.Helper()
	s.reconcileWithin(allSteps)
}

// reconcileWithin does so for the parent, and the sync objects that descend from it in at most that many steps.
func (s *scenario) reconcileWithin(steps int) {
	s.Helper()
	for _, object := range s.syncObjects(steps) {
		s.requestReconciliation(object)
	}
	await(s.T, "every sync object is reconciled again", func() error {
		for _, object := range s.syncObjects(steps) {
			if !s.engine.reconciled(object) {
				return fmt.Errorf("%s is not", describe(object))
			}
		}
		return nil
	})
}

type condition struct{ Type, Status, Reason, Message string }

func conditionsOf(object *unstructured.Unstructured) []condition {
	items, _, _ := unstructured.NestedSlice(object.Object, "status", "conditions")
	var conditions []condition
	for _, item := range items {
		fields, _ := item.(map[string]any)
		c := &unstructured.Unstructured{Object: fields}
		conditions = append(conditions, condition{field(c, "type"), field(c, "status"), field(c, "reason"), field(c, "message")})
	}
	return conditions
}

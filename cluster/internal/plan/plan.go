// Package plan reads a bundle's objects and orders them into steps, which Apply, Flux or Argo CD then applies to a cluster. It also
// adapts the objects to a site: its registry, its facts and its generated certificates.
package plan

import (
	"bytes"
	"maps"
	"slices"

	"github.com/fluxcd/pkg/ssa/utils"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/problem"
)

// A Step is a component that has Kubernetes objects.
type Step struct {
	Name, Path string
	Objects    []*unstructured.Unstructured
	// Hooks holds the component's Helm hooks, in the order in which Helm runs them.
	Hooks []*unstructured.Unstructured
	// Needs holds the steps that this one depends on directly, or through components that have no objects.
	Needs []*Step
	// Blocked is true if the step cannot become healthy until a later step is applied, so that nothing may wait for it.
	Blocked bool

	// earlier holds all the steps that this one depends on, directly or not.
	earlier map[*Step]bool
}

// Follows reports whether s depends on other, directly or not.
func (s *Step) Follows(other *Step) bool { return s.earlier[other] }

// All returns the step's objects and hooks.
func (s *Step) All() []*unstructured.Unstructured { return slices.Concat(s.Objects, s.Hooks) }

// Objects returns the objects of all steps, without their hooks.
func Objects(steps []*Step) (objects []*unstructured.Unstructured) {
	for _, step := range steps {
		objects = append(objects, step.Objects...)
	}
	return objects
}

// All returns the objects and hooks of all steps.
func All(steps []*Step) (objects []*unstructured.Unstructured) {
	for _, step := range steps {
		objects = append(objects, step.All()...)
	}
	return objects
}

// StepsWithHooks returns a bundle's steps, each after those that it depends on. It returns an error if its images are not pinned.
func StepsWithHooks(b *bundle.Bundle) ([]*Step, error) {
	if b.Unpinned {
		return nil, problem.WithHints(
			problem.BadInputf("%s %s is a draft whose images are not pinned by digest, so it cannot be applied", b.Name, b.Version),
			problem.Hint{To: "pin them", Use: "PinnedBuild"})
	}
	var steps []*Step
	// stepsFor maps a component to its step or, if it has no objects, to the steps that it depends on.
	stepsFor := map[string][]*Step{}
	for _, c := range b.Components {
		var needs []*Step
		for _, name := range c.Needs {
			needed, ok := stepsFor[name]
			if !ok {
				return nil, problem.BadInputf("the bundle is damaged: %s needs %q, which does not come before it", c.Name, name)
			}
			for _, need := range needed {
				if !slices.Contains(needs, need) {
					needs = append(needs, need)
				}
			}
		}
		stepsFor[c.Name] = needs
		objects, err := ReadObjects(b, c)
		if err != nil {
			return nil, err
		}
		if c.Path == "" && objects == nil {
			continue
		}
		step := newStep(c, objects, needs)
		steps, stepsFor[c.Name] = append(steps, step), []*Step{step}
	}
	markBlocked(steps)
	for _, step := range steps {
		step.separateHooks()
	}
	return steps, nil
}

// ReadObjects returns a component's objects and hooks. Unlike StepsWithHooks, it accepts a bundle whose images are not pinned.
func ReadObjects(b *bundle.Bundle, c bundle.Component) ([]*unstructured.Unstructured, error) {
	var all []*unstructured.Unstructured
	for _, file := range []string{bundle.ObjectsFileName(c.Name), bundle.HooksFileName(c.Name)} {
		objects, err := utils.ReadObjects(bytes.NewReader(b.File(file)))
		if err != nil {
			return nil, problem.BadInputf("the bundle is damaged: %s: %w", file, err)
		}
		all = append(all, objects...)
	}
	return all, nil
}

func newStep(c bundle.Component, objects []*unstructured.Unstructured, needs []*Step) *Step {
	step := &Step{Name: c.Name, Path: c.Path, Objects: objects, Needs: needs, earlier: map[*Step]bool{}}
	for _, need := range needs {
		step.earlier[need] = true
		maps.Copy(step.earlier, need.earlier)
	}
	return step
}

// markBlocked finds the pods that refer to an object of a later step, as when an overlay mounts its own ConfigMap in CoreDNS. It marks
// the pod's step and every step between the two, because waiting for any of them would never end.
func markBlocked(steps []*Step) {
	suppliers := map[ID]*Step{}
	for _, step := range steps {
		for _, o := range step.Objects {
			suppliers[IDOf(o)] = step
		}
	}
	for _, step := range steps {
		// Nothing waits for a CronJob's pods, so they block nothing.
		for _, id := range step.referencesOf(PodOf) {
			supplier := suppliers[id]
			if supplier == nil || !supplier.Follows(step) {
				continue
			}
			for between := range supplier.earlier {
				between.Blocked = between.Blocked || between == step || between.Follows(step)
			}
		}
	}
}

// References returns the objects that the step's pods refer to.
func (s *Step) References() []ID { return s.referencesOf(AnyPodOf) }

func (s *Step) referencesOf(podOf func(*unstructured.Unstructured) *corev1.PodSpec) []ID {
	var ids []ID
	for _, o := range s.All() {
		if pod := podOf(o); pod != nil {
			ids = append(ids, references(o.GetNamespace(), pod)...)
		}
	}
	return ids
}

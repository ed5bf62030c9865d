// Package plan turns a bundle into the steps in which its objects go onto a
// cluster, whether Waybill, Flux or Argo CD takes them there.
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

// A Step is a component that has objects.
type Step struct {
	Name, Path string
	Objects    []*unstructured.Unstructured
	// Hooks is filled only by StepsWithHooks.
	Hooks []*unstructured.Unstructured
	// Needs holds the nearest earlier steps, also through components that have no objects.
	Needs []*Step
	// Starved says that it cannot be healthy until a step that needs it is applied.
	Starved bool

	earlier map[*Step]bool
}

// Follows reports whether s needs other, directly or not.
func (s *Step) Follows(other *Step) bool { return s.earlier[other] }

// All returns the step's objects and hooks.
func (s *Step) All() []*unstructured.Unstructured { return slices.Concat(s.Objects, s.Hooks) }

// Steps returns a bundle's steps, each after those that it needs. It refuses a draft.
func Steps(b *bundle.Bundle) ([]*Step, error) { return stepsOf(b, bundle.ObjectsFileName) }

// stepsOf reads each component's objects from the files that fileNames give it.
func stepsOf(b *bundle.Bundle, fileNames ...func(component string) string) ([]*Step, error) {
	if b.Unpinned {
		return nil, problem.BadInputf("%s %s is a draft whose images go by tag, so it goes onto no cluster; build it without --unpinned", b.Name, b.Version)
	}
	var steps []*Step
	// What it means to need a component: its own step, or else the steps that it needs.
	standsFor := map[string][]*Step{}
	for _, c := range b.Components {
		var needs []*Step
		for _, name := range c.Needs {
			through, ok := standsFor[name]
			if !ok {
				return nil, problem.BadInputf("the bundle is damaged: %s needs %q, which does not come before it", c.Name, name)
			}
			for _, need := range through {
				if !slices.Contains(needs, need) {
					needs = append(needs, need)
				}
			}
		}
		standsFor[c.Name] = needs
		objects, err := readObjects(b, c, fileNames)
		if err != nil {
			return nil, err
		}
		if c.Path == "" && objects == nil {
			continue
		}
		step := newStep(c, objects, needs)
		steps, standsFor[c.Name] = append(steps, step), []*Step{step}
	}
	markStarved(steps)
	return steps, nil
}

func readObjects(b *bundle.Bundle, c bundle.Component, fileNames []func(string) string) ([]*unstructured.Unstructured, error) {
	var all []*unstructured.Unstructured
	for _, fileName := range fileNames {
		file := fileName(c.Name)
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

// markStarved finds the pods that read an object of a later step, as when an
// overlay mounts its own ConfigMap in CoreDNS. To wait for them, or for any
// step on the way to that object, would be to wait for ever.
func markStarved(steps []*Step) {
	suppliers := map[ID]*Step{}
	for _, step := range steps {
		for _, o := range step.Objects {
			suppliers[IDOf(o)] = step
		}
	}
	for _, step := range steps {
		// No wait is for a CronJob's pod.
		for _, id := range step.readsOf(PodOf) {
			supplier := suppliers[id]
			if supplier == nil || !supplier.Follows(step) {
				continue
			}
			for between := range supplier.earlier {
				between.Starved = between.Starved || between == step || between.Follows(step)
			}
		}
	}
}

// Reads returns the objects that the step's pods name.
func (s *Step) Reads() []ID { return s.readsOf(AnyPodOf) }

func (s *Step) readsOf(podOf func(*unstructured.Unstructured) *corev1.PodSpec) []ID {
	var ids []ID
	for _, o := range s.All() {
		if pod := podOf(o); pod != nil {
			ids = append(ids, reads(o.GetNamespace(), pod)...)
		}
	}
	return ids
}

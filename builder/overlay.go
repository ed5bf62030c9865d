package builder

import (
	"slices"

	"github.com/waybill-dev/waybill/builder/internal/host"
	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/builder/internal/overlay"
	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

// twinAnnotation marks a hook that goes through the overlays in the place of its namesake.
const twinAnnotation = "waybill.dev/twin"

// applyOverlays changes the release's objects and host files. kustomize takes no two objects
// of one name, so hooks that share theirs go through it again, each in its namesake's place.
func (j *job) applyOverlays(overlays []*overlay.Overlay) {
	if len(overlays) == 0 {
		return
	}
	objects, waiting := object.SplitTwins(j.content.Objects)
	var patched []*object.Object
	for len(waiting) > 0 {
		var twins []*object.Object
		twins, waiting = object.SplitTwins(waiting)
		patched = append(patched, j.overlayTwins(overlays, objects, twins)...)
	}
	objects, problems := j.overlay(overlays, objects, j.content.Groups)
	j.content.Objects = slices.Concat(objects, patched)
	j.problems.Add(problems...)
}

func (j *job) overlay(overlays []*overlay.Overlay, objects []*object.Object, groups []*host.Group) ([]*object.Object, problem.List) {
	var problems problem.List
	// After a failure, what is missing would make later patches miss too.
	for i := 0; i < len(overlays) && !problems.Failed(); i++ {
		var more problem.List
		objects, more = overlays[i].Apply(objects, groups, j.plan.On, j.plan.Taken())
		problems.Add(more...)
	}
	return objects, problems
}

// overlayTwins returns the twins as the overlays leave them. It changes nothing else.
func (j *job) overlayTwins(overlays []*overlay.Overlay, objects, twins []*object.Object) []*object.Object {
	replaced := map[object.ID]bool{}
	for _, twin := range twins {
		replaced[twin.ID()] = true
		twin.Annotate(twinAnnotation, "true")
	}
	trial := slices.Clone(twins)
	for _, o := range objects {
		if !replaced[o.ID()] {
			trial = append(trial, &object.Object{Node: yamlfile.Clone(o.Node), Component: o.Component, Origin: o.Origin})
		}
	}
	var groups []*host.Group
	for _, group := range j.content.Groups {
		groups = append(groups, group.Clone())
	}
	trial, problems := j.overlay(overlays, trial, groups)
	j.problems.Add(problems...)
	twins = slices.DeleteFunc(trial, func(o *object.Object) bool { return o.Annotation(twinAnnotation) == "" })
	for _, twin := range twins {
		twin.Annotate(twinAnnotation, "")
	}
	return twins
}

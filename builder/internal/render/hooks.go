package render

import (
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/builder/internal/release"
	"github.com/waybill-dev/waybill/builder/internal/secret"
	"github.com/waybill-dev/waybill/problem"
)

// filterHooks drops test, delete and rollback hooks, which Flux would apply as ordinary objects. Install and upgrade hooks stay, for
// Waybill, Helm and Argo CD to run.
func filterHooks(objects []*object.Object, exceptions release.Exceptions) ([]*object.Object, problem.List) {
	var (
		problems   problem.List
		otherHooks []*object.Object
	)
	warn := func(o *object.Object, consequence, advice string) {
		if !exceptions.Allows(release.Hook, o.Kind(), o.Name()) {
			problems.Add(problem.Warnf(o.Origin, "%s is a %s hook, %s", o, o.Annotation(object.HookAnnotation), consequence).
				WithFix("%s, and add %s to the component; or switch it off in the chart's values",
					advice, release.Hook.Allow(o.Kind(), o.Name())))
		}
	}
	objects = slices.DeleteFunc(objects, func(o *object.Object) bool {
		switch events := o.Annotation(object.HookAnnotation); {
		case events == "", o.IsSecret() && secret.HasMarker(o):
			return false
		case o.IsUnusedHook() && (strings.Contains(events, "-delete") || strings.Contains(events, "-rollback")):
			warn(o, "and is left out", "do its work by hand at that point")
			return true
		case o.IsUnusedHook():
			problems.Add(problem.Notef(o.Origin, "%s is a %s hook, and is left out", o, events))
			return true
		}
		o.Annotate(object.HookAnnotation, strings.Join(o.HookEvents(), ","))
		if o.Kind() == "Job" || o.Kind() == "Pod" {
			// Jobs and Pods are immutable, so the next release has to replace them.
			o.Annotate("kustomize.toolkit.fluxcd.io/force", "enabled")
			warn(o, "which Waybill, Helm and Argo CD run as a hook, but Flux applies it with the other objects",
				"under Flux, check that it can run at any point")
		} else {
			otherHooks = append(otherHooks, o)
		}
		return false
	})
	if otherHooks != nil {
		names := make([]string, len(otherHooks))
		for i, o := range otherHooks {
			names[i] = o.Kind() + "/" + o.Name()
		}
		problems.Add(problem.Notef(otherHooks[0].Origin, "Flux applies these install hooks with the other objects: %s",
			strings.Join(names, ", ")))
	}
	return objects, problems
}

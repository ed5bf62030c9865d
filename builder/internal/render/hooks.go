package render

import (
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/builder/internal/release"
	"github.com/waybill-dev/waybill/builder/internal/secret"
	"github.com/waybill-dev/waybill/problem"
)

// filterHooks drops test, delete and rollback hooks, which nothing would run. Install and upgrade hooks stay.
func filterHooks(objects []*object.Object, exceptions release.Exceptions) ([]*object.Object, problem.List) {
	var problems problem.List
	objects = slices.DeleteFunc(objects, func(o *object.Object) bool {
		switch events := o.Annotation(object.HookAnnotation); {
		case events == "", o.IsSecret() && object.AnyScalar(o.Node, secret.IsMarker):
			return false
		case o.IsUnusedHook() && (strings.Contains(events, "-delete") || strings.Contains(events, "-rollback")):
			if !exceptions.Allows(release.Hook, o.Kind(), o.Name()) {
				problems.Add(problem.Warnf(o.Origin, "%s is a %s hook, and is left out", o, events).
					WithFix("do its work by hand at that point, and add %s to the component; or switch it off in the chart's values",
						release.Hook.Allow(o.Kind(), o.Name())))
			}
			return true
		case o.IsUnusedHook():
			problems.Add(problem.Notef(o.Origin, "%s is a %s hook, and is left out", o, events))
			return true
		}
		o.Annotate(object.HookAnnotation, strings.Join(o.HookEvents(), ","))
		if o.Kind() == "Job" || o.Kind() == "Pod" {
			// Jobs and Pods are immutable, so a Kustomization that syncs manifests/ directly has to replace them.
			o.Annotate("kustomize.toolkit.fluxcd.io/force", "enabled")
		}
		return false
	})
	return objects, problems
}

package render

import (
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/builder/internal/release"
	"github.com/waybill-dev/waybill/internal/problem"
)

const hookAnnotation = "helm.sh/hook"

// installEvents returns those of an object's hooks that run as a release is installed or upgraded.
func installEvents(o *object.Object) []string {
	var events []string
	for event := range strings.SplitSeq(strings.ToLower(o.Annotation(hookAnnotation)), ",") {
		if event = strings.TrimSpace(event); strings.HasSuffix(event, "-install") || strings.HasSuffix(event, "-upgrade") {
			events = append(events, event)
		}
	}
	return events
}

func isDroppedHook(o *object.Object) bool {
	return o.Annotation(hookAnnotation) != "" && installEvents(o) == nil
}

// settleHooks drops test, delete and rollback hooks, which Flux would apply as
// ordinary objects. Install and upgrade hooks stay, for Helm and Argo CD to run.
func settleHooks(objects []*object.Object, exceptions release.Exceptions) ([]*object.Object, problem.List) {
	var (
		problems problem.List
		passive  []*object.Object
	)
	warn := func(o *object.Object, fate, advice string) {
		if !exceptions.Allows(release.Hook, o.Kind(), o.Name()) {
			problems.Add(problem.Warnf(o.Origin, "%s is a %s hook, %s", o, o.Annotation(hookAnnotation), fate).
				WithFix("%s, and add `allow: [%s/%s]` to the component; or switch it off in the chart's values", advice, o.Kind(), o.Name()))
		}
	}
	objects = slices.DeleteFunc(objects, func(o *object.Object) bool {
		hooks := o.Annotation(hookAnnotation)
		switch {
		case hooks == "":
			return false
		case isDroppedHook(o) && strings.HasPrefix(hooks, "test"):
			problems.Add(problem.Notef(o.Origin, "%s is a %s hook, and is left out", o, hooks))
			return true
		case isDroppedHook(o):
			warn(o, "and is left out", "do its work by hand at that point")
			return true
		}
		o.Annotate(hookAnnotation, strings.Join(installEvents(o), ","))
		if o.Kind() == "Job" || o.Kind() == "Pod" {
			// These cannot be changed, so the next release has to replace them.
			o.Annotate("kustomize.toolkit.fluxcd.io/force", "enabled")
			warn(o, "which Helm and Argo CD run as one, but Flux applies it with the other objects", "check that it can run at any point")
		} else {
			passive = append(passive, o)
		}
		return false
	})
	if passive != nil {
		names := make([]string, len(passive))
		for i, o := range passive {
			names[i] = o.Kind() + "/" + o.Name()
		}
		problems.Add(problem.Notef(passive[0].Origin, "Flux applies these install hooks with the other objects: %s", strings.Join(names, ", ")))
	}
	return objects, problems
}

package render

import (
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/object"
	"github.com/waybill-dev/waybill/builder/internal/release"
	"github.com/waybill-dev/waybill/builder/internal/secret"
	"github.com/waybill-dev/waybill/internal/yamlfile"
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

// renderUpgrade renders a chart as `helm upgrade` does, if that could produce different hooks. It returns nil if it could not, or if the
// chart fails because it finds no Secret from an earlier install. The install's hooks are then used.
func renderUpgrade(chart secret.Chart) *secret.Rendering {
	if !chart.Files.Mentions(object.HookAnnotation) || !chart.Files.Mentions("IsUpgrade", "IsInstall", "Release.Revision") {
		return nil
	}
	chart.Request.IsUpgrade, chart.Request.CheckSchema = true, false
	upgrade, _ := secret.Render(chart) // nil on an error
	return upgrade
}

// mergeUpgradeHooks returns the install's objects, with each upgrade hook as the upgrade renders it.
func mergeUpgradeHooks(install, upgrade *secret.Rendering) ([]*object.Object, problem.List) {
	var (
		added    []*object.Object
		problems = upgrade.Problems
		same     = map[*object.Object]bool{}
	)
	for _, hook := range upgrade.Objects {
		if eventsAt(hook, "upgrade") == "" {
			continue
		}
		isNondeterministic := upgrade.Generates(hook) || slices.Contains(upgrade.Nondeterministic, hook)
		i := slices.IndexFunc(install.Objects, func(o *object.Object) bool {
			return o.ID() == hook.ID() && eventsAt(o, "upgrade") != "" && (isNondeterministic || yamlfile.Equal(o.Node, hook.Node))
		})
		switch {
		case i >= 0:
			same[install.Objects[i]] = true
		case isNondeterministic:
			problems.Add(problem.Errorf(hook.Origin,
				"%s is a hook that only an upgrade renders, and it uses random values or the clock", hook).
				WithFix("set the chart's value for it, or switch the hook off"))
		default:
			hook.Annotate(object.HookAnnotation, eventsAt(hook, "upgrade"))
			added = append(added, hook)
		}
	}
	objects := slices.DeleteFunc(slices.Clone(install.Objects), func(o *object.Object) bool {
		if same[o] || eventsAt(o, "upgrade") == "" || install.Generates(o) {
			return false
		}
		o.Annotate(object.HookAnnotation, eventsAt(o, "install"))
		return !o.IsHook()
	})
	return append(objects, added...), problems
}

// eventsAt returns a hook's events at an install or at an upgrade, as its annotation lists them.
func eventsAt(o *object.Object, action string) string {
	return strings.Join(slices.DeleteFunc(o.HookEvents(), func(event string) bool { return !strings.HasSuffix(event, action) }), ",")
}

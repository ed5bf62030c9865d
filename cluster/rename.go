package cluster

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/cluster/internal/inventory"
	"github.com/waybill-dev/waybill/cluster/internal/plan"
	"github.com/waybill-dev/waybill/problem"
)

func renameHint() problem.Hint {
	return problem.Hint{To: "give the release's former name", Use: "RenamedFrom", Value: "NAME"}
}

// inheritFormerName merges the inventory of the release's former name into record.
func (a *applier) inheritFormerName(record *inventory.Inventory) error {
	record.RenamedFrom = cmp.Or(a.RenamedFrom, record.RenamedFrom)
	if record.RenamedFrom == "" && a.Adopt && record.Format == 0 {
		record.RenamedFrom = a.findFormerName()
	}
	former := a.owners.releases[record.RenamedFrom]
	if former == nil {
		if a.RenamedFrom != "" && record.Format == 0 {
			return problem.WithHints(
				problem.BadInputf("the namespace %s has no inventory of a release named %s", a.Namespace, a.RenamedFrom), renameHint())
		}
		record.RenamedFrom = ""
		return nil
	}
	a.notef("%s takes over the objects and settings of its former name %s", a.bundle.Name, former.Name)
	if record.Format == 0 {
		record.Format, record.ImagePrefix, record.ImagePullSecrets = former.Format, former.ImagePrefix, former.ImagePullSecrets
	}
	components := map[string]inventory.Component{}
	maps.Copy(components, former.Components)
	maps.Copy(components, record.Components)
	record.Components, record.Objects = components, append(record.Objects, without(former.Objects, record.Objects)...)
	return nil
}

// takeFromFormerName marks every object of the former name for adoption. That includes objects that already have the new name's label, as
// they do after an interrupted rename.
func (a *applier) takeFromFormerName(name string) {
	former := releaseOwner(name)
	for id, stored := range a.snapshot {
		from := a.otherOwner(id, stored)
		if from == former || (from.Tool == "" && a.owners.listedBy[id] == name && !id.IsNamespaceOrCRD()) {
			a.owners.adopted[id] = former
		}
	}
}

// findLeftoverFields looks for objects of this release in which another release still owns fields, which inventory format 1 allowed. The
// other release may still be in use, so its fields are taken over only if the options ask for that.
func (a *applier) findLeftoverFields() {
	left := map[string][]string{}
	for _, o := range plan.Objects(a.steps) {
		id := plan.IDOf(o)
		stored := a.snapshot[id]
		if _, taken := a.owners.adopted[id]; taken || stored == nil || id.IsNamespaceOrCRD() || isSkipped(o, stored) {
			continue
		}
		for _, entry := range stored.GetManagedFields() {
			name, isRelease := strings.CutPrefix(entry.Manager, fieldManagerPrefix)
			switch {
			case !isRelease || name == a.bundle.Name:
			case a.Adopt || name == a.RenamedFrom:
				a.owners.adopted[id] = releaseOwner(name)
			default:
				left[name] = append(left[name], id.String())
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(left)) {
		objects := shortList(left[name])
		a.emit(problem.Warnf("", "fields that the release %s set stay in %s, even if %s lacks them", name, objects, a.bundle.Name).
			WithHint(problem.Hint{To: "remove them if that is this release's former name", Use: "RenamedFrom", Value: name}))
		a.emit(problem.Notef("", "%s may instead be a different release", name).
			WithHint(problem.Hint{To: "remove its fields in that case", Use: "Adopt"}))
	}
}

// findFormerName returns the name of a release that this one replaces entirely, or "". This release must have all of its objects, or all
// of its components and workloads. If they have less in common, the other release may still be in use.
func (a *applier) findFormerName() string {
	for _, name := range slices.Sorted(maps.Keys(a.owners.releases)) {
		other := a.owners.releases[name]
		left := without(other.Objects, a.entries())
		componentLeft := slices.ContainsFunc(other.Objects, func(entry inventory.Entry) bool {
			return !slices.ContainsFunc(a.steps, func(step *plan.Step) bool { return step.Name == entry.Component })
		})
		takesAll := len(left) == 0 &&
			slices.ContainsFunc(other.Objects, func(entry inventory.Entry) bool { return !entry.IsNamespaceOrCRD() })
		takesWorkloads := slices.ContainsFunc(other.Objects, isWorkload) && !slices.ContainsFunc(left, mayRun)
		if takesAll || (takesWorkloads && !componentLeft) {
			return name
		}
	}
	return ""
}

func isWorkload(entry inventory.Entry) bool { return entry.Group == "apps" }

// mayRun reports whether an object may run pods. Any custom resource may, through its operator.
func mayRun(entry inventory.Entry) bool {
	builtin := !strings.Contains(entry.Group, ".") || strings.HasSuffix(entry.Group, ".k8s.io")
	return !entry.Hook && (isWorkload(entry) || entry.IsPod() || entry.Kind == "CronJob" || !builtin)
}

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

func renameHint(name string) problem.Hint {
	return problem.Hint{To: "give the release's former name", Use: "RenamedFrom", Value: name}
}

// inheritFormerName adds to a renamed release's inventory all that its former name's holds.
func (a *applier) inheritFormerName(record *inventory.Inventory) error {
	record.RenamedFrom = cmp.Or(a.RenamedFrom, record.RenamedFrom)
	if record.RenamedFrom == "" && a.Adopt && record.Format == 0 {
		record.RenamedFrom = a.findFormerName()
	}
	former := a.owners.releases[record.RenamedFrom]
	if former == nil {
		if a.RenamedFrom != "" && record.Format == 0 {
			return problem.WithHints(
				problem.BadInputf("the namespace %s has no inventory of a release named %s", a.Namespace, a.RenamedFrom), renameHint("NAME"))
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

// takeFromFormerName notes every object of a former name as one to take over. That includes
// those that have our label already, as after a rename that was cut short.
func (a *applier) takeFromFormerName(name string) {
	former := releaseOwner(name)
	for id, stored := range a.surveyed {
		from := a.otherOwner(id, stored)
		if from == former || (from.Tool == "" && a.owners.listedBy[id] == name && !id.IsNamespaceOrCRD()) {
			a.owners.taken[id] = former
		}
	}
}

// findLeftFields looks for objects of ours in which another release still has fields, as format 1 allowed.
// That release may be in use, so they are taken only if the user says so.
func (a *applier) findLeftFields() {
	left := map[string][]string{}
	for _, step := range a.steps {
		for _, o := range step.Objects {
			id := plan.IDOf(o)
			stored := a.surveyed[id]
			if _, taken := a.owners.taken[id]; taken || stored == nil || id.IsNamespaceOrCRD() || isSkipped(o, stored) {
				continue
			}
			for _, entry := range stored.GetManagedFields() {
				switch name, isRelease := strings.CutPrefix(entry.Manager, fieldManagerPrefix); {
				case !isRelease || name == a.bundle.Name:
				case a.Adopt || name == a.RenamedFrom:
					a.owners.taken[id] = releaseOwner(name)
				default:
					left[name] = append(left[name], id.String())
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(left)) {
		a.emit(problem.Warnf("", "fields that the release %s set stay in %s, even if %s lacks them", name, abridge(left[name]), a.bundle.Name).
			WithHint(problem.Hint{To: "remove them if that is this release's former name", Use: "RenamedFrom", Value: name}))
		a.emit(problem.Notef("", "%s may also be a different release", name).WithHint(problem.Hint{To: "remove its fields then", Use: "Adopt"}))
	}
}

// findFormerName returns the release that this one replaces as a whole: it has every component of that release,
// and all of its workloads. With less in common, the other release may still be in use, and must lose nothing more.
func (a *applier) findFormerName() string {
	for _, name := range slices.Sorted(maps.Keys(a.owners.releases)) {
		other := a.owners.releases[name]
		left := without(other.Objects, a.entries())
		componentLeft := slices.ContainsFunc(other.Objects, func(entry inventory.Entry) bool {
			return !slices.ContainsFunc(a.steps, func(step *plan.Step) bool { return step.Name == entry.Component })
		})
		takesAll := len(left) == 0 && slices.ContainsFunc(other.Objects, func(entry inventory.Entry) bool { return !entry.IsNamespaceOrCRD() })
		takesWorkloads := slices.ContainsFunc(other.Objects, isWorkload) && !slices.ContainsFunc(left, mayRun)
		if takesAll || (takesWorkloads && !componentLeft) {
			return name
		}
	}
	return ""
}

func isWorkload(entry inventory.Entry) bool { return entry.Group == "apps" }

// mayRun counts every custom resource, since an operator may run pods for it.
func mayRun(entry inventory.Entry) bool {
	builtin := !strings.Contains(entry.Group, ".") || strings.HasSuffix(entry.Group, ".k8s.io")
	return !entry.Hook && (isWorkload(entry) || entry.IsPod() || entry.Kind == "CronJob" || !builtin)
}

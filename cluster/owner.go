package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/ssa/utils"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/waybill-dev/waybill/cluster/internal/inventory"
	"github.com/waybill-dev/waybill/cluster/internal/live"
	"github.com/waybill-dev/waybill/cluster/internal/plan"
	"github.com/waybill-dev/waybill/internal/owner"
	"github.com/waybill-dev/waybill/problem"
)

// ownership says whose the surveyed objects are.
type ownership struct {
	// releases holds the other releases' inventories, and listedBy names one of them for each object that they list.
	releases map[string]*inventory.Inventory
	listedBy map[plan.ID]string
	// listed holds the objects of this release's inventory.
	listed map[plan.ID]bool
	// taken holds the objects that this apply has to take over, each with its owner.
	taken map[plan.ID]owner.Owner
	// shared holds others' Namespaces and CRDs that already are as the release has them, and so are left alone.
	shared map[plan.ID]owner.Owner
}

func (o *ownership) isShared(id plan.ID) bool {
	_, ok := o.shared[id]
	return ok
}

func releaseOwner(name string) owner.Owner { return owner.Owner{Tool: owner.Waybill, Name: name} }

// readOtherReleases reads their inventories only where they could matter, so that a damaged one stops little.
func (a *applier) readOtherReleases(ctx context.Context, record *inventory.Inventory, kinds *live.Kinds) (err error) {
	a.owners = ownership{listedBy: map[plan.ID]string{}, listed: map[plan.ID]bool{}}
	for _, entry := range record.Objects {
		a.owners.listed[entry.ID] = true
	}
	needed := a.Adopt || a.RenamedFrom != "" || record.RenamedFrom != "" || len(without(record.Objects, a.entries())) > 0
	for id, stored := range a.surveyed {
		label := stored.GetLabels()[releaseLabel]
		needed = needed || (label != "" && label != a.bundle.Name) || (id.IsCRD() && !a.owners.listed[id])
	}
	if !needed {
		return nil
	}
	if a.owners.releases, err = a.inventories.Others(ctx, a.bundle.Name); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(a.owners.releases)) {
		other := a.owners.releases[name]
		if err := canonicalize(other, kinds); err != nil {
			return err
		}
		for _, entry := range other.Objects {
			a.owners.listedBy[entry.ID] = name
		}
	}
	return nil
}

// otherOwner returns the owner of a live object, unless that is this release or nobody.
func (a *applier) otherOwner(id plan.ID, stored *unstructured.Unstructured) owner.Owner {
	if tool := owner.Of(a.manager.OthersMetadata(stored)); tool.Tool != "" {
		return tool
	}
	label, listedBy := stored.GetLabels()[releaseLabel], a.owners.listedBy[id]
	switch {
	case id.IsCRD() && listedBy != "" && !a.owners.listed[id]:
		return releaseOwner(listedBy) // a CRD has no label
	case label == "" || label == a.bundle.Name || id.IsNamespaceOrCRD():
		return owner.Owner{}
	case a.owners.listed[id] && a.owners.releases[label] != nil && listedBy == "":
		return owner.Owner{} // both had it, and the other has let go
	}
	return releaseOwner(label)
}

// findOwners sorts the objects that others own into those to take over and those to share.
func (a *applier) findOwners(ctx context.Context, record *inventory.Inventory) error {
	a.owners.taken, a.owners.shared = map[plan.ID]owner.Owner{}, map[plan.ID]owner.Owner{}
	for _, step := range a.steps {
		for _, o := range step.All() {
			if err := a.findOwner(ctx, o); err != nil {
				return fmt.Errorf("%s: %w", plan.IDOf(o), err)
			}
		}
	}
	if record.RenamedFrom != "" {
		a.takeFromFormerName(record.RenamedFrom)
	}
	a.findLeftFields()
	// An owner that loses its other objects is being left, and must not take a Namespace or a CRD with it.
	leaving := map[owner.Owner]bool{releaseOwner(record.RenamedFrom): true}
	for _, from := range a.owners.taken {
		leaving[from] = leaving[from] || (a.Adopt && from.Tool != owner.Waybill)
	}
	for id, from := range a.owners.shared {
		if leaving[from] {
			a.owners.taken[id] = from
			delete(a.owners.shared, id)
		}
	}
	return nil
}

func (a *applier) findOwner(ctx context.Context, o *unstructured.Unstructured) error {
	id := plan.IDOf(o)
	stored := a.surveyed[id]
	if stored == nil || isSkipped(o, stored) {
		return nil
	}
	from := a.otherOwner(id, stored)
	if other := a.owners.listedBy[id]; from.Tool == "" && other != "" && !id.IsNamespaceOrCRD() && a.Adopt {
		from = releaseOwner(other)
	}
	if from.Tool == "" {
		return nil
	}
	shareable, err := a.isShareable(ctx, o, stored)
	if shareable {
		a.owners.shared[id] = from
	} else {
		a.owners.taken[id] = from
	}
	return err
}

// isShareable reports whether an object is a Namespace or a CRD that applying would not change.
func (a *applier) isShareable(ctx context.Context, o, stored *unstructured.Unstructured) (bool, error) {
	id := plan.IDOf(o)
	if !id.IsNamespaceOrCRD() {
		return false, nil
	}
	trial := o.DeepCopy()
	if err := a.mark(trial); err != nil {
		return false, err
	}
	a.manager.DropPlaceholders(trial, stored)
	result, err := a.send(ctx, trial, client.ForceOwnership, client.DryRunAll)
	switch {
	case apierrors.IsInvalid(err):
		return false, nil
	case err != nil:
		return false, err
	case id.IsCRD():
		return equality.Semantic.DeepEqual(result.Object["spec"], stored.Object["spec"]), nil
	}
	return maps.Equal(result.GetLabels(), stored.GetLabels()), nil
}

// checkOwners refuses the takeovers that the user has not asked for.
func (a *applier) checkOwners() error {
	byOwner := map[owner.Owner][]string{}
	for id, from := range a.owners.taken {
		if !a.Adopt && from != releaseOwner(cmp.Or(a.RenamedFrom, a.progress.record.RenamedFrom)) {
			byOwner[from] = append(byOwner[from], id.String())
		}
	}
	var lines []string
	for from, names := range byOwner {
		lines = append(lines, fmt.Sprintf("\n  %s owns %s", from, abridge(names)))
	}
	if lines == nil {
		return nil
	}
	slices.Sort(lines)
	err := problem.Refusedf("%s has objects that others own, so nothing was changed:%s", a.bundle.Name, strings.Join(lines, ""))
	return problem.WithHints(err, problem.Hint{To: "take them over", Use: "Adopt"})
}

// abridge sorts names, and lists the first few.
func abridge(names []string) string {
	const shown = 5
	slices.Sort(names)
	if len(names) > shown {
		return fmt.Sprintf("%s, and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

// checkStillOurs catches an owner that has come since the survey.
func (a *applier) checkStillOurs(id plan.ID, stored *unstructured.Unstructured) error {
	if _, taken := a.owners.taken[id]; taken || stored == nil {
		return nil
	}
	if from := a.otherOwner(id, stored); from.Tool != "" {
		return problem.WithHints(problem.Refusedf("%s has taken %s since this apply started", from, id),
			problem.Hint{To: "take it over", Use: "Adopt"})
	}
	return nil
}

// Flux's annotations mean the same to us, so that a release acts alike either way.
const fluxGroup = "kustomize.toolkit.fluxcd.io/"

// isSkipped reports whether annotations keep a manifest from being written. stored is nil if the object does not exist.
func isSkipped(o, stored *unstructured.Unstructured) bool {
	ignored := map[string]string{fluxGroup + "reconcile": "disabled", fluxGroup + "ssa": "ignore"}
	if utils.AnyInMetadata(o, ignored) {
		return true
	}
	onlyCreated := utils.AnyInMetadata(o, map[string]string{fluxGroup + "ssa": "ifnotpresent"})
	return stored != nil && (onlyCreated || utils.AnyInMetadata(stored, ignored))
}

package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/ssa/utils"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/waybill-dev/waybill/cluster/internal/inventory"
	"github.com/waybill-dev/waybill/cluster/internal/live"
	"github.com/waybill-dev/waybill/cluster/internal/plan"
	"github.com/waybill-dev/waybill/problem"
)

// A pruner deletes one batch of dropped objects.
type pruner struct {
	*applier
	finder *live.DataFinder
	kinds  *live.Kinds
	needed map[plan.ID]bool
}

// prune deletes the dropped objects that selected accepts, in the reverse of the order in which they were applied.
func (a *applier) prune(ctx context.Context, selected func(inventory.Entry) bool) error {
	entries := a.progress.selectDropped(selected)
	if a.NoPrune || len(entries) == 0 {
		return nil
	}
	slices.Reverse(entries)
	p := pruner{a, live.NewDataFinder(a.client), live.NewKinds(a.client.RESTMapper(), a.steps), a.requiredObjects()}
	return changeByKind(a, entries, func(e inventory.Entry) plan.ID { return e.ID }, func(entry inventory.Entry) (Change, error) {
		change, err := retryValue(ctx, a, func(ctx context.Context) (Change, error) { return p.pruneObject(ctx, entry) })
		if err != nil {
			return Change{}, fmt.Errorf("pruning %s: %w", entry.ID, err)
		}
		return change, nil
	})
}

// pruneObject deletes one dropped object, or says why it is kept. It returns an empty Change if the object is already gone.
func (p pruner) pruneObject(ctx context.Context, entry inventory.Entry) (Change, error) {
	stored, err := p.reader.Get(ctx, p.kinds.Stub(entry.ID))
	if err != nil {
		return Change{}, err
	}
	if stored == nil || p.isStillWanted(stored) {
		p.progress.resolveDropped(entry, false)
		return Change{}, nil
	}
	change := Change{Component: entry.Component, Object: entry.String(), Action: actionKept, Reason: p.reasonToOrphan(entry, stored)}
	if change.Reason != "" {
		p.progress.resolveDropped(entry, false)
		return change, nil
	}
	change.Reason = p.reasonToRetain(entry)
	if change.Reason == "" {
		err := p.remove(ctx, stored, p.finder)
		switch {
		case isDataLoss(err):
			change.Reason, change.Hints = "it is not pruned, because "+err.Error(), problem.Hints(err)
		case err != nil:
			return Change{}, err
		default:
			change.Action = actionPruned
		}
	}
	p.progress.resolveDropped(entry, change.Action == actionKept)
	return change, nil
}

// isStillWanted reports whether a cluster-scoped object is still in the release under a different namespace. That can happen if the scope
// of its kind was unknown when the snapshot was taken.
func (p pruner) isStillWanted(stored *unstructured.Unstructured) bool {
	id := plan.IDOf(stored)
	return id.Namespace == "" && slices.ContainsFunc(p.progress.wanted, func(entry inventory.Entry) bool {
		return entry.GroupKind() == id.GroupKind() && entry.Name == id.Name
	})
}

// reasonToOrphan returns why a dropped object should stay on the cluster and leave the inventory, or "".
func (p pruner) reasonToOrphan(entry inventory.Entry, stored *unstructured.Unstructured) string {
	_, taken := p.owners.adopted[entry.ID]
	other, from := p.owners.listedBy[entry.ID], p.otherOwner(entry.ID, stored)
	switch {
	case entry.IsNamespaceOrCRD():
		return "CRDs and Namespaces are never pruned"
	case other != "" && !taken:
		return "the release " + other + " has it too"
	case from.Tool != "" && !taken:
		return from.String() + " has taken it over"
	case stored.GetLabels()[releaseLabel] == "":
		return "it lacks the label " + releaseLabel
	case forbidsPruning(stored) && !p.allows(entry.ID):
		return "its annotations forbid pruning it"
	}
	return ""
}

// reasonToRetain returns why a dropped object should stay on the cluster and in the inventory, or "".
func (p pruner) reasonToRetain(entry inventory.Entry) string {
	componentStays := slices.ContainsFunc(p.steps, func(step *plan.Step) bool { return step.Name == entry.Component })
	switch {
	case entry.IsSecret() && p.needed[entry.ID]:
		return "the release no longer contains this Secret, but its pods still need it"
	case entry.Hook && componentStays && (entry.IsSecret() || entry.IsConfigMap()):
		return "a hook created it, so it stays as long as its component does"
	}
	return ""
}

func forbidsPruning(stored *unstructured.Unstructured) bool {
	keep := map[string]string{
		fluxGroup + "prune": "disabled", fluxGroup + "reconcile": "disabled", fluxGroup + "ssa": "ignore",
		"helm.sh/resource-policy": "keep",
	}
	return utils.AnyInMetadata(stored, keep) || strings.Contains(stored.GetAnnotations()["argocd.argoproj.io/sync-options"], "Prune=false")
}

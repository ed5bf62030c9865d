package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/waybill-dev/waybill/cluster/internal/claims"
	"github.com/waybill-dev/waybill/cluster/internal/plan"
	"github.com/waybill-dev/waybill/problem"
)

// parseClaims reads the names of the claims and volumes that may be deleted. It also takes a claim as a Change names it.
func parseClaims(names []string) (map[plan.ID]*atomic.Bool, error) {
	ids := map[plan.ID]*atomic.Bool{}
	for _, text := range names {
		namespace, name, _ := strings.Cut(strings.TrimPrefix(text, "PersistentVolumeClaim/"), "/")
		id := plan.ID{Kind: "PersistentVolumeClaim", Namespace: namespace, Name: name}
		if namespace == "PersistentVolume" {
			id = plan.ID{Kind: namespace, Name: name}
		}
		if validation.IsDNS1123Subdomain(name) != nil || (id.IsClaim() && validation.IsDNS1123Label(namespace) != nil) {
			return nil, problem.BadInputf("--delete-claim: %.80q is neither NAMESPACE/NAME of a claim nor PersistentVolume/NAME", text)
		}
		ids[id] = &atomic.Bool{}
	}
	return ids, nil
}

func deleteFlags(ids []plan.ID) string {
	flags := make([]string, len(ids))
	for i, id := range ids {
		flags[i] = "--delete-claim " + strings.TrimPrefix(id.String(), "PersistentVolumeClaim/")
	}
	return strings.Join(flags, " ")
}

// allows reports whether the user has named a claim or a volume.
func (a *applier) allows(id plan.ID) bool {
	used, named := a.deletable[id]
	if named {
		used.Store(true)
	}
	return named
}

// warnOfUnusedNames catches a mistyped name, and the belief that naming a claim deletes it.
func (a *applier) warnOfUnusedNames() {
	for id, used := range a.deletable {
		if !used.Load() {
			a.notify("warning: %s had no effect, since nothing in this apply would delete that", deleteFlags([]plan.ID{id}))
		}
	}
}

// obstacle says why objects that hold data may not be deleted, or returns "" if the user has named them all.
func (a *applier) obstacle(doomed []plan.ID) string {
	unnamed := slices.DeleteFunc(slices.Clone(doomed), a.allows)
	if i := slices.IndexFunc(unnamed, plan.ID.IsNamespaceOrCRD); i >= 0 {
		return fmt.Sprintf("that would delete %s, which is left to you", unnamed[i])
	}
	if len(unnamed) > 0 {
		return "that would delete data; to allow it, pass " + deleteFlags(unnamed)
	}
	return ""
}

// remove deletes a live object, and is the only code that does. If data would go that the
// user has not named, directly or by garbage collection, it deletes nothing and says why.
func (a *applier) remove(ctx context.Context, stored *unstructured.Unstructured, finder *claims.Finder) (obstacle string, err error) {
	id := plan.IDOf(stored)
	if (id.IsNamespaceOrCRD() || id.IsStorage()) && !a.allows(id) {
		return a.obstacle([]plan.ID{id}), nil
	}
	doomed, err := finder.Dependents(ctx, stored)
	if err != nil {
		return "", err
	}
	detach := id.IsStatefulSet() && a.obstacle(doomed) != ""
	if !detach && a.obstacle(doomed) != "" {
		return a.obstacle(doomed), nil
	}
	if detach {
		stored = stored.DeepCopy()
		if obstacle, err = a.detachClaims(ctx, stored, doomed); obstacle != "" || err != nil {
			return obstacle, err
		}
	}
	if a.DryRun {
		return "", nil
	}
	a.written.Store(true)
	// If it has changed since we looked, the retry looks again.
	unchanged := client.Preconditions{UID: new(stored.GetUID()), ResourceVersion: new(stored.GetResourceVersion())}
	err = a.client.Delete(ctx, stored.DeepCopy(), unchanged, client.PropagationPolicy(metav1.DeletePropagationBackground))
	return "", client.IgnoreNotFound(err)
}

// detachClaims lets a StatefulSet's claims outlast it, except those that the user has named. It updates set.
func (a *applier) detachClaims(ctx context.Context, set *unstructured.Unstructured, doomed []plan.ID) (obstacle string, err error) {
	unnamed := slices.DeleteFunc(slices.Clone(doomed), a.allows)
	for _, id := range unnamed {
		a.notify("%s stays, although %s would delete it as it goes", id, plan.IDOf(set))
	}
	if a.DryRun {
		return "", nil
	}
	if err := claims.Detach(ctx, a.client, set, unnamed); err != nil {
		return "", err
	}
	left, err := claims.NewFinder(a.client).Dependents(ctx, set)
	if err != nil || a.obstacle(left) != "" {
		return a.obstacle(left), err
	}
	// The controller lets go of the named claims too.
	for _, id := range slices.DeleteFunc(doomed, func(id plan.ID) bool { return !a.allows(id) }) {
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: id.Namespace, Name: id.Name}}
		if err := a.client.Delete(ctx, claim); client.IgnoreNotFound(err) != nil {
			return "", err
		}
	}
	return "", nil
}

package cluster

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/waybill-dev/waybill/cluster/internal/gitops"
	"github.com/waybill-dev/waybill/cluster/internal/inventory"
	"github.com/waybill-dev/waybill/cluster/internal/plan"
	"github.com/waybill-dev/waybill/internal/owner"
	"github.com/waybill-dev/waybill/internal/textfile"
	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

// keepRunning changes the manifests of the objects that this apply adopts, so that adopting them restarts no pod. It does the same for
// those that an earlier apply has adopted, until the release changes them.
func (a *applier) keepRunning(record *inventory.Inventory) {
	a.kept = map[plan.ID]plan.Kept{}
	if a.NoKeep {
		return
	}
	earlier := map[plan.ID]string{}
	for _, entry := range record.Objects {
		earlier[entry.ID] = entry.Kept
	}
	for _, step := range a.steps {
		// The checksums in pod templates depend on what becomes of the configuration.
		a.keepFields(selectObjects(step.Objects, plan.ID.IsConfigMap), earlier, false)
		others := selectObjects(step.Objects, func(id plan.ID) bool { return !id.IsConfigMap() })
		a.keepFields(others, earlier, !slices.ContainsFunc(step.Objects, a.changesData) && !a.revises(step.Name))
	}
	if len(a.kept) > 0 {
		var names []string
		for id := range a.kept {
			names = append(names, id.String())
		}
		a.emit(problem.Notef("", "so that no pod restarts, these keep their images' tags and their checksums until a release changes "+
			"them: %s", shortList(names)).WithHint(problem.Hint{To: "give them the release's now", Use: "NoKeep"}))
	}
}

func (a *applier) keepFields(manifests []*unstructured.Unstructured, earlier map[plan.ID]string, withChecksums bool) {
	for _, o := range manifests {
		id := plan.IDOf(o)
		stored := a.snapshot[id]
		if stored == nil {
			continue
		}
		if !a.takesFromOtherTool(id) && (earlier[id] == "" || earlier[id] != plan.Basis(o)) {
			continue
		}
		if kept := plan.FindKept(o, stored, withChecksums); len(kept.Fields) > 0 {
			kept.Apply(o)
			a.kept[id] = kept
		}
	}
}

// takesFromOtherTool reports whether the apply adopts an object that Helm, Flux, Argo CD or kubectl has written.
func (a *applier) takesFromOtherTool(id plan.ID) bool {
	if from, isOwned := a.owners.adopted[id]; isOwned {
		return from.Tool != owner.Waybill
	}
	return a.Adopt && !slices.ContainsFunc(a.snapshot[id].GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return strings.HasPrefix(entry.Manager, fieldManagerPrefix)
	})
}

// changesData reports whether a manifest is that of a ConfigMap or a Secret, and has other data than the cluster.
func (a *applier) changesData(o *unstructured.Unstructured) bool {
	id := plan.IDOf(o)
	return (id.IsConfigMap() || id.IsSecret()) && (a.snapshot[id] == nil || changedData(o, a.snapshot[id]) != nil)
}

// changedData returns the keys of a ConfigMap or a Secret that adopting it changes, adds or removes.
func changedData(o, stored *unstructured.Unstructured) (pointers []string) {
	for _, field := range []string{"data", "binaryData"} {
		wanted, _ := o.Object[field].(map[string]any)
		present, _ := stored.Object[field].(map[string]any)
		for path, values := range plan.Differences(wanted, present) {
			// An empty key is left to whoever has filled it in, and so is a key that a controller has added.
			if values[0] != "" && (values[0] != nil || slices.ContainsFunc(managersOf(stored, field, path[0]), isDeployer)) {
				pointers = append(pointers, plan.Pointer([]string{field, path[0]}))
			}
		}
	}
	return pointers
}

// A keepFile is the file in which CheckHandover lists the kept fields for GitOps.
type keepFile struct {
	yamlfile.Header `yaml:",inline"`
	Objects         []plan.Kept `yaml:"objects"`
}

const (
	keepFileKind    = "Handover"
	maxKeepFileSize = 32 << 20
)

// readKeepFile gives a Sync the kept fields of the objects that are still as they were at the handover.
func (o GitOpsOptions) readKeepFile(sync *gitops.Sync) problem.List {
	if o.KeepFile == "" {
		return nil
	}
	var file keepFile
	text, problems := textfile.ReadFile(o.KeepFile, maxKeepFileSize)
	if problems == nil {
		problems = yamlfile.DecodeText(o.KeepFile, text, keepFileKind, &file)
	}
	if problems != nil {
		return problems
	}
	changed := sync.Keep(file.Objects)
	switch {
	case len(changed) == len(file.Objects):
		problems.Add(problem.Notef(o.KeepFile, "it keeps nothing in this release, so every workload gets the release's pod template").
			WithFix("if the move is over, delete it; if not, write it again for this release and this site"))
	case changed != nil:
		problems.Add(problem.Notef(o.KeepFile, "these have changed since the handover, and so keep nothing: %s", shortList(changed)))
	}
	return problems
}

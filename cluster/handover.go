package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/cluster/internal/live"
	"github.com/waybill-dev/waybill/cluster/internal/plan"
	"github.com/waybill-dev/waybill/internal/owner"
	"github.com/waybill-dev/waybill/internal/yamlfile"
	"github.com/waybill-dev/waybill/problem"
)

// A Handover says what would happen if a release took over the objects that another tool runs.
type Handover struct {
	// Unchanged counts the objects that would get only a new owner.
	Unchanged int `json:"unchanged"`
	// Differences has an entry for each other object of the release.
	Differences []Difference `json:"differences"`
	// KeepFile is the content of the file for GitOpsOptions.KeepFile.
	KeepFile []byte `json:"-"`
}

// A Difference is an object that a handover would not leave as it is.
type Difference struct {
	Component string `json:"component"`
	// Object is KIND/NAMESPACE/NAME, or KIND/NAME.
	Object string `json:"object"`
	// Effect is "restarts" if a pod template changes, "changes" for any other field, "creates" if the cluster lacks the object, and
	// "fails" if the API server would refuse the change.
	Effect string `json:"effect"`
	// Fields holds the JSON pointer of each field that differs. It never holds a value.
	Fields []string `json:"fields,omitempty"`
}

// CheckHandover compares a release with the objects that run on a cluster, whoever owns them, and changes nothing. Of the options, only
// those matter that decide what Apply would write. If any object would get more than a new owner, the result comes with a refusal.
func CheckHandover(ctx context.Context, config *rest.Config, b *bundle.Bundle, options ApplyOptions) (*Handover, error) {
	options.Adopt, options.DryRun = true, true
	result := &Handover{Differences: []Difference{}}
	err := start(ctx, config, b, options, func(a *applier, ctx context.Context) error { return a.checkHandover(ctx, result) })
	if err != nil {
		return nil, err
	}
	if len(result.Differences) > 0 {
		return result, problem.Refusedf("the move would not leave every object as it is; make the release's values, versions and names " +
			"those that run, or bring the cluster up to date with its present tool first")
	}
	return result, nil
}

func (a *applier) checkHandover(ctx context.Context, result *Handover) error {
	a.isHandover = true
	ctx, cancel := context.WithTimeout(ctx, a.Timeout)
	defer cancel()
	if err := a.retry(ctx, a.chooseFacts); err != nil {
		return err
	}
	if err := a.generateSecrets(ctx); err != nil {
		return err
	}
	if err := a.decide(ctx); err != nil {
		return err
	}
	add := func(d Difference) {
		if d.Effect == "" {
			result.Unchanged++
		} else {
			result.Differences = append(result.Differences, d)
		}
	}
	for _, step := range a.steps {
		differences := make([]Difference, len(step.Objects))
		err := inParallel(step.Objects, func(i int, o *unstructured.Unstructured) (err error) {
			differences[i], err = retryValue(ctx, a, func(ctx context.Context) (Difference, error) { return a.compare(ctx, o) })
			if err != nil {
				return fmt.Errorf("%s: %w", plan.IDOf(o), err)
			}
			differences[i].Component, differences[i].Object = step.Name, plan.IDOf(o).String()
			return nil
		})
		if err != nil {
			return err
		}
		for _, d := range differences {
			add(d)
		}
	}
	for _, s := range slices.DeleteFunc(a.generated, func(s generatedSecret) bool { return s.described == nil }) {
		action, err := retryValue(ctx, a, func(ctx context.Context) (string, error) { return a.writeSecret(ctx, s) })
		if err != nil {
			return fmt.Errorf("%s: the Secret %s: %w", s.component, secretName(s.Secret), err)
		}
		effect := map[string]string{actionCreated: "creates", actionConfigured: "changes"}[action]
		add(Difference{Component: s.component, Object: secretID(secretName(s.Secret)).String(), Effect: effect})
	}
	var err error
	result.KeepFile, err = a.keepFile()
	return err
}

// compare has the API server work out what an object would become. It leaves Effect empty if that is what the object is.
func (a *applier) compare(ctx context.Context, o *unstructured.Unstructured) (Difference, error) {
	id := plan.IDOf(o)
	stored, err := a.reader.Get(ctx, o)
	switch {
	case err != nil || isSkipped(o, stored) || a.owners.isShared(id):
		return Difference{}, err
	case stored == nil:
		return Difference{Effect: "creates"}, nil
	}
	manifest, err := a.manifestFor(ctx, o, stored)
	if err != nil {
		return Difference{}, err
	}
	applied, err := a.send(ctx, manifest, client.ForceOwnership, client.DryRunAll)
	if err == nil && id.Group == "apps" && plan.PodOf(o) != nil {
		err = a.replaceTemplate(ctx, applied, manifest)
	}
	if apierrors.IsInvalid(err) {
		a.warnf("%s: %v", id, err)
		return Difference{Effect: "fails"}, nil
	} else if err != nil {
		return Difference{}, err
	}
	d := Difference{Fields: changedMetadata(o, stored)}
	if id.IsConfigMap() || id.IsSecret() {
		d.Fields = append(d.Fields, changedData(o, stored)...)
	}
	for path := range plan.Differences(applied.Object, stored.Object) {
		if !slices.Contains([]string{"metadata", "status", "data", "binaryData"}, path[0]) {
			d.Fields = append(d.Fields, plan.Pointer(path))
		}
	}
	if slices.ContainsFunc(d.Fields, func(pointer string) bool { return strings.HasPrefix(pointer, "/spec/template/") }) {
		d.Effect = "restarts"
	} else if d.Fields != nil {
		d.Effect = "changes"
	}
	return d, nil
}

// bookkeepingPattern matches the labels and annotations that deployment tools keep for themselves.
var bookkeepingPattern = regexp.MustCompile(`(helm\.sh|fluxcd\.io|argoproj\.io|waybill\.dev|kubectl\.kubernetes\.io)/|` +
	`^(name|chart|kubernetes\.io/metadata\.name|app\.kubernetes\.io/(managed-by|instance))$`)

// changedMetadata returns the labels and annotations that adopting an object changes, adds or removes.
func changedMetadata(o, stored *unstructured.Unstructured) (pointers []string) {
	for _, field := range []string{"annotations", "labels"} {
		wanted, _, _ := unstructured.NestedFieldNoCopy(o.Object, "metadata", field)
		present, _, _ := unstructured.NestedFieldNoCopy(stored.Object, "metadata", field)
		for path, values := range plan.Differences(wanted, present) {
			if len(path) == 0 || bookkeepingPattern.MatchString(path[0]) {
				continue
			}
			if values[0] != nil || slices.ContainsFunc(managersOf(stored, "metadata", field, path[0]), isDeployer) {
				pointers = append(pointers, plan.Pointer([]string{"metadata", field, path[0]}))
			}
		}
	}
	return pointers
}

// replaceTemplate gives a workload the manifest's pod template, with the API server's defaults. A dry run of an apply is not enough, since
// it leaves the fields that only the former owner has set, and adopting the workload removes those.
func (a *applier) replaceTemplate(ctx context.Context, workload, manifest *unstructured.Unstructured) error {
	added := addedAnnotations(workload, func(manager string) bool { return !isDeployer(manager) })
	template, _, _ := unstructured.NestedMap(manifest.Object, "spec", "template") // it has a pod
	if err := unstructured.SetNestedMap(workload.Object, template, "spec", "template"); err != nil {
		return err
	}
	plan.Kept{Fields: added}.Apply(workload)
	return a.client.Update(ctx, workload, client.DryRunAll)
}

// addedAnnotations returns, by JSON pointer, the annotations of a workload's pod template that only the selected managers have set.
func addedAnnotations(workload *unstructured.Unstructured, selected func(manager string) bool) map[string]string {
	annotations, _, _ := unstructured.NestedStringMap(workload.Object, "spec", "template", "metadata", "annotations")
	added := map[string]string{}
	for key, value := range annotations {
		managers := managersOf(workload, "spec", "template", "metadata", "annotations", key)
		if !slices.ContainsFunc(managers, func(manager string) bool { return !selected(manager) }) {
			added[plan.Pointer([]string{"spec", "template", "metadata", "annotations", key})] = value
		}
	}
	return added
}

func managersOf(stored *unstructured.Unstructured, path ...any) (managers []string) {
	for _, entry := range stored.GetManagedFields() {
		if live.FieldManager(entry.Manager).Owns(stored, path...) {
			managers = append(managers, entry.Manager)
		}
	}
	return managers
}

// isDeployer reports whether a field manager is Waybill, or a tool whose fields are removed if the adopting release lacks them.
func isDeployer(manager string) bool {
	return owner.IsManager(manager) || strings.HasPrefix(manager, fieldManagerPrefix)
}

// keepFile lists the kept fields. It adds the annotations that `kubectl rollout restart` and the like have given pod templates, since
// Flux removes whatever kubectl has set.
func (a *applier) keepFile() ([]byte, error) {
	file := keepFile{Header: yamlfile.Header{APIVersion: yamlfile.APIVersion, Kind: keepFileKind}, Objects: []plan.Kept{}}
	for _, o := range plan.Objects(a.steps) {
		stored := a.snapshot[plan.IDOf(o)]
		if stored == nil {
			continue
		}
		kept, isKept := a.kept[plan.IDOf(o)]
		if !isKept {
			kept = plan.NewKept(o)
		}
		maps.Copy(kept.Fields, addedAnnotations(stored, func(manager string) bool {
			return strings.HasPrefix(manager, "kubectl-") && !isDeployer(manager) && manager != "kubectl-client-side-apply"
		}))
		if len(kept.Fields) > 0 {
			file.Objects = append(file.Objects, kept)
		}
	}
	slices.SortFunc(file.Objects, func(a, b plan.Kept) int { return cmp.Compare(a.ID().String(), b.ID().String()) })
	text, err := yamlfile.Marshal(file)
	return append([]byte("# Fields that keep the values with which they run, until a release changes their object.\n"), text...), err
}

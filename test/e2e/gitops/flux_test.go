//go:build e2e

package gitops

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/waybill-dev/waybill/test/internal/tool"
)

const fluxRequestedAt = "reconcile.fluxcd.io/requestedAt"

var fluxControllers = []string{"source-controller", "kustomize-controller", "helm-controller"}

// flux is the engine of the forms flux and flux-helm.
type flux struct{}

func (flux) checkInstalled(t *testing.T) {
	for _, name := range fluxControllers {
		tool.Path(t, "flux", name)
	}
}

func (f flux) start(t *testing.T, c *cluster) {
	files, err := filepath.Glob(filepath.Join(os.Getenv("WAYBILL_TOOLS"), "flux", "crds", "*.yaml"))
	if err != nil || len(files) == 0 {
		t.Fatal("Flux's CRDs are missing; run `make tools`")
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		check(t, err)
		c.create(t, string(text))
	}
	c.create(t, "{apiVersion: v1, kind: Namespace, metadata: {name: flux-system}}")
	c.awaitCRDs(t)
	for _, name := range fluxControllers {
		health, _ := freeAddress(t)
		cmd := tool.Command(t, tool.Path(t, "flux", name), "--metrics-addr=0", "--health-addr="+health)
		if name == "source-controller" {
			storage, _ := freeAddress(t)
			cmd.Args = append(cmd.Args, "--storage-path="+t.TempDir(), "--storage-addr="+storage, "--storage-adv-addr="+storage)
		}
		cmd.Env = append(cmd.Env, "RUNTIME_NAMESPACE=flux-system")
		c.serve(t, name, cmd, health)
	}
}

// parent is what `flux bootstrap` makes, with an OCIRepository for its GitRepository.
func (flux) parent(name, url string) string {
	return fmt.Sprintf(`apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: %[1]s, namespace: flux-system}
spec: {interval: 1m, url: %[2]q, ref: {tag: latest}, insecure: true}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: %[1]s, namespace: flux-system}
spec: {interval: 10m, path: ./, prune: true, sourceRef: {kind: OCIRepository, name: %[1]s}}
`, name, url)
}

func (flux) kinds() []string {
	return []string{
		"source.toolkit.fluxcd.io/v1 OCIRepository",
		"kustomize.toolkit.fluxcd.io/v1 Kustomization",
		"helm.toolkit.fluxcd.io/v2 HelmRelease",
	}
}

func (flux) appliedBy(object, owner *unstructured.Unstructured) bool {
	group, labels := owner.GroupVersionKind().Group, object.GetLabels()
	return labels[group+"/name"] == owner.GetName() && labels[group+"/namespace"] == owner.GetNamespace()
}

func (flux) hasSynced(parent *unstructured.Unstructured, digest string) bool {
	return strings.HasSuffix(field(parent, "status.artifact.revision")+field(parent, "status.lastAppliedRevision"), digest)
}

func (flux) unready(object *unstructured.Unstructured, others []*unstructured.Unstructured) error {
	conditions := conditionsOf(object)
	i := slices.IndexFunc(conditions, func(c condition) bool { return c.Type == "Ready" })
	if i < 0 {
		return errors.New("it has no status yet")
	}
	if ready := conditions[i]; ready.Status != "True" {
		return fmt.Errorf("%s: %s", ready.Reason, ready.Message)
	}
	if observed, _, _ := unstructured.NestedInt64(object.Object, "status", "observedGeneration"); observed != object.GetGeneration() {
		return errors.New("its status is that of an earlier spec")
	}
	source := field(object, "spec.sourceRef.name") + field(object, "spec.chartRef.name")
	applied := field(object, "status.lastAppliedRevision") + field(object, "status.lastAttemptedRevisionDigest")
	for _, other := range others {
		if other.GetKind() == "OCIRepository" && other.GetName() == source &&
			!strings.HasSuffix(field(other, "status.artifact.revision"), applied) {
			return errors.New("its status is that of an earlier revision")
		}
	}
	return nil
}

func (flux) reconcileRequest() (key, value string) {
	return fluxRequestedAt, time.Now().Format(time.RFC3339Nano)
}

func (flux) reconciled(object *unstructured.Unstructured) bool {
	requested := object.GetAnnotations()[fluxRequestedAt]
	return requested == "" || requested == field(object, "status.lastHandledReconcileAt")
}

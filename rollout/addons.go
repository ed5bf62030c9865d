package rollout

import (
	"context"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/waybill-dev/waybill/internal/kube"
)

// MinorVersionLabel is on each control-plane Node. Its value is the minor version of Kubernetes that the node runs, such as "34".
const MinorVersionLabel = "waybill.dev/control-plane-minor"

const (
	// awaitAnnotation on the desired state stores Desired.AwaitAddons.
	awaitAnnotation = "waybill.dev/await-addons"
	// AddonsConfigMap names a ConfigMap beside the desired state. A GitOps tool sets its key "digest" once that release's addons are
	// healthy.
	AddonsConfigMap = desiredName + "-addons"
	addonsPath      = configMaps + "/" + AddonsConfigMap
	// addonsInterval is how often a coordinator reads that ConfigMap while the rollout waits for it.
	addonsInterval = 5 * time.Second
)

// waitsForAddons reports whether the desired state still waits for its addons. The ConfigMap may be nil.
func (d Desired) waitsForAddons(addons *kube.ConfigMap) bool {
	return d.AwaitAddons != 0 && (addons == nil || addons.Data["digest"] != d.Digest)
}

// refreshAddons reads the addons' ConfigMap if the rollout waits for it, and reports whether it still does.
func (a *agent) refreshAddons(ctx context.Context) bool {
	desired, _ := a.desiredState() // an invalid one waits for nothing
	if !desired.waitsForAddons(a.addons.Load()) {
		return false
	}
	// The request fails until the ConfigMap and the right to read it exist.
	var addons *kube.ConfigMap
	if a.client.Get(ctx, addonsPath, &addons) == nil {
		a.addons.Store(addons)
	}
	return desired.waitsForAddons(a.addons.Load())
}

// blockedByAddons reports whether a stage must wait for the addons. A control plane of an older minor version goes before them.
func (f *fleet) blockedByAddons(s stage) bool {
	isOlder := func(node *nodeInfo) bool {
		minor, err := strconv.Atoi(node.Labels[MinorVersionLabel])
		return err == nil && minor < f.desired.AwaitAddons
	}
	return f.desired.waitsForAddons(f.addons) && !slices.ContainsFunc(s.nodes, isOlder)
}

// labelMinorVersion keeps MinorVersionLabel up to date. It changes only once the node is seen to be healthy on a new release.
func labelMinorVersion(node *nodeInfo, r report, isControlPlane bool, patch *kube.NodePatch) {
	current, labelled := node.Labels[MinorVersionLabel]
	kubernetes, err := version.ParseGeneric(r.Kubernetes)
	switch {
	case err != nil || !isControlPlane || r.Released:
		if labelled {
			patch.Metadata.Labels[MinorVersionLabel] = nil
		}
	case !r.Unverified && current != strconv.Itoa(int(kubernetes.Minor())):
		patch.Metadata.Labels[MinorVersionLabel] = new(strconv.Itoa(int(kubernetes.Minor())))
	}
}

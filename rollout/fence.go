package rollout

import "github.com/waybill-dev/waybill/rollout/internal/kube"

const (
	// The cluster autoscaler removes no node that has this annotation set to "true".
	noScaleDownAnnotation = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	// upgradingLabel is on a Node during its turn, for healers that choose their nodes by label.
	upgradingLabel = "waybill.dev/upgrading"
	// draino's own chart has it act only on nodes that have this label set to "true".
	drainoLabel = "draino-enabled"
)

// A fence keeps pods, healers and the autoscaler off a node during its turn.
// It records what the agent changed, so that what others had set stays as it is.
type fence struct {
	Up          bool `json:"up,omitempty"`
	Cordoned    bool `json:"cordoned,omitempty"`
	NoScaleDown bool `json:"noScaleDown,omitempty"`
	NoDraino    bool `json:"noDraino,omitempty"`
	// WasDown says that the node was not ready when the fence went up, so no release is blamed if it stays so.
	WasDown bool `json:"wasDown,omitempty"`
}

func (f *fence) raise(node *member, patch *kube.NodePatch, cordon bool) {
	if !f.Up {
		f.Up, f.WasDown = true, node.Down()
	}
	if node.Labels[upgradingLabel] != "true" {
		patch.Metadata.Labels[upgradingLabel] = new("true")
	}
	if cordon && !node.Spec.Unschedulable {
		f.Cordoned, patch.Spec.Unschedulable = true, new(true)
	}
	if node.Annotations[noScaleDownAnnotation] != "true" {
		f.NoScaleDown, patch.Metadata.Annotations[noScaleDownAnnotation] = true, new("true")
	}
	if node.Labels[drainoLabel] == "true" {
		f.NoDraino, patch.Metadata.Labels[drainoLabel] = true, new("suspended")
	}
}

func (f *fence) lower(node *member, patch *kube.NodePatch) {
	if f.Cordoned {
		patch.Spec.Unschedulable = new(false)
	}
	if f.NoScaleDown {
		patch.Metadata.Annotations[noScaleDownAnnotation] = nil
	}
	if f.NoDraino && node.Labels[drainoLabel] == "suspended" {
		patch.Metadata.Labels[drainoLabel] = new("true")
	}
	if _, ok := node.Labels[upgradingLabel]; ok {
		patch.Metadata.Labels[upgradingLabel] = nil
	}
	*f = fence{}
}

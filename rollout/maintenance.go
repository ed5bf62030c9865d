package rollout

import "github.com/waybill-dev/waybill/rollout/internal/kube"

const (
	// These keys are how a Node tells third-party controllers to leave it alone. Like the cordon, they are those programs' own protocols,
	// and apply whether or not a release installed the program. None of them selects a component.
	//
	// The cluster autoscaler does not remove a node that has this annotation set to "true".
	noScaleDownAnnotation = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	// upgradingLabel is on a Node during its turn, so that any tool that repairs nodes can exclude it.
	upgradingLabel = "waybill.dev/upgrading"
	// draino, as its upstream chart configures it, drains only the nodes that have this label set to "true".
	drainoLabel = "draino-enabled"
)

// A maintenance keeps new pods, node repair tools and the autoscaler away from a node during its turn. It records what the agent changed
// on the Node, so that ending it does not undo what others had set.
type maintenance struct {
	Active      bool `json:"up,omitempty"`
	Cordoned    bool `json:"cordoned,omitempty"`
	NoScaleDown bool `json:"noScaleDown,omitempty"`
	NoDraino    bool `json:"noDraino,omitempty"`
	// WasDown is true if the node was not ready when maintenance began. The release is then not blamed if the node stays unready.
	WasDown bool `json:"wasDown,omitempty"`
}

func (m *maintenance) begin(node *nodeInfo, patch *kube.NodePatch, cordon bool) {
	if !m.Active {
		m.Active, m.WasDown = true, node.Down()
	}
	if node.Labels[upgradingLabel] != "true" {
		patch.Metadata.Labels[upgradingLabel] = new("true")
	}
	if cordon && !node.Spec.Unschedulable {
		m.Cordoned, patch.Spec.Unschedulable = true, new(true)
	}
	if node.Annotations[noScaleDownAnnotation] != "true" {
		m.NoScaleDown, patch.Metadata.Annotations[noScaleDownAnnotation] = true, new("true")
	}
	if node.Labels[drainoLabel] == "true" {
		m.NoDraino, patch.Metadata.Labels[drainoLabel] = true, new("suspended")
	}
}

func (m *maintenance) end(node *nodeInfo, patch *kube.NodePatch) {
	if m.Cordoned {
		patch.Spec.Unschedulable = new(false)
	}
	if m.NoScaleDown {
		patch.Metadata.Annotations[noScaleDownAnnotation] = nil
	}
	if m.NoDraino && node.Labels[drainoLabel] == "suspended" {
		patch.Metadata.Labels[drainoLabel] = new("true")
	}
	if _, ok := node.Labels[upgradingLabel]; ok {
		patch.Metadata.Labels[upgradingLabel] = nil
	}
	*m = maintenance{}
}

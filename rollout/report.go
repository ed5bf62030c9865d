package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/waybill-dev/waybill/internal/kube"
	"github.com/waybill-dev/waybill/internal/versioned"
	"github.com/waybill-dev/waybill/problem"
)

const (
	reportAnnotation = "waybill.dev/rollout"
	// maxErrorLength limits the error in a report, which may quote a service's log, so that the Node stays small.
	maxErrorLength = 1000
)

// The states of a node with regard to one digest.
const (
	stateUnmanaged = "unmanaged" // no agent has reported on the node, so it takes no part
	stateIdle      = "idle"      // there is no valid desired state
	statePending   = "pending"   // the agent has not yet started on the desired digest
	stateFetching  = "fetching"
	stateWaiting   = "waiting" // the release is downloaded, and the node waits for a slot
	stateDraining  = "draining"
	stateApplying  = "applying"
	stateDone      = "done"
	stateFailed    = "failed"
)

// A report is an agent's whole persistent state. Coordinators and operators know a node only through it.
type report struct {
	Version int `json:"version"`
	Installed
	// State and Error refer to the digest Target.
	Target string `json:"target,omitempty"`
	State  string `json:"state"`
	Error  string `json:"error,omitempty"`
	// RetryAt is when to try again after a failure that may be temporary and that left the host unchanged.
	RetryAt time.Time `json:"retryAt,omitzero"`
	// RefusedWith is what the desired state allowed when the host refused the release. If that changes, the node tries again.
	RefusedWith *Allow `json:"refusedWith,omitempty"`
	// Unverified is true from when the host begins to apply Target until the node is seen to be healthy. It tells a restarted agent that
	// it may have to undo that apply.
	Unverified bool `json:"unverified,omitempty"`
	// Turn counts the node's requests for a slot, and InTurn is true until the latest turn ends. The count keeps a coordinator that has a
	// stale copy of the Node from freeing a slot that is in use.
	Turn   int  `json:"turn,omitempty"`
	InTurn bool `json:"open,omitempty"`
	// Released is true if an operator has told the rollout not to wait for the node.
	Released    bool        `json:"released,omitempty"`
	Maintenance maintenance `json:"fence,omitzero"`
	// Task names the task that the turn is for. A program that drops the field sees a turn that repairs the release Target.
	Task string `json:"task,omitempty"`
	// Tasks names the tasks that the agent can perform.
	Tasks []string `json:"tasks,omitempty"`
}

func (r *report) isInTurn(turn int) bool { return r.InTurn && r.Turn == turn }

// endTurn puts the node back in service.
func (r *report) endTurn(node *nodeInfo, patch *kube.NodePatch) {
	r.InTurn, r.Released, r.Unverified, r.Task = false, false, false, ""
	r.Maintenance.end(node, patch)
}

func (r *report) set(target string, state string, cause error) {
	if r.Target != target {
		r.Released, r.Unverified = false, false
	}
	r.Target, r.State, r.Error, r.RetryAt, r.RefusedWith = target, state, "", time.Time{}, nil
	if cause != nil {
		r.Error = cause.Error()
	}
	if len(r.Error) > maxErrorLength {
		// Keep the start, which has the cause, and the end, which has the last lines of the log.
		r.Error = r.Error[:maxErrorLength/2] + " … " + r.Error[len(r.Error)-maxErrorLength/2:]
	}
	r.Error = strings.ToValidUTF8(r.Error, "")
}

// stateFor returns the node's state with regard to a digest.
func (r *report) stateFor(digest string) string {
	switch {
	case r.State == "":
		return stateUnmanaged
	case r.Target == digest, digest == "", r.State == stateDraining, r.State == stateApplying:
		return r.State
	}
	return statePending
}

func (r *report) is(digest string, state string) bool { return r.Target == digest && r.State == state }

// failedOn reports whether the node has failed on a desired state, and would fail on it again.
func (r *report) failedOn(desired Desired) bool {
	return r.hasFailed(desired.Digest) && (r.RefusedWith == nil || *r.RefusedWith == desired.Allow || desired.Digest == "")
}

// hasFailed reports whether the node has failed on a digest. If no digest is desired, any failure counts.
func (r *report) hasFailed(digest string) bool { return r.stateFor(digest) == stateFailed }

func (r *report) releasedFrom(digest string) bool { return r.Target == digest && r.Released }

// A nodeInfo is a Node with its parsed report. The report is empty if the Node has none, or an unreadable one.
type nodeInfo struct {
	kube.Node
	report     report
	unreadable error
	// reboot is the last request to reboot the node. It is empty if there is none, or if rebootErr says why it is unreadable.
	reboot    rebootJournal
	rebootErr error
}

// hasNewerReport reports whether the report has a later format version, and so must not be overwritten.
func (n *nodeInfo) hasNewerReport() bool { return errors.Is(n.unreadable, versioned.ErrNewer) }

func (n *nodeInfo) UnmarshalJSON(data []byte) error {
	if err := json.Unmarshal(data, &n.Node); err != nil {
		return err
	}
	if text, ok := n.Annotations[reportAnnotation]; ok {
		n.unreadable = decode(fmt.Sprintf("the annotation %s of %s", reportAnnotation, n.Name), text, &n.report)
	}
	if text, ok := n.Annotations[rebootAnnotation]; ok {
		n.rebootErr = decode(fmt.Sprintf("the annotation %s of %s", rebootAnnotation, n.Name), text, &n.reboot)
	}
	return nil
}

// decode parses a report, a reboot journal or the slot table into out. On an error it leaves out unchanged.
func decode[T any](origin, text string, out *T) error {
	var value T
	err := storedFormat().Unmarshal([]byte(text), &value)
	if errors.Is(err, versioned.ErrNewer) {
		return problem.BadInputf("%s: %w", origin, err)
	}
	if err != nil {
		return problem.WithHints(fmt.Errorf("%s is damaged (%w); remove it", origin, err),
			problem.Hint{To: "continue afterwards", Use: "Client.Resume"})
	}
	*out = value
	return nil
}

// A nodeEdit changes a node's report, and adds to patch any other changes that must be made in the same write.
type nodeEdit func(node *nodeInfo, r *report, patch *kube.NodePatch) error

// editNode applies edit to a Node in one write, and starts again on a conflict.
func editNode(ctx context.Context, client *kube.Client, node *nodeInfo, edit nodeEdit) (*nodeInfo, error) {
	for path := "nodes/" + node.Name; ; {
		if node.hasNewerReport() {
			return nil, node.unreadable
		}
		next, patch := node.report, kube.NewNodePatch(&node.Node)
		next.Version = formatVersion
		if err := edit(node, &next, patch); err != nil {
			return nil, err
		}
		text, err := json.Marshal(next)
		if err != nil {
			return nil, err
		}
		if string(text) != node.Annotations[reportAnnotation] {
			patch.Metadata.Annotations[reportAnnotation] = new(string(text))
		}
		if patch.Empty() {
			return node, nil
		}
		node = &nodeInfo{}
		if err := client.Merge(ctx, path, patch, node); !apierrors.IsConflict(err) {
			return node, err
		}
		if err := client.Get(ctx, path, node); err != nil {
			return nil, err
		}
	}
}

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

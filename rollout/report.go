package rollout

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/waybill-dev/waybill/rollout/internal/kube"
)

const (
	reportAnnotation = "waybill.dev/rollout"
	// maxErrorLength keeps a service's log from swelling its Node.
	maxErrorLength = 1000
)

// A State is how far a node has come with a digest.
type State string

// The states of a node.
const (
	// Unmanaged is a node on which no agent has run. It takes no part.
	Unmanaged State = "unmanaged"
	// Idle is a node that has been asked for nothing.
	Idle State = "idle"
	// Pending is a node whose agent has yet to take up the desired digest.
	Pending  State = "pending"
	Fetching State = "fetching"
	// Waiting is a node that has all it needs but its turn.
	Waiting  State = "waiting"
	Draining State = "draining"
	Applying State = "applying"
	Done     State = "done"
	Failed   State = "failed"
)

// A report is all that a node's agent remembers, and all that others know of it.
type report struct {
	Version int `json:"version"`
	Installed
	// State and Error are about the digest Target.
	Target string `json:"target,omitempty"`
	State  State  `json:"state"`
	Error  string `json:"error,omitempty"`
	// RetryAt is set for a failure that left the host untouched, and that may pass.
	RetryAt time.Time `json:"retryAt,omitzero"`
	// RefusedWith is what the desired state allowed when the host refused the release. If that changes, the node tries again.
	RefusedWith *Allow `json:"refusedWith,omitempty"`
	// Unverified says that the host was told to change to Target, and that the node has not been seen to work since.
	// It lets an agent that has restarted undo that change.
	Unverified bool `json:"unverified,omitempty"`
	// Turn counts the node's requests for a slot, and Open says that the last is not over.
	// The count keeps a reader with an old copy of the Node from freeing a slot that is in use.
	Turn int  `json:"turn,omitempty"`
	Open bool `json:"open,omitempty"`
	// Released says that an operator has told the rollout not to wait for the node.
	Released bool  `json:"released,omitempty"`
	Fence    fence `json:"fence,omitzero"`
}

func (r *report) set(target string, state State, cause error) {
	if r.Target != target {
		r.Released, r.Unverified = false, false
	}
	r.Target, r.State, r.Error, r.RetryAt, r.RefusedWith = target, state, "", time.Time{}, nil
	if cause != nil {
		r.Error = cause.Error()
	}
	if len(r.Error) > maxErrorLength {
		// A cause comes first, and the last lines of a log come last.
		r.Error = r.Error[:maxErrorLength/2] + " … " + r.Error[len(r.Error)-maxErrorLength/2:]
	}
	r.Error = strings.ToValidUTF8(r.Error, "")
}

// stateFor returns how far the node has come with a digest.
func (r *report) stateFor(digest string) State {
	switch {
	case r.State == "":
		return Unmanaged
	case r.Target == digest, digest == "", r.State == Draining, r.State == Applying:
		return r.State
	}
	return Pending
}

func (r *report) is(digest string, state State) bool { return r.Target == digest && r.State == state }

// failedOn reports whether the node has failed on a desired state, and would fail on it again.
func (r *report) failedOn(desired Desired) bool {
	return r.is(desired.Digest, Failed) && (r.RefusedWith == nil || *r.RefusedWith == desired.Allow)
}

func (r *report) releasedFrom(digest string) bool { return r.Target == digest && r.Released }

// A member is a Node with its report, which is empty if there is none or it cannot be read.
type member struct {
	kube.Node
	report     report
	unreadable error
	// newer says that the report is of a later format, which must not be overwritten.
	newer bool
}

func (m *member) UnmarshalJSON(data []byte) error {
	if err := json.Unmarshal(data, &m.Node); err != nil {
		return err
	}
	if text, ok := m.Annotations[reportAnnotation]; ok {
		m.newer, m.unreadable = decode(fmt.Sprintf("the annotation %s of %s", reportAnnotation, m.Name), text, &m.report)
	}
	// Reports from before the field Unverified say the same in this way.
	if r := &m.report; r.State == Applying && r.Digest != r.Target {
		r.Unverified = true
	}
	return nil
}

// decode reads versioned JSON into out, which it leaves alone on an error.
func decode[T any](origin, text string, out *T) (newer bool, err error) {
	var (
		header struct{ Version int }
		value  T
	)
	if err = json.Unmarshal([]byte(text), &header); err == nil {
		if err := checkVersion(origin, header.Version); err != nil {
			return header.Version > formatVersion, err
		}
		err = json.Unmarshal([]byte(text), &value)
	}
	if err != nil {
		return false, fmt.Errorf("%s is damaged (%w); remove it, then run `waybill rollout resume`", origin, err)
	}
	*out = value
	return false, nil
}

// A nodeEdit changes a node's report, and adds to the patch what else must change with it.
type nodeEdit func(node *member, r *report, patch *kube.NodePatch) error

// editNode makes an edit in one write, and over again if the Node has changed meanwhile.
func editNode(ctx context.Context, client *kube.Client, node *member, edit nodeEdit) (*member, error) {
	for path := "nodes/" + node.Name; ; {
		if node.newer {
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
		node = &member{}
		if err := client.Merge(ctx, path, patch, node); !apierrors.IsConflict(err) {
			return node, err
		}
		if err := client.Get(ctx, path, node); err != nil {
			return nil, err
		}
	}
}

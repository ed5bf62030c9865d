// Package rollout upgrades a cluster's nodes to a release, a few at a time. It needs no server but the Kubernetes API.
//
// An operator sets the [Desired] state with a [Client], and every node runs [RunAgent]. A node may go out of service only while it holds
// a slot. A few of the agents, called coordinators, grant the slots. A node's turn lasts from its request for a slot until it is back in
// service.
//
// The state is stored in three places. The desired state is a ConfigMap that people or a GitOps tool write, and nodes only read. Each
// agent keeps a report in an annotation on its own Node. A second ConfigMap, the slot table, holds the slots and an operator's pause; it
// is never in Git, so a sync cannot undo it.
//
// A node can also take a turn for a [Task] of its own, or for a reboot that an operator has requested in a second annotation on its Node.
package rollout

import (
	"context"
	"errors"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/kube"
	"github.com/waybill-dev/waybill/internal/owner"
	"github.com/waybill-dev/waybill/internal/versioned"
	"github.com/waybill-dev/waybill/problem"
)

const desiredPath = configMaps + "/" + desiredName

// A Client starts, controls and observes a cluster's rollout.
type Client struct{ client *kube.Client }

// NewClient returns a client. It makes no request.
func NewClient(config *rest.Config) (*Client, error) {
	client, err := kube.New(config)
	return &Client{client}, err
}

// Start sets the desired state. If release is not nil, Start returns an error for a release that the nodes would refuse. With force, it
// writes the desired state even if a GitOps tool owns it.
func (c *Client) Start(ctx context.Context, desired Desired, release *bundle.Metadata, force bool) error {
	object, err := desired.Object()
	if err != nil {
		return err
	}
	stored, err := c.client.ConfigMap(ctx, desiredPath)
	if err != nil {
		return err
	}
	if stored != nil {
		if err := checkVersion(stored.Data); errors.Is(err, versioned.ErrNewer) {
			return err
		}
		if owner := gitOpsToolOf(stored); owner != "" && !force {
			return problem.WithHints(
				problem.Refusedf("%s syncs the %s, and would undo this; change the digest in Git", owner, desiredOrigin),
				problem.Hint{To: "write it anyway, once the sync is suspended", Use: "Force"})
		}
		// The GitOps tool owns this annotation, so leaving it out would not remove it.
		if stored.Annotations[awaitAnnotation] != "" && desired.AwaitAddons == 0 {
			annotations := desired.Allow.annotations(desired.Digest)
			annotations[awaitAnnotation] = ""
			object.SetAnnotations(annotations)
		}
	}
	if release != nil {
		nodes, _, err := kube.List[*nodeInfo](ctx, c.client, kube.Query{Path: "nodes"})
		if err != nil {
			return err
		}
		if err := checkUpgrade(nodes, release.Name, release.Version, desired.Allow); err != nil {
			return err
		}
	}
	return c.client.Apply(ctx, desiredPath, "waybill", object.Object, nil)
}

// gitOpsToolOf returns the name of the GitOps tool that syncs an object, or "" if none does.
func gitOpsToolOf(stored *kube.ConfigMap) string {
	if found := owner.Of(owner.Metadata{Labels: stored.Labels, Annotations: stored.Annotations}); found.Syncs() {
		return string(found.Tool)
	}
	return ""
}

// Pause keeps further nodes from starting until Resume is called, even if the desired state changes. Nodes that have started finish.
func (c *Client) Pause(ctx context.Context) error {
	return editSlotTable(ctx, c.client, func(table *slotTable) (bool, error) {
		table.Paused = true
		return true, nil
	})
}

// Resume ends a pause, and replaces any coordinators that are gone.
func (c *Client) Resume(ctx context.Context) error {
	f, stored, err := c.fleet(ctx)
	if err != nil {
		return err
	}
	if f.desired.Paused {
		if owner := gitOpsToolOf(stored); owner != "" {
			return problem.Refusedf(`the pause is in the %s, which %s syncs; set paused to "false" in Git`, desiredOrigin, owner)
		}
		patch := kube.NewConfigMap(namespace, desiredName)
		patch.Data = map[string]string{"paused": "false"}
		if err := c.client.Merge(ctx, desiredPath, patch, nil); err != nil {
			return err
		}
	}
	return editSlotTable(ctx, c.client, func(table *slotTable) (bool, error) {
		table.Paused, table.Coordinators = false, f.electCoordinators(table.Coordinators, "")
		return true, nil
	})
}

// Retry lets the named failed nodes try the desired digest again, or all failed nodes if none is named. It returns their names.
func (c *Client) Retry(ctx context.Context, names ...string) ([]string, error) {
	f, _, err := c.fleet(ctx)
	if err != nil {
		return nil, err
	}
	failed := f.names(func(node *nodeInfo) bool { return node.report.hasFailed(f.desired.Digest) })
	if f.desired.Digest == "" && len(failed) == 0 {
		return nil, noRolloutError()
	}
	for _, name := range names {
		if !slices.Contains(failed, name) {
			return nil, problem.WithHints(problem.BadInputf("%s is not a node that has failed on the desired digest", name), statusHint())
		}
	}
	if len(names) == 0 {
		names = failed
	}
	for i, name := range names {
		_, err := editNode(ctx, c.client, f.byName[name], func(_ *nodeInfo, r *report, _ *kube.NodePatch) error {
			if r.hasFailed(f.desired.Digest) {
				r.State, r.Released = statePending, false
			}
			return nil
		})
		if err != nil {
			return names[:i], err
		}
	}
	return names, nil
}

// ReleaseNode frees a node's slot and lets the rollout continue without the node, which stays cordoned. If the node's agent comes back
// and has not failed, it asks for a new slot.
func (c *Client) ReleaseNode(ctx context.Context, name string) error {
	f, _, err := c.fleet(ctx)
	if err != nil {
		return err
	}
	node := f.byName[name]
	known := node != nil && node.report.State != ""
	if known {
		released, err := editNode(ctx, c.client, node, func(_ *nodeInfo, r *report, patch *kube.NodePatch) error {
			// Addons that wait for the control plane go on without the node too.
			patch.Metadata.Labels[MinorVersionLabel] = nil
			if !r.is(f.desired.Digest, stateFailed) && !r.is(f.desired.Digest, stateDone) {
				r.set(f.desired.Digest, statePending, nil)
			}
			r.InTurn, r.Released = false, true
			return nil
		})
		if err != nil {
			return err
		}
		node.report = released.report
	}
	return editSlotTable(ctx, c.client, func(table *slotTable) (bool, error) {
		if _, held := table.slotOf(name); !held && !known {
			return false, problem.WithHints(problem.BadInputf("%s holds no slot and takes no part in the rollout", name), statusHint())
		}
		// A running agent may already hold a slot for its next turn, which must stay.
		table.Slots = slices.DeleteFunc(table.Slots, func(s slot) bool {
			return s.Node == name && (!known || s.Turn != node.report.Turn+1)
		})
		table.Coordinators = f.electCoordinators(table.Coordinators, "")
		return true, nil
	})
}

func noRolloutError() error {
	return problem.WithHints(problem.BadInputf("the cluster has no rollout"),
		startHint(), problem.Hint{To: "get a desired state for a GitOps tool to sync", Use: "GitOps"})
}

func startHint() problem.Hint { return problem.Hint{To: "start a rollout", Use: "Client.Start"} }

func statusHint() problem.Hint { return problem.Hint{To: "list the nodes", Use: "Client.Status"} }

// fleet reads the nodes and the desired state. A cluster whose nodes run the agent may have no desired state, and still run tasks.
func (c *Client) fleet(ctx context.Context) (*fleet, *kube.ConfigMap, error) {
	stored, err := c.client.ConfigMap(ctx, desiredPath)
	if err != nil {
		return nil, nil, err
	}
	var desired Desired
	if stored != nil {
		if desired, err = readDesired(stored); err != nil {
			return nil, nil, err
		}
	}
	nodes, _, err := kube.List[*nodeInfo](ctx, c.client, kube.Query{Path: "nodes"})
	if err != nil {
		return nil, nil, err
	}
	f := newFleet(desired, nodes)
	if stored == nil && len(f.stages) == 0 {
		return nil, nil, noRolloutError()
	}
	return f, stored, nil
}

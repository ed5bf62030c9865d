package rollout

import (
	"context"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/waybill-dev/waybill/internal/owner"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/rollout/internal/kube"
)

const desiredPath = configMaps + "/" + Name

// A Client is an operator's hold on a cluster's rollout.
type Client struct{ client *kube.Client }

// NewClient returns a client. It makes no request.
func NewClient(config *rest.Config) (*Client, error) {
	client, err := kube.New(config)
	return &Client{client}, err
}

// StartOptions configures [Client.Start].
type StartOptions struct {
	// Force writes the desired state although a GitOps tool owns it.
	Force bool
	// Name and Version are the release's. With them, Start refuses what nodes would refuse, before any node fails on it.
	Name, Version string
}

// Start sets the desired state.
func (c *Client) Start(ctx context.Context, desired Desired, options StartOptions) error {
	object, err := desired.Object()
	if err != nil {
		return err
	}
	stored, err := c.configMap(ctx, desiredPath)
	if err != nil {
		return err
	}
	if stored != nil {
		if version, _ := strconv.Atoi(stored.Data["version"]); version > formatVersion {
			return checkVersion(desiredOrigin, version)
		}
		if owner := ownerOf(stored); owner != "" && !options.Force {
			return problem.Refusedf("%s syncs the %s, and would undo this; change the digest in Git, or suspend the sync and pass --force", owner, desiredOrigin)
		}
	}
	if options.Name != "" {
		nodes, _, err := kube.List[*member](ctx, c.client, kube.Query{Path: "nodes"})
		if err != nil {
			return err
		}
		if err := checkSuccession(nodes, options.Name, options.Version, desired.Allow); err != nil {
			return err
		}
	}
	return c.client.Apply(ctx, desiredPath, "waybill", object.Object, nil)
}

// ownerOf names the GitOps tool that syncs an object, if one does.
func ownerOf(stored *kube.ConfigMap) string {
	if found := owner.Of(owner.Metadata{Labels: stored.Labels, Annotations: stored.Annotations}); found.Syncs() {
		return string(found.Tool)
	}
	return ""
}

// Pause lets no more nodes start until Resume, whatever becomes of the desired state. Those under way finish.
func (c *Client) Pause(ctx context.Context) error {
	return editLedger(ctx, c.client, func(l *ledger) (bool, error) {
		l.Paused = true
		return true, nil
	})
}

// Resume ends a pause, and replaces coordinators that are gone.
func (c *Client) Resume(ctx context.Context) error {
	f, stored, err := c.fleet(ctx)
	if err != nil {
		return err
	}
	if f.desired.Paused {
		if owner := ownerOf(stored); owner != "" {
			return problem.Refusedf(`the pause is in the %s, which %s syncs; set paused to "false" in Git`, desiredOrigin, owner)
		}
		patch := kube.NewConfigMap(Namespace, Name)
		patch.Data = map[string]string{"paused": "false"}
		if err := c.client.Merge(ctx, desiredPath, patch, nil); err != nil {
			return err
		}
	}
	return editLedger(ctx, c.client, func(l *ledger) (bool, error) {
		l.Paused, l.Coordinators = false, f.appoint(l.Coordinators, "")
		return true, nil
	})
}

// Retry lets failed nodes try the desired digest again: those named, or else all. It returns their names.
func (c *Client) Retry(ctx context.Context, names ...string) ([]string, error) {
	f, _, err := c.fleet(ctx)
	if err != nil {
		return nil, err
	}
	failed := f.names(func(node *member) bool { return node.report.is(f.desired.Digest, Failed) })
	for _, name := range names {
		if !slices.Contains(failed, name) {
			return nil, problem.BadInputf("%s is not a node that has failed on the desired digest; `waybill rollout status` lists those", name)
		}
	}
	if len(names) == 0 {
		names = failed
	}
	for i, name := range names {
		_, err := editNode(ctx, c.client, f.byName[name], func(_ *member, r *report, _ *kube.NodePatch) error {
			if r.is(f.desired.Digest, Failed) {
				r.State, r.Released = Pending, false
			}
			return nil
		})
		if err != nil {
			return names[:i], err
		}
	}
	return names, nil
}

// Release frees a node's slot, and lets the rollout go on without it. It uncordons nothing.
// If the node's agent comes back, it asks for a new slot, unless it has failed.
func (c *Client) Release(ctx context.Context, name string) error {
	f, _, err := c.fleet(ctx)
	if err != nil {
		return err
	}
	node := f.byName[name]
	known := node != nil && node.report.State != ""
	if known {
		released, err := editNode(ctx, c.client, node, func(_ *member, r *report, _ *kube.NodePatch) error {
			if !r.is(f.desired.Digest, Failed) && !r.is(f.desired.Digest, Done) {
				r.set(f.desired.Digest, Pending, nil)
			}
			r.Open, r.Released = false, true
			return nil
		})
		if err != nil {
			return err
		}
		node.report = released.report
	}
	return editLedger(ctx, c.client, func(l *ledger) (bool, error) {
		if _, held := l.slotOf(name); !held && !known {
			return false, problem.BadInputf("%s holds no slot and takes no part in the rollout; `waybill rollout status` lists the nodes", name)
		}
		// An agent that is alive may be in its next turn by now.
		l.Slots = slices.DeleteFunc(l.Slots, func(s slot) bool { return s.Node == name && (!known || s.Turn != node.report.Turn+1) })
		l.Coordinators = f.appoint(l.Coordinators, "")
		return true, nil
	})
}

// fleet reads the nodes and the desired state, which must exist.
func (c *Client) fleet(ctx context.Context) (*fleet, *kube.ConfigMap, error) {
	stored, err := c.configMap(ctx, desiredPath)
	if err != nil {
		return nil, nil, err
	}
	if stored == nil {
		return nil, nil, problem.BadInputf("the cluster has no rollout; begin one with `waybill rollout start`, or sync what `waybill gitops` prints")
	}
	desired, err := readDesired(stored)
	if err != nil {
		return nil, nil, err
	}
	nodes, _, err := kube.List[*member](ctx, c.client, kube.Query{Path: "nodes"})
	return newFleet(desired, nodes), stored, err
}

// configMap returns nil if there is none.
func (c *Client) configMap(ctx context.Context, path string) (*kube.ConfigMap, error) {
	var stored *kube.ConfigMap
	if err := c.client.Get(ctx, path, &stored); err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	return stored, nil
}

package rollout

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/waybill-dev/waybill/internal/kube"
	"github.com/waybill-dev/waybill/problem"
)

// A Selection chooses the named nodes and the nodes of the named groups. An empty one chooses all nodes that run the agent.
type Selection struct{ Nodes, Groups []string }

// RebootOptions configures [Client.Reboot].
type RebootOptions struct {
	Selection
	// SkipUpdate reboots a node without running its update command, and so whether or not the host asks for a reboot.
	SkipUpdate bool
	// BootTimeout is how long a node may be away before the rollout halts. The default is DefaultBootTimeout.
	BootTimeout time.Duration
}

// Reboot asks nodes to reboot, each in its turn, and returns their names. A node that has not finished an earlier request keeps that one,
// with the new options, and so reboots only once. If any of the nodes cannot reboot, none is asked.
func (c *Client) Reboot(ctx context.Context, options RebootOptions) ([]string, error) {
	if options.BootTimeout != 0 && options.BootTimeout < time.Second {
		return nil, problem.BadInputf("the boot timeout %s is less than a second; write it like 20m", options.BootTimeout)
	}
	f, names, err := c.choose(ctx, options.Selection)
	if err != nil {
		return nil, err
	}
	if f.unreadable != nil {
		return nil, f.unreadable
	}
	canReboot := func(name string) bool { return slices.Contains(f.byName[name].report.Tasks, rebootTask) }
	unable := slices.DeleteFunc(slices.Clone(names), canReboot)
	if len(unable) > 0 {
		return nil, problem.Refusedf("the agent on %s cannot reboot its host, as it is too old or works on a folder; "+
			"upgrade it, or name the other nodes", shortList(unable))
	}
	id := rand.Text()
	// The names are in the order of the rollout, so no worker asks for a slot before the control plane is known to need one.
	for i, name := range names {
		_, err := editNode(ctx, c.client, f.byName[name], func(node *nodeInfo, _ *report, patch *kube.NodePatch) error {
			journal := node.reboot
			if !journal.isOpen() {
				journal = rebootJournal{ID: id}
			}
			journal.SkipUpdate, journal.TimeoutSeconds = options.SkipUpdate, int(cmp.Or(options.BootTimeout, DefaultBootTimeout).Seconds())
			return journal.store(patch)
		})
		if err != nil {
			return names[:i], fmt.Errorf("asking %s to reboot, after %d other nodes: %w", name, i, err)
		}
	}
	return names, nil
}

// CancelReboot withdraws the requests that nodes have not finished, and returns the names of those nodes. A machine that has been told to
// reboot still does.
func (c *Client) CancelReboot(ctx context.Context, selection Selection) ([]string, error) {
	f, names, err := c.choose(ctx, selection)
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !f.byName[name].reboot.isOpen() })
	// Go backwards, so that a slot that comes free does not pass to a node whose request is about to be withdrawn.
	for i, name := range slices.Backward(names) {
		_, err := editNode(ctx, c.client, f.byName[name], func(node *nodeInfo, _ *report, patch *kube.NodePatch) error {
			if node.reboot.isOpen() {
				patch.Metadata.Annotations[rebootAnnotation] = nil
			}
			return nil
		})
		if err != nil {
			return names[i+1:], err
		}
	}
	return names, nil
}

// choose returns the names of the selected nodes, in the order of the rollout.
func (c *Client) choose(ctx context.Context, s Selection) (*fleet, []string, error) {
	f, _, err := c.fleet(ctx)
	if err != nil {
		return nil, nil, err
	}
	names := f.names(func(node *nodeInfo) bool {
		return len(s.Nodes)+len(s.Groups) == 0 || slices.Contains(s.Nodes, node.Name) || slices.Contains(s.Groups, node.report.Group)
	})
	for _, name := range s.Nodes {
		if !slices.Contains(names, name) {
			return nil, nil, problem.WithHints(problem.BadInputf("%q is not a node that runs the agent", name), statusHint())
		}
	}
	for _, group := range s.Groups {
		if !slices.ContainsFunc(names, func(name string) bool { return f.byName[name].report.Group == group }) {
			return nil, nil, problem.WithHints(problem.BadInputf("no node that runs the agent is in the group %q", group), statusHint())
		}
	}
	if len(names) == 0 {
		return nil, nil, problem.WithHints(problem.BadInputf("no node runs the agent"), statusHint())
	}
	return f, names, nil
}

// WatchReboot is like [Client.Watch], but ends when none of the named nodes has a reboot left to do. It returns an error if one of them
// did not finish its request, because it was released or deleted, or the request was withdrawn.
func (c *Client) WatchReboot(ctx context.Context, names []string, see func(Status) error) error {
	var skipped []string
	err := c.watchUntilEnd(ctx, func(status *Status) {
		byName := make(map[string]NodeStatus, len(status.Nodes))
		for _, node := range status.Nodes {
			byName[node.Name] = node
		}
		outcomes := map[string]int{}
		skipped = nil
		for _, name := range names {
			node := byName[name]
			if node.Reboot == "" || (node.Reboot == RebootRequested && node.Released) {
				skipped = append(skipped, name)
			} else {
				outcomes[node.Reboot]++
			}
		}
		status.Done, status.Total = outcomes[rebootDone]+outcomes[rebootNotRequired], len(names)
		if outcomes[RebootRequested] == 0 {
			status.Phase, status.Hints = Complete, nil
			status.Message = fmt.Sprintf("%d rebooted, and %d needed no reboot", outcomes[rebootDone], outcomes[rebootNotRequired])
		}
	}, see)
	if err == nil && len(skipped) > 0 {
		return fmt.Errorf("%s did not finish the reboot, as the node was released or deleted, or the request was withdrawn",
			shortList(skipped))
	}
	return err
}

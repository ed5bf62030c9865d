package rollout

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/waybill-dev/waybill/rollout/internal/kube"
)

// A Phase is how a rollout stands.
type Phase string

// The phases of a rollout.
const (
	// NotStarted is a cluster with no desired state.
	NotStarted  Phase = "not-started"
	Progressing Phase = "progressing"
	Paused      Phase = "paused"
	// Halted is a rollout that needs an operator: a node has failed, or something stored cannot be read.
	Halted   Phase = "halted"
	Complete Phase = "complete"
)

// A Status is a rollout and its nodes at one moment.
type Status struct {
	Phase Phase `json:"phase"`
	// Message says what the rollout is doing or waiting for.
	Message string   `json:"message"`
	Desired *Desired `json:"desired,omitempty"`
	// Done counts the nodes that are done, of the Total that take part.
	Done  int `json:"done"`
	Total int `json:"total"`
	// Coordinators names the nodes whose agents hand out slots.
	Coordinators []string `json:"coordinators"`
	// Nodes come in the order in which they go, and those that take no part last.
	Nodes []NodeStatus `json:"nodes"`
}

// A NodeStatus is what is known of one node.
type NodeStatus struct {
	Name string `json:"name"`
	Installed
	State State  `json:"state"`
	Error string `json:"error,omitempty"`
	// Slot says that the node holds one, and Released that the rollout does not wait for it.
	Slot     bool `json:"slot"`
	Released bool `json:"released"`
	Cordoned bool `json:"cordoned"`
	// Down says that the node is not ready, or that its Node is gone.
	Down bool `json:"down"`
}

// Status returns how the rollout stands.
func (c *Client) Status(ctx context.Context) (*Status, error) {
	desired, err := c.configMap(ctx, desiredPath)
	if err != nil {
		return nil, err
	}
	slots, err := c.configMap(ctx, ledgerPath)
	if err != nil {
		return nil, err
	}
	nodes, _, err := kube.List[*member](ctx, c.client, kube.Query{Path: "nodes"})
	if err != nil {
		return nil, err
	}
	return newStatus(desired, slots, nodes), nil
}

// Watch calls see with the status, and again whenever that may have changed, until it returns false.
// Once it has begun, it outlasts an API server that is away, as one is while it is upgraded.
func (c *Client) Watch(ctx context.Context, see func(*Status) bool) error {
	if status, err := c.Status(ctx); err != nil || !see(status) {
		return err
	}
	var changed kube.Signal
	desired := kube.NewMirror[*kube.ConfigMap](c.client, kube.Query{Path: configMaps, Fields: "metadata.name=" + Name}, &changed)
	slots := kube.NewMirror[*kube.ConfigMap](c.client, kube.Query{Path: configMaps, Fields: "metadata.name=" + ledgerName}, &changed)
	nodes := kube.NewMirror[*member](c.client, kube.Query{Path: "nodes"}, &changed)
	ctx, stop := context.WithCancel(ctx)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer stop()
	for _, run := range []func(context.Context, func(error)){desired.Run, slots.Run, nodes.Run} {
		wg.Go(func() { run(ctx, func(error) {}) })
	}
	return changed.Until(ctx, func() bool {
		return desired.Synced() && slots.Synced() && nodes.Synced() && !see(newStatus(desired.Get(Name), slots.Get(ledgerName), nodes.All()))
	})
}

func newStatus(stored, storedLedger *kube.ConfigMap, nodes []*member) *Status {
	status := &Status{Nodes: []NodeStatus{}}
	l, invalid := readLedger(storedLedger)
	var desired Desired
	if stored != nil {
		if parsed, err := readDesired(stored); err == nil {
			desired, status.Desired = parsed, &parsed
		} else {
			invalid = err
		}
	}
	f := newFleet(desired, nodes)
	l.Slots, status.Coordinators = f.held(l), append([]string{}, l.Coordinators...)
	for _, name := range f.names(func(*member) bool { return true }) {
		node := f.nodeStatus(name, l)
		if status.Total++; node.State == Done {
			status.Done++
		}
		status.Nodes = append(status.Nodes, node)
	}
	for _, held := range l.Slots {
		if f.byName[held.Node] == nil {
			status.Nodes = append(status.Nodes, NodeStatus{Name: held.Node, State: Unmanaged, Slot: true, Down: true, Error: "its Node is gone"})
		}
	}
	for _, name := range f.unmanaged {
		status.Nodes = append(status.Nodes, f.nodeStatus(name, l))
	}
	if invalid = cmp.Or(invalid, f.unreadable); invalid != nil {
		status.Phase, status.Message = Halted, invalid.Error()
	} else {
		status.Phase, status.Message = f.phase(l)
	}
	return status
}

func (f *fleet) nodeStatus(name string, l ledger) NodeStatus {
	node := f.byName[name]
	_, held := l.slotOf(name)
	return NodeStatus{
		Name: name, Installed: node.report.Installed, State: node.report.stateFor(f.desired.Digest), Error: node.report.Error,
		Slot: held, Released: node.report.releasedFrom(f.desired.Digest), Cordoned: node.Spec.Unschedulable, Down: node.Down(),
	}
}

func (f *fleet) phase(l ledger) (Phase, string) {
	digest := f.desired.Digest
	unfinished := f.names(func(node *member) bool { return !f.finished(node) })
	missing := f.missingControlPlane()
	switch failed := f.failed(); {
	case digest == "":
		return NotStarted, "the cluster has no desired state; `waybill rollout start` sets one"
	case len(f.stages) == 0:
		return Progressing, "no node has reported; each needs `waybill-node watch`, and the cluster its RBAC (the label rollout_enabled)"
	case len(failed) > 0:
		return Halted, some(failed) + " failed; set another digest, or correct the fault and run `waybill rollout retry`"
	case len(unfinished) == 0 && len(missing) == 0:
		return Complete, f.completion()
	case f.desired.Paused:
		return Paused, "the desired state says so"
	case l.Paused:
		return Paused, "`waybill rollout resume` goes on"
	}
	s, ok := f.current()
	if len(missing) > 0 && s.name != controlPlane {
		return Progressing, "waiting for control-plane nodes that have not reported; each needs `waybill-node watch`: " + some(missing)
	}
	if !ok {
		return Progressing, "only nodes that are not ready are left: " + some(unfinished)
	}
	holders, down := f.usage(s, l.Slots)
	parts := []string{fmt.Sprintf("%s, %d at a time", s.name, s.budget)}
	if len(holders) > 0 {
		parts = append(parts, "slots: "+some(holders))
	}
	if len(down) > 0 {
		parts = append(parts, "not ready, and so counted: "+some(down))
	}
	if len(holders)+len(down) == 0 {
		parts = append(parts, "next: "+some(f.names(func(node *member) bool { return f.stageOf(node) == s.name && !f.finished(node) })))
	}
	return Progressing, strings.Join(parts, "; ")
}

// completion says which nodes a complete rollout has left out.
func (f *fleet) completion() string {
	var exceptions []string
	skipped := f.names(func(node *member) bool {
		return node.report.releasedFrom(f.desired.Digest) && node.report.State != Done
	})
	if len(skipped) > 0 {
		exceptions = append(exceptions, "those that were released: "+some(skipped))
	}
	if len(f.unmanaged) > 0 {
		exceptions = append(exceptions, "those that run no agent: "+some(f.unmanaged))
	}
	if len(exceptions) == 0 {
		return "all nodes have the release"
	}
	return "all nodes have the release, except for " + strings.Join(exceptions, "; and ")
}

package rollout

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/waybill-dev/waybill/internal/kube"
	"github.com/waybill-dev/waybill/problem"
)

// The two phases in which a rollout stops.
const (
	Complete = "complete"
	// Halted means that an operator must act, because a node has failed or some stored state is unreadable.
	Halted = "halted"
)

const (
	phaseNotStarted  = "not-started"
	phaseProgressing = "progressing"
	phasePaused      = "paused"
)

// A Status is a snapshot of a rollout and its nodes.
type Status struct {
	// Phase is "not-started" if the cluster has no desired state and no task, and otherwise "progressing", "paused", Halted or Complete.
	Phase string `json:"phase"`
	// Message says what the rollout is doing or waiting for.
	Message string `json:"message"`
	// Hints names the calls that would let the rollout continue, if it needs any.
	Hints   []problem.Hint `json:"-"`
	Desired *Desired       `json:"desired,omitempty"`
	// Total counts the nodes that take part, and Done those of them that run the desired digest.
	Done  int `json:"done"`
	Total int `json:"total"`
	// Unfinished counts the nodes that the rollout waits for, because of the release or of a task.
	Unfinished int `json:"unfinished"`
	// Coordinators names the nodes whose agents grant slots.
	Coordinators []string `json:"coordinators"`
	// Nodes are listed in the order in which they upgrade, followed by those that take no part.
	Nodes []NodeStatus `json:"nodes"`
}

// A NodeStatus is the state of one node in a rollout.
type NodeStatus struct {
	Name string `json:"name"`
	Installed
	// State is one of "unmanaged" (no agent has reported), "idle", "pending", "fetching", "waiting", "draining", "applying",
	// "done" and "failed".
	State string `json:"state"`
	Error string `json:"error,omitempty"`
	// Task names what the node's turn is for if that is not a release, such as "reboot".
	Task string `json:"task,omitempty"`
	// Reboot is the state of the last request to reboot the node: "requested", "rebooted" or "not-required".
	Reboot string `json:"reboot,omitempty"`
	// Slot is true if the node holds a slot. Released is true if the rollout does not wait for the node.
	Slot     bool `json:"slot"`
	Released bool `json:"released"`
	Cordoned bool `json:"cordoned"`
	// Down is true if the node is not ready, or its Node was deleted.
	Down bool `json:"down"`
}

// CheckCertificates returns a refusal if a node has reported a certificate that has expired by now. Such a node may be unable to say so.
func (s *Status) CheckCertificates(now time.Time) error {
	var expired []string
	for _, node := range s.Nodes {
		if !node.CertificatesEnd.IsZero() && now.After(node.CertificatesEnd) {
			expired = append(expired, node.Name)
		}
	}
	if len(expired) == 0 {
		return nil
	}
	return problem.WithHints(problem.Refusedf("a certificate has expired on %s", shortList(expired)),
		problem.Hint{To: "see which, and how to renew it, on that host", Use: "Node.Check"})
}

// Status returns the current status of the rollout.
func (c *Client) Status(ctx context.Context) (*Status, error) {
	desired, err := c.client.ConfigMap(ctx, desiredPath)
	if err != nil {
		return nil, err
	}
	slots, err := c.client.ConfigMap(ctx, slotsPath)
	if err != nil {
		return nil, err
	}
	addons, err := c.client.ConfigMap(ctx, addonsPath)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	nodes, _, err := kube.List[*nodeInfo](ctx, c.client, kube.Query{Path: "nodes"})
	if err != nil {
		return nil, err
	}
	return newStatus(desired, slots, addons, nodes), nil
}

// Watch calls see with the current status and with each later one that differs, until the rollout is complete. It returns an error if the
// rollout halts. After the first call it survives outages of the API server, which an upgrade of the control plane causes.
func (c *Client) Watch(ctx context.Context, see func(Status) error) error {
	return c.watchUntilEnd(ctx, func(*Status) {}, see)
}

// watchUntilEnd is like Watch, but first lets adjust change each status.
func (c *Client) watchUntilEnd(ctx context.Context, adjust func(*Status), see func(Status) error) error {
	var (
		last   *Status
		seeErr error
	)
	err := c.watch(ctx, func(status *Status) bool {
		adjust(status)
		if !reflect.DeepEqual(status, last) {
			last, seeErr = status, see(*status)
		}
		return seeErr == nil && status.Phase != Complete && status.Phase != Halted
	})
	err = cmp.Or(err, seeErr)
	if err == nil && last.Phase == Halted {
		return problem.WithHints(fmt.Errorf("the rollout has halted: %s", strings.Join(strings.Fields(last.Message), " ")), last.Hints...)
	}
	return err
}

// watch calls see with the current status, and again whenever the status may have changed, until see returns false.
func (c *Client) watch(ctx context.Context, see func(*Status) bool) error {
	if status, err := c.Status(ctx); err != nil || !see(status) {
		return err
	}
	var changed kube.Signal
	ignore := func(error) {}
	desired := kube.NewInformer[*kube.ConfigMap](c.client, kube.ByName(configMaps, desiredName), ignore, &changed)
	slots := kube.NewInformer[*kube.ConfigMap](c.client, kube.ByName(configMaps, slotsName), ignore, &changed)
	addons := kube.NewInformer[*kube.ConfigMap](c.client, kube.ByName(configMaps, AddonsConfigMap), ignore, &changed)
	nodes := kube.NewInformer[*nodeInfo](c.client, kube.Query{Path: "nodes"}, ignore, &changed)
	defer kube.InBackground(ctx, desired.Run, slots.Run, addons.Run, nodes.Run)()
	for {
		next := changed.Next()
		if desired.Synced() && slots.Synced() && nodes.Synced() &&
			!see(newStatus(desired.Get(desiredName), slots.Get(slotsName), addons.Get(AddonsConfigMap), nodes.All())) {
			return nil
		}
		select {
		case <-next:
		case <-time.After(10 * time.Second): // A reboot becomes overdue without a change to any object.
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func newStatus(stored, storedSlots, addons *kube.ConfigMap, nodes []*nodeInfo) *Status {
	status := &Status{Nodes: []NodeStatus{}}
	table, invalid := readSlotTable(storedSlots)
	var desired Desired
	if stored != nil {
		if parsed, err := readDesired(stored); err == nil {
			desired, status.Desired = parsed, &parsed
		} else {
			invalid = err
		}
	}
	f := newFleet(desired, nodes)
	f.addons = addons
	table.Slots, status.Coordinators = f.held(table), append([]string{}, table.Coordinators...)
	for _, name := range f.names(func(*nodeInfo) bool { return true }) {
		node := f.nodeStatus(name, table)
		status.Total++
		if node.State == stateDone {
			status.Done++
		}
		if !f.finished(f.byName[name]) {
			status.Unfinished++
		}
		status.Nodes = append(status.Nodes, node)
	}
	for _, held := range table.Slots {
		if f.byName[held.Node] == nil {
			gone := NodeStatus{Name: held.Node, State: stateUnmanaged, Slot: true, Down: true, Error: "its Node is gone"}
			status.Nodes = append(status.Nodes, gone)
		}
	}
	for _, name := range f.unmanaged {
		status.Nodes = append(status.Nodes, f.nodeStatus(name, table))
	}
	if err := cmp.Or(invalid, f.unreadable); err != nil {
		status.Phase, status.Message, status.Hints = Halted, err.Error(), problem.Hints(err)
	} else {
		status.Phase, status.Message, status.Hints = f.phase(table)
	}
	return status
}

func (f *fleet) nodeStatus(name string, table slotTable) NodeStatus {
	node := f.byName[name]
	_, held := table.slotOf(name)
	state := node.report.stateFor(f.desired.Digest)
	if node.reboot.isOpen() && (state == stateDone || state == stateIdle) {
		state = statePending
	}
	return NodeStatus{
		Name: name, Installed: node.report.Installed, State: state, Error: node.report.Error,
		Task: node.report.Task, Reboot: node.reboot.state(),
		Slot: held, Released: node.report.releasedFrom(f.desired.Digest), Cordoned: node.Spec.Unschedulable, Down: node.Down(),
	}
}

func (f *fleet) phase(table slotTable) (phase, message string, hints []problem.Hint) {
	digest := f.desired.Digest
	unfinished := f.names(func(node *nodeInfo) bool { return !f.finished(node) })
	missing := f.missingControlPlane()
	failed, overdue := f.failed(), f.overdue()
	runAgent := []problem.Hint{
		{To: "start the agent on a node", Use: "Agent.Watch"},
		{To: "have the release install the agent and its RBAC rules", Use: "RunAgent"},
	}
	switch {
	case digest == "" && !slices.ContainsFunc(unfinished, func(name string) bool { return f.byName[name].hasTask() }):
		return phaseNotStarted, "the cluster has no desired state", []problem.Hint{startHint()}
	case len(f.stages) == 0:
		return phaseProgressing, "no node has reported; each needs the rollout agent, and the cluster needs its RBAC rules", runAgent
	case len(failed) > 0:
		return Halted, shortList(failed) + " failed; set another digest, or correct the cause",
			[]problem.Hint{{To: "try again", Use: "Client.Retry"}}
	case len(overdue) > 0:
		return Halted, shortList(overdue) + " did not come back from a reboot in time; the rollout continues when the machine does",
			[]problem.Hint{{To: "continue without it", Use: "Client.ReleaseNode"}}
	case len(unfinished) == 0 && len(missing) == 0:
		return Complete, f.completion(), nil
	case f.desired.Paused:
		return phasePaused, "the desired state is paused", nil
	case table.Paused:
		return phasePaused, "an operator has paused the rollout", []problem.Hint{{To: "continue", Use: "Client.Resume"}}
	}
	s, ok := f.current()
	if len(missing) > 0 && s.name != controlPlane {
		return phaseProgressing, "waiting for control-plane nodes that have not reported: " + shortList(missing), runAgent
	}
	if !ok {
		return phaseProgressing, "only nodes that are not ready are left: " + shortList(unfinished), nil
	}
	if f.blockedByAddons(s) {
		return phaseProgressing, "waiting for Flux or Argo CD to find all addons healthy", nil
	}
	holders, down := f.usage(s, table.Slots)
	parts := []string{fmt.Sprintf("%s, %d at a time", s.name, s.budget)}
	if len(holders) > 0 {
		parts = append(parts, "slots: "+shortList(holders))
	}
	if len(down) > 0 {
		parts = append(parts, "not ready, and counted as unavailable: "+shortList(down))
	}
	if len(holders)+len(down) == 0 {
		next := f.names(func(node *nodeInfo) bool { return f.stageOf(node) == s.name && !f.finished(node) })
		parts = append(parts, "next: "+shortList(next))
	}
	return phaseProgressing, strings.Join(parts, "; "), nil
}

// completion describes a complete rollout, with the nodes that it left out.
func (f *fleet) completion() string {
	var exceptions []string
	skipped := f.names(func(node *nodeInfo) bool {
		return node.report.releasedFrom(f.desired.Digest) && node.report.State != stateDone
	})
	if len(skipped) > 0 {
		exceptions = append(exceptions, "those that were released: "+shortList(skipped))
	}
	if len(f.unmanaged) > 0 {
		exceptions = append(exceptions, "those that run no agent: "+shortList(f.unmanaged))
	}
	if len(exceptions) == 0 {
		return "all nodes have the release"
	}
	return "all nodes have the release, except for " + strings.Join(exceptions, "; and ")
}

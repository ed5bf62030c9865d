package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/waybill-dev/waybill/internal/kube"
)

const (
	coordinatorCount = 3
	// maxBudget keeps the slot table far below the size limit of a ConfigMap.
	maxBudget = 1000
	// maxHistory is how many digests the slot table keeps in addition to those that nodes still run.
	maxHistory = 10
	// controlPlaneLabel marks a control-plane Node, whether or not an agent runs on it.
	controlPlaneLabel = "node-role.kubernetes.io/control-plane"
)

// A fleet is a snapshot of the nodes, from which the scheduler decides who gets a slot. A stale snapshot may grant a slot late or
// needlessly, but never frees one that is in use.
type fleet struct {
	desired Desired
	// addons is the ConfigMap that says whose addons are healthy, or nil.
	addons *kube.ConfigMap
	// stages holds the nodes that take part, in the order in which they upgrade.
	stages []stage
	byName map[string]*nodeInfo
	// unreadable is the error for the first report that could not be parsed. No slot is granted while it is set.
	unreadable error
	// unmanaged names the nodes on which no agent has reported.
	unmanaged []string
}

// A stage is one node group, or all control-plane groups together.
type stage struct {
	name   string
	budget int
	nodes  []*nodeInfo
}

func newFleet(desired Desired, nodes []*nodeInfo) *fleet {
	f := &fleet{desired: desired, byName: make(map[string]*nodeInfo, len(nodes))}
	slices.SortFunc(nodes, func(a, b *nodeInfo) int { return strings.Compare(a.Name, b.Name) })
	byStage := map[string][]*nodeInfo{}
	for _, node := range nodes {
		f.byName[node.Name], f.unreadable = node, cmp.Or(f.unreadable, node.unreadable, node.rebootErr)
		if node.report.State != "" {
			name := f.stageOf(node)
			byStage[name] = append(byStage[name], node)
		} else {
			f.unmanaged = append(f.unmanaged, node.Name)
		}
	}
	order := append([]Group{{Name: controlPlane, MaxUnavailable: "1"}}, desired.Groups...)
	position := func(name string) int {
		if i := slices.IndexFunc(order, func(g Group) bool { return g.Name == name }); i >= 0 {
			return i
		}
		return len(order)
	}
	for name, nodes := range byStage {
		budget := cmp.Or(desired.MaxUnavailable, defaultBudget)
		if i := position(name); i < len(order) {
			budget = cmp.Or(order[i].MaxUnavailable, budget)
		}
		f.stages = append(f.stages, stage{name: name, budget: resolveBudget(budget, len(nodes)), nodes: nodes})
	}
	slices.SortFunc(f.stages, func(a, b stage) int {
		return cmp.Or(position(a.name)-position(b.name), strings.Compare(a.name, b.name))
	})
	return f
}

func (f *fleet) stageOf(node *nodeInfo) string {
	if f.desired.isControlPlane(node.report.Group) {
		return controlPlane
	}
	return node.report.Group
}

// resolveBudget turns a budget into a number of nodes. It rounds a percentage down, but not to zero.
func resolveBudget(budget string, nodes int) int {
	digits, percent := strings.CutSuffix(budget, "%")
	n, _ := strconv.Atoi(digits)
	if percent {
		n = n * nodes / 100
	}
	return min(max(n, 1), maxBudget)
}

// finished reports whether a node needs no further turn, or is released.
func (f *fleet) finished(node *nodeInfo) bool {
	digest := f.desired.Digest
	hasRelease := node.report.is(digest, stateDone) || (digest == "" && !node.report.InTurn)
	return (hasRelease && !node.hasTask()) || node.report.releasedFrom(digest)
}

// current returns the first stage that has unfinished nodes. A worker that is down and not in its turn does not count.
func (f *fleet) current() (stage, bool) {
	for _, s := range f.stages {
		if slices.ContainsFunc(s.nodes, func(node *nodeInfo) bool {
			return !f.finished(node) && (s.name == controlPlane || node.report.InTurn || !node.Down())
		}) {
			return s, true
		}
	}
	return stage{}, false
}

// missingControlPlane returns the control-plane nodes whose agents have not reported. Workers wait for them, so that no kubelet gets
// ahead of an API server. If no control-plane node has an agent, the control plane is managed elsewhere and none is returned.
func (f *fleet) missingControlPlane() []string {
	if len(f.stages) == 0 || f.stages[0].name != controlPlane {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(f.unmanaged), func(name string) bool {
		_, labelled := f.byName[name].Labels[controlPlaneLabel]
		return !labelled
	})
}

// extendHistory adds the digests that nodes run, and drops the oldest of the others if there are too many.
func (f *fleet) extendHistory(history []string) []string {
	history, running := slices.Clone(history), map[string]bool{}
	for _, name := range f.names(func(node *nodeInfo) bool { return digestPattern.MatchString(node.report.Digest) }) {
		digest := f.byName[name].report.Digest
		if !running[digest] && !slices.Contains(history, digest) {
			history = append(history, digest)
		}
		running[digest] = true
	}
	excess := len(history) - len(running) - maxHistory
	return slices.DeleteFunc(history, func(digest string) bool {
		if running[digest] || excess <= 0 {
			return false
		}
		excess--
		return true
	})
}

// failed returns the nodes that halt the rollout.
func (f *fleet) failed() []string {
	return f.names(func(node *nodeInfo) bool { return node.report.failedOn(f.desired) && !node.report.Released })
}

// overdue returns the nodes that have not come back from a reboot in time. They halt the rollout for as long as they are away.
func (f *fleet) overdue() []string {
	return f.names(func(node *nodeInfo) bool { return node.isOverdue() })
}

func (f *fleet) names(match func(*nodeInfo) bool) (names []string) {
	for _, s := range f.stages {
		for _, node := range s.nodes {
			if match(node) {
				names = append(names, node.Name)
			}
		}
	}
	return names
}

// begun reports whether a node is past waiting for its slot.
func (f *fleet) begun(name string) bool {
	node := f.byName[name]
	return node != nil && (node.report.State == stateDraining || node.report.State == stateApplying || node.report.State == stateFailed)
}

// held returns the slots that are still in use. The slot of a deleted Node stays in use, so that a release that destroys its nodes cannot
// take one after the other.
func (f *fleet) held(table slotTable) []slot {
	slots := slices.DeleteFunc(slices.Clone(table.Slots), func(s slot) bool {
		node := f.byName[s.Node]
		return node != nil && (node.report.Turn > s.Turn || (node.report.Turn == s.Turn && !node.report.InTurn))
	})
	// If the slot table was lost, the nodes' reports show who holds a slot.
	for _, name := range f.names(func(node *nodeInfo) bool { return node.report.InTurn && node.report.Maintenance.Active }) {
		if !slices.ContainsFunc(slots, func(s slot) bool { return s.Node == name }) {
			slots = append(slots, slot{Node: name, Turn: f.byName[name].report.Turn})
		}
	}
	return slots
}

// usage returns the nodes that count against a stage's budget: the slot holders, and the stage's other nodes that are down.
func (f *fleet) usage(s stage, slots []slot) (holders, down []string) {
	digest := f.desired.Digest
	for _, held := range slots {
		// A node of a later stage may still hold a slot from an earlier digest. It is waiting for this stage, so counting it would
		// deadlock.
		node := f.byName[held.Node]
		if node == nil || f.stageOf(node) == s.name || held.Digest == digest || !node.report.is(digest, stateWaiting) {
			holders = append(holders, held.Node)
		}
	}
	for _, node := range s.nodes {
		if node.Down() && !node.report.releasedFrom(digest) && !slices.Contains(holders, node.Name) {
			down = append(down, node.Name)
		}
	}
	return holders, down
}

// schedule frees the slots whose turns have ended, and grants as many new ones as the budget allows.
func (f *fleet) schedule(table slotTable) []slot {
	slots, digest := f.held(table), f.desired.Digest
	s, ok := f.current()
	if !ok || table.Paused || f.desired.Paused || f.unreadable != nil || len(f.failed())+len(f.overdue()) > 0 {
		return slots
	}
	if (s.name != controlPlane && len(f.missingControlPlane()) > 0) || f.blockedByAddons(s) {
		return slots
	}
	holders, down := f.usage(s, slots)
	// A node that holds a slot for an earlier digest reuses it for the new one, within the budget.
	granted := 0
	for _, held := range slots {
		if held.Digest == digest {
			granted++
		}
	}
	for _, node := range s.nodes {
		if !node.report.is(digest, stateWaiting) || !node.report.InTurn {
			continue
		}
		i := slices.IndexFunc(slots, func(held slot) bool { return held.Node == node.Name })
		switch {
		case i >= 0 && slots[i].Digest != digest && granted < s.budget:
			slots[i].Digest = digest
			granted++
		case i < 0 && len(holders) < s.budget && (node.Down() || len(holders)+len(down) < s.budget):
			slots = append(slots, slot{Node: node.Name, Turn: node.report.Turn, Digest: digest})
			holders, down = append(holders, node.Name), slices.DeleteFunc(down, func(name string) bool { return name == node.Name })
			granted++
		}
	}
	return slots
}

// electCoordinators replaces the coordinators that are deleted, down or released. It never replaces self, which is the caller.
func (f *fleet) electCoordinators(coordinators []string, self string) []string {
	fit := func(node *nodeInfo) bool { return node != nil && !node.Down() && !node.report.Released }
	coordinators = slices.DeleteFunc(slices.Clone(coordinators), func(name string) bool { return name != self && !fit(f.byName[name]) })
	if len(coordinators) >= coordinatorCount {
		return coordinators
	}
	// An agent that has started on the desired digest was running recently.
	candidates := f.names(func(node *nodeInfo) bool {
		return fit(node) && node.report.Target == f.desired.Digest && !slices.Contains(coordinators, node.Name)
	})
	return append(coordinators, candidates[:min(len(candidates), coordinatorCount-len(coordinators))]...)
}

// shortList joins the first few names, and counts the rest.
func shortList(names []string) string {
	const shown = 3
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

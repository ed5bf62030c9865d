package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	coordinatorCount = 3
	// maxBudget keeps the ledger far below the size limit of a ConfigMap.
	maxBudget = 1000
	// maxHistory is how many digests the ledger remembers, beyond those that nodes still run.
	maxHistory = 10
	// controlPlaneLabel marks a control-plane Node, whether or not an agent runs on it.
	controlPlaneLabel = "node-role.kubernetes.io/control-plane"
)

// A fleet is one view of the nodes, from which follows whose turn it is. A view that is out
// of date may grant a slot late or needlessly, but frees none that is in use.
type fleet struct {
	desired Desired
	// stages holds the nodes that take part, in the order in which they go.
	stages []stage
	byName map[string]*member
	// unreadable is the first report that could not be read. Nothing is granted while there is one.
	unreadable error
	// unmanaged names the nodes on which no agent has reported.
	unmanaged []string
}

// A stage is a group, or all groups of the control plane.
type stage struct {
	name    string
	budget  int
	members []*member
}

func newFleet(desired Desired, nodes []*member) *fleet {
	f := &fleet{desired: desired, byName: make(map[string]*member, len(nodes))}
	slices.SortFunc(nodes, func(a, b *member) int { return strings.Compare(a.Name, b.Name) })
	members := map[string][]*member{}
	for _, node := range nodes {
		f.byName[node.Name], f.unreadable = node, cmp.Or(f.unreadable, node.unreadable)
		if node.report.State != "" {
			name := f.stageOf(node)
			members[name] = append(members[name], node)
		} else {
			f.unmanaged = append(f.unmanaged, node.Name)
		}
	}
	order := append([]Group{{Name: controlPlane, MaxUnavailable: "1"}}, desired.Groups...)
	place := func(name string) int {
		if i := slices.IndexFunc(order, func(g Group) bool { return g.Name == name }); i >= 0 {
			return i
		}
		return len(order)
	}
	for name, nodes := range members {
		budget := cmp.Or(desired.MaxUnavailable, defaultBudget)
		if i := place(name); i < len(order) {
			budget = cmp.Or(order[i].MaxUnavailable, budget)
		}
		f.stages = append(f.stages, stage{name: name, budget: resolveBudget(budget, len(nodes)), members: nodes})
	}
	slices.SortFunc(f.stages, func(a, b stage) int { return cmp.Or(place(a.name)-place(b.name), strings.Compare(a.name, b.name)) })
	return f
}

func (f *fleet) stageOf(node *member) string {
	if f.desired.isControlPlane(node.report.Group) {
		return controlPlane
	}
	return node.report.Group
}

// resolveBudget rounds a share down, but not to zero.
func resolveBudget(budget string, nodes int) int {
	digits, share := strings.CutSuffix(budget, "%")
	n, _ := strconv.Atoi(digits)
	if share {
		n = n * nodes / 100
	}
	return min(max(n, 1), maxBudget)
}

// finished reports whether the rollout wants nothing more of a node.
func (f *fleet) finished(node *member) bool {
	return node.report.is(f.desired.Digest, Done) || node.report.releasedFrom(f.desired.Digest)
}

// current returns the first stage that later ones must wait for. They do not wait for a worker that is down.
func (f *fleet) current() (stage, bool) {
	for _, s := range f.stages {
		if slices.ContainsFunc(s.members, func(node *member) bool {
			return !f.finished(node) && (s.name == controlPlane || node.report.Open || !node.Down())
		}) {
			return s, true
		}
	}
	return stage{}, false
}

// missingControlPlane returns the control-plane nodes that have no agent yet while others have one.
// Workers wait for them, so that they do not pass an API server. A control plane with no agent at all is someone else's.
func (f *fleet) missingControlPlane() []string {
	if len(f.stages) == 0 || f.stages[0].name != controlPlane {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(f.unmanaged), func(name string) bool {
		_, labelled := f.byName[name].Labels[controlPlaneLabel]
		return !labelled
	})
}

// extendHistory adds the digests that nodes run, and drops the oldest that none runs.
func (f *fleet) extendHistory(history []string) []string {
	history, running := slices.Clone(history), map[string]bool{}
	for _, name := range f.names(func(node *member) bool { return digestPattern.MatchString(node.report.Digest) }) {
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
	return f.names(func(node *member) bool { return node.report.failedOn(f.desired) && !node.report.Released })
}

func (f *fleet) names(match func(*member) bool) (names []string) {
	for _, s := range f.stages {
		for _, node := range s.members {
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
	return node != nil && (node.report.State == Draining || node.report.State == Applying || node.report.State == Failed)
}

// held returns the slots that are still in use. That of a Node which is gone is among
// them: a release that kills its nodes must not get one after the other.
func (f *fleet) held(l ledger) []slot {
	slots := slices.DeleteFunc(slices.Clone(l.Slots), func(s slot) bool {
		node := f.byName[s.Node]
		return node != nil && (node.report.Turn > s.Turn || (node.report.Turn == s.Turn && !node.report.Open))
	})
	// If the ledger was lost, the nodes still know.
	for _, name := range f.names(func(node *member) bool { return node.report.Open && node.report.Fence.Up }) {
		if !slices.ContainsFunc(slots, func(s slot) bool { return s.Node == name }) {
			slots = append(slots, slot{Node: name, Turn: f.byName[name].report.Turn})
		}
	}
	return slots
}

// usage returns who uses up a stage's budget: the holders of slots, and its other nodes that are down.
func (f *fleet) usage(s stage, slots []slot) (holders, down []string) {
	digest := f.desired.Digest
	for _, held := range slots {
		// A node that an earlier digest left cordoned waits for this stage, which cannot wait for it in turn.
		node := f.byName[held.Node]
		if node == nil || f.stageOf(node) == s.name || held.Digest == digest || !node.report.is(digest, Waiting) {
			holders = append(holders, held.Node)
		}
	}
	for _, node := range s.members {
		if node.Down() && !node.report.releasedFrom(digest) && !slices.Contains(holders, node.Name) {
			down = append(down, node.Name)
		}
	}
	return holders, down
}

// schedule frees the slots whose turns are over, and grants those that can be.
func (f *fleet) schedule(l ledger) []slot {
	slots, digest := f.held(l), f.desired.Digest
	s, ok := f.current()
	if !ok || digest == "" || l.Paused || f.desired.Paused || f.unreadable != nil || len(f.failed()) > 0 {
		return slots
	}
	if s.name != controlPlane && len(f.missingControlPlane()) > 0 {
		return slots
	}
	holders, down := f.usage(s, slots)
	// A holder goes on to a new digest within the slot that it has, as far as the budget reaches.
	cleared := 0
	for _, held := range slots {
		if held.Digest == digest {
			cleared++
		}
	}
	for _, node := range s.members {
		if !node.report.is(digest, Waiting) || !node.report.Open {
			continue
		}
		i := slices.IndexFunc(slots, func(held slot) bool { return held.Node == node.Name })
		switch {
		case i >= 0 && slots[i].Digest != digest && cleared < s.budget:
			slots[i].Digest = digest
			cleared++
		case i < 0 && len(holders) < s.budget && (node.Down() || len(holders)+len(down) < s.budget):
			slots = append(slots, slot{Node: node.Name, Turn: node.report.Turn, Digest: digest})
			holders, down = append(holders, node.Name), slices.DeleteFunc(down, func(name string) bool { return name == node.Name })
			cleared++
		}
	}
	return slots
}

// appoint replaces the coordinators that are gone, down or released, except for self, who is plainly at work.
func (f *fleet) appoint(coordinators []string, self string) []string {
	fit := func(node *member) bool { return node != nil && !node.Down() && !node.report.Released }
	coordinators = slices.DeleteFunc(slices.Clone(coordinators), func(name string) bool { return name != self && !fit(f.byName[name]) })
	if len(coordinators) >= coordinatorCount {
		return coordinators
	}
	// An agent that has taken up the digest was alive just now.
	for _, name := range f.names(func(node *member) bool {
		return fit(node) && node.report.Target == f.desired.Digest && !slices.Contains(coordinators, node.Name)
	}) {
		if len(coordinators) < coordinatorCount {
			coordinators = append(coordinators, name)
		}
	}
	return coordinators
}

// some names a few of many nodes.
func some(names []string) string {
	const shown = 3
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

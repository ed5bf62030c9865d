package rollout

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/internal/kube"
)

// testNode reads "NAME GROUP STATE", and then any of "down", "released", "out" (in maintenance) and "old" (about the last digest).
func testNode(text string) *nodeInfo {
	words := strings.Fields(text)
	has := func(word string) bool { return slices.Contains(words[3:], word) }
	node := &nodeInfo{report: report{
		Installed: Installed{Group: words[1]}, Target: newDigest, State: words[2], Turn: 1, Released: has("released"),
	}}
	node.Name, node.report.Maintenance.Active = words[0], has("out")
	node.report.InTurn = (node.report.State == stateWaiting || has("out")) && !has("released")
	if has("old") {
		node.report.Target = oldDigest
	}
	if has("down") {
		node.Status.Conditions = []kube.Condition{{Type: "Ready", Status: "Unknown"}}
	}
	return node
}

func TestWhoseTurnItIs(t *testing.T) {
	bHolds := slotTable{Slots: []slot{{"b", 1, oldDigest}}}
	for name, c := range map[string]struct {
		nodes string
		slots slotTable
		want  string
	}{
		"the control plane goes first, alone":  {nodes: "a worker waiting, b control-plane waiting, c control-plane waiting", want: "b"},
		"a silent control plane holds up all":  {nodes: "a worker waiting, b control-plane done old down"},
		"so does one of its nodes being down":  {nodes: "a control-plane waiting, b control-plane done down"},
		"groups go in order":                   {nodes: "a worker waiting, b canary waiting, c canary fetching", want: "b"},
		"unlisted groups go last":              {nodes: "a alpha waiting, b worker waiting", want: "b"},
		"a node that is down uses budget":      {nodes: "a canary waiting, b canary waiting, c canary done down", want: "a"},
		"and may itself go":                    {nodes: "a canary waiting, b canary waiting down, c canary done down", want: "b"},
		"a worker that is down holds up none":  {nodes: "a worker waiting, b canary done old down", want: "a"},
		"a failure halts":                      {nodes: "a canary waiting, b worker failed"},
		"unless the node is released":          {nodes: "a canary waiting, b canary failed released down out", want: "a"},
		"a pause grants nothing":               {nodes: "a canary waiting", slots: slotTable{Paused: true}},
		"a slot outlives its Node":             {nodes: "a worker waiting", slots: slotTable{Slots: []slot{{"gone", 1, oldDigest}}}},
		"a lost table is made up from nodes":   {nodes: "a worker waiting, b worker applying out"},
		"a fix passes the node that it is for": {nodes: "a control-plane waiting, b worker waiting out", slots: bHolds, want: "a"},
		"which then goes in its old slot":      {nodes: "a worker waiting, b worker waiting out", slots: bHolds, want: "b"},
		"a fix waits for an apply under way":   {nodes: "a control-plane waiting, b worker applying out old", slots: bHolds},
	} {
		var nodes []*nodeInfo
		for text := range strings.SplitSeq(c.nodes, ",") {
			nodes = append(nodes, testNode(text))
		}
		desired := sampleDesired()
		desired.Paused = false
		var got []string
		for _, s := range newFleet(desired, nodes).schedule(c.slots) {
			if s.Digest == newDigest {
				got = append(got, s.Node)
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: %v may go, want %q", name, got, c.want)
		}
	}
}

// Coordinators write the current slot table, but each may see the nodes as they were at any earlier time.
func TestBudgetHoldsWithOldViews(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		budget := 1 + random.IntN(3)
		desired := Desired{Digest: newDigest, MaxUnavailable: fmt.Sprint(budget)}
		nodes := make([]*nodeInfo, 8)
		for i := range nodes {
			nodes[i] = testNode(fmt.Sprintf("n%d worker done old", i))
		}
		var (
			table slotTable
			views [][]*nodeInfo
		)
		for step := 0; slices.ContainsFunc(nodes, func(n *nodeInfo) bool { return !n.report.is(newDigest, stateDone) }); step++ {
			if step > 5000 {
				t.Fatalf("seed %d: the rollout does not end; slots: %v", seed, table.Slots)
			}
			i := random.IntN(len(nodes))
			next := *nodes[i]
			held, _ := table.slotOf(next.Name)
			switch r := &next.report; {
			case r.Target != newDigest:
				r.Target, r.State, r.InTurn, r.Turn = newDigest, stateWaiting, true, r.Turn+1
			case r.State == stateWaiting && held == slot{next.Name, r.Turn, newDigest}:
				r.State, r.Maintenance.Active = stateApplying, true
			case r.State == stateApplying && random.IntN(3) == 0:
				r.State, r.InTurn, r.Maintenance.Active = stateDone, false, false
			}
			nodes[i] = &next
			views = append(views, slices.Clone(nodes))
			table.Slots = newFleet(desired, slices.Clone(views[max(0, len(views)-1-random.IntN(40))])).schedule(table)
			out := newFleet(desired, slices.Clone(nodes)).names(func(n *nodeInfo) bool { return n.report.Maintenance.Active })
			if len(out) > budget {
				t.Fatalf("seed %d: %v are out, and the budget is %d", seed, out, budget)
			}
		}
	}
}

func TestCoordinatorsAreReplaced(t *testing.T) {
	var nodes []*nodeInfo
	for _, text := range []string{
		"a worker done down", "b worker pending released", "c worker done old", "d worker done",
		"e control-plane waiting", "f worker done", "g worker done",
	} {
		nodes = append(nodes, testNode(text))
	}
	if got := fmt.Sprint(newFleet(sampleDesired(), nodes).electCoordinators([]string{"gone", "a", "b"}, "")); got != "[e d f]" {
		t.Errorf("the coordinators are %s", got)
	}
}

package bringup_test

import (
	"os"
	"testing"

	"github.com/waybill-dev/waybill/agent"
	"github.com/waybill-dev/waybill/node"
	"github.com/waybill-dev/waybill/problem"
)

func TestARemovalNeverCostsTheQuorum(t *testing.T) {
	s := newSite(t)
	hosts, _, _ := s.start("cp-1", "cp-2", "cp-3")
	second := hosts[1]
	expectError(t, second.remove("cp-2"), problem.ErrRefused, "is this host")
	expectError(t, second.remove("cp-9"), problem.ErrBadInput, "no Node and no etcd member")
	expectError(t, second.remove("../nodes/cp-3"), problem.ErrBadInput, "not a node's name")
	s.edit(func() { hosts[0].down = true })
	_, err := second.agent().Remove(t.Context(), "cp-3", agent.RemoveOptions{Force: true})
	expectError(t, err, problem.ErrRefused, "not healthy: cp-1")
	must(t, errorOf(second.agent().Remove(t.Context(), "cp-1", agent.RemoveOptions{DryRun: true})))
	expectEqual(t, s.voters(), "cp-1 cp-2 cp-3")

	must(t, second.remove("cp-1"))
	must(t, second.remove("cp-3"))
	expectError(t, second.remove("cp-2"), problem.ErrRefused, "only member")
	expectEqual(t, s.voters(), "cp-2")
	if s.objects[nodesPath+"/cp-1"] != nil || s.objects[nodesPath+"/cp-3"] != nil {
		t.Error("a Node is left")
	}
}

func TestARemovalThatWasKilledAfterTheMemberIsFinished(t *testing.T) {
	s := newSite(t)
	hosts, _, _ := s.start("cp-1", "cp-2")
	s.edit(func() { s.members = s.members[:1] })
	removal, err := hosts[0].agent().Remove(t.Context(), "cp-2", agent.RemoveOptions{})
	must(t, err)
	if !removal.Node || removal.EtcdMember || s.objects[nodesPath+"/cp-2"] != nil {
		t.Errorf("got %+v", removal)
	}
}

func TestALiveNodeMustBeDrainedFirst(t *testing.T) {
	s := newSite(t)
	hosts, _, token := s.start("cp-1")
	worker := s.add("worker-1")
	must(t, worker.join(token))
	expectError(t, worker.remove("cp-1"), problem.ErrBadInput, "use a control-plane node")
	s.edit(func() {
		s.objects["/pods/proxy"] = []byte(`{"metadata": {"name": "proxy", "ownerReferences": [{"kind": "DaemonSet", "controller": true}]}}`)
		s.objects["/pods/static"] = []byte(`{"metadata": {"name": "static", "annotations": {"kubernetes.io/config.mirror": "1"}}}`)
		s.objects["/pods/done"] = []byte(`{"metadata": {"name": "done"}, "status": {"phase": "Succeeded"}}`)
		s.objects["/pods/web"] = []byte(`{"metadata": {"name": "web", "namespace": "shop"}}`)
	})
	expectError(t, hosts[0].remove("worker-1"), problem.ErrRefused, "still runs shop/web;")
	s.edit(func() { delete(s.objects, "/pods/web") })
	must(t, hosts[0].remove("worker-1"))
}

func TestAMemberComesBackOnlyAsANewOne(t *testing.T) {
	s := newSite(t)
	hosts, token, _ := s.start("cp-1", "cp-2", "cp-3")
	h := hosts[2]
	must(t, errorOf(h.agent().Node.Uninstall(t.Context(), "", node.ChangeOptions{})))
	must(t, os.Rename(h.path("/var/lib/etcd"), h.path("/var/lib/old")))
	expectError(t, h.join(token, inControlPlane), problem.ErrRefused, "does not hold its data")

	must(t, hosts[0].remove("cp-3"))
	s.edit(func() { h.down = false })
	must(t, os.Rename(h.path("/var/lib/old"), h.path("/var/lib/etcd")))
	expectError(t, h.join(token, inControlPlane), problem.ErrRefused, "not in this cluster")
	must(t, os.RemoveAll(h.path("/var/lib/etcd")))
	must(t, h.join(token, inControlPlane))
	h.expectWhole(hosts[0])
	expectEqual(t, s.voters(), "cp-1 cp-2 cp-3")
}

func TestTheNodeThatIsTheClustersEndpointStaysWhileItWorks(t *testing.T) {
	s := newSite(t)
	hosts, _, _ := s.start("cp-1", "cp-2")
	expectError(t, hosts[1].remove("cp-1"), problem.ErrRefused, "the workers would lose the API")
	expectEqual(t, s.voters(), "cp-1 cp-2")
}

func TestARemovalByAddressCanBeRunAgainAfterAKillAtAnyStep(t *testing.T) {
	s := newSite(t)
	hosts, _, _ := s.start("cp-1", "cp-2")
	var moments []state
	s.edit(func() { s.afterChange = func() { moments = append(moments, s.clone()) } })
	must(t, hosts[0].remove(hosts[1].address))
	for _, moment := range moments[:len(moments)-1] {
		s.edit(func() { s.afterChange, s.state, hosts[1].down = nil, moment, false })
		must(t, hosts[0].remove(hosts[1].address))
		expectEqual(t, s.voters()+string(s.objects[nodesPath+"/cp-2"]), "cp-1")
	}
}

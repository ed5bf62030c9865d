package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/waybill-dev/waybill/internal/etcd"
	"github.com/waybill-dev/waybill/node"
	"github.com/waybill-dev/waybill/problem"
)

// joinControlPlane adds the host to etcd as a learner, which cannot cost the cluster its quorum, and promotes it once it has the data.
func (j *join) joinControlPlane(ctx context.Context) (*node.Result, error) {
	hasData, err := j.hasEtcdData(j.controlPlane)
	if err != nil {
		return nil, err
	}
	if hasData && !j.hostFile(clusterCAFile).exists() {
		return nil, j.staleData()
	}
	// The settings say that the cluster exists before the host has any of its keys, so no apply can found another with them.
	if err := j.save(); err != nil {
		return nil, err
	}
	if err := j.certifyControlPlane(ctx); err != nil {
		return nil, err
	}
	client, err := j.etcdClient(j.controlPlane)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	m := &membership{join: j, client: client, endpoints: j.invitation.EtcdEndpoints}
	if err := j.await(ctx, "etcd to take a new member", m.enrol); err != nil {
		return nil, err
	}
	result, err := m.start(ctx)
	if err != nil {
		return nil, errors.Join(err, m.withdraw(context.WithoutCancel(ctx)))
	}
	if err := j.register(ctx); err != nil {
		return nil, err
	}
	return result, j.announce(ctx)
}

func (j *join) certifyControlPlane(ctx context.Context) error {
	var names []string
	for _, pair := range sharedPairs() {
		names = append(names, pair.key, pair.public)
	}
	if err := j.writeInvitedFiles(append(names, slices.Sorted(maps.Keys(j.invitation.Files))...)...); err != nil {
		return err
	}
	return j.certify(ctx, j.makeCertificates)
}

// announce has the other nodes' API proxies use this node.
func (j *join) announce(ctx context.Context) error {
	admin, err := j.adminClient(j.controlPlane, adminKubeconfig)
	if err != nil {
		return err
	}
	record := serverRecord{Address: j.self().address}
	if j.uses(serversFact) && !parseMembers(j.invitation.Facts[serversFact]).hasAddress(record.Address) {
		record.Added = time.Now().UTC().Truncate(time.Second)
	}
	return j.await(ctx, "the cluster to record the node", func(ctx context.Context) error {
		return recordServer(ctx, admin, j.self().name, record)
	})
}

func (j *join) staleData() error {
	return problem.Refusedf("%s holds the data of an etcd member that is not in this cluster; if it is no longer needed, move it away",
		j.controlPlane.dataFolder())
}

// A membership is a joining host's place in etcd.
type membership struct {
	*join
	client *etcd.Client
	// endpoints are the client URLs of the members that are known so far.
	endpoints []string
	own       etcd.Member
}

// list returns the members, and a client for a voting member that has answered.
func (m *membership) list(ctx context.Context) ([]etcd.Member, *etcd.Client, error) {
	failures := errors.New("no member of etcd answers")
	for i, endpoint := range m.endpoints {
		client := m.client.At(endpoint)
		members, _, err := client.Members(ctx)
		if err != nil {
			failures = errors.Join(failures, err)
			continue
		}
		// The next call does not wait for the members that are down.
		m.endpoints[0], m.endpoints[i] = endpoint, m.endpoints[0]
		return members, client, nil
	}
	return nil, nil, failures
}

// enrol makes the host a learner unless it is a member already, and sets the fact that lists the members.
func (m *membership) enrol(ctx context.Context) error {
	members, client, err := m.list(ctx)
	if err != nil {
		return err
	}
	hasData, err := m.hasEtcdData(m.controlPlane)
	if err != nil {
		return err
	}
	self, peerURL := m.self(), m.controlPlane.peerURL()
	own, isMember := findByPeerURL(members, peerURL)
	replace := func(name, format string, args ...any) error {
		return problem.WithHints(problem.Refusedf(format, args...),
			problem.Hint{To: "take that member out first, on another control-plane node", Use: "Agent.Remove", Value: name})
	}
	switch {
	case slices.ContainsFunc(members, func(o etcd.Member) bool { return o.Name == self.name && o.ID != own.ID }):
		return replace(self.name, "etcd has a member named %s at another address", self.name)
	case hasData && !isMember:
		return m.staleData()
	case !hasData && isMember && (own.Name != "" || !own.IsLearner):
		// A member that comes back without its log could vote twice in one election.
		return replace(self.address, "etcd has a member at %s, and %s does not hold its data", self.address, m.controlPlane.dataFolder())
	case !isMember:
		if i := slices.IndexFunc(members, func(o etcd.Member) bool { return o.IsLearner || o.Name == "" }); i >= 0 {
			other := addressOf(members[i])
			return problem.WithHints(fmt.Errorf("the node at %s has not finished joining, and etcd takes one at a time", other),
				problem.Hint{To: "give that node up, on a control-plane node", Use: "Agent.Remove", Value: other})
		}
		if members, err = client.AddLearner(ctx, peerURL); err != nil {
			return err
		}
		m.Agent.options.Logger.Info("Added " + self.name + " to etcd as a learner")
		own, _ = findByPeerURL(members, peerURL)
	}
	m.own = own
	// etcd reads the list only while it has no data, so a new one would restart it for nothing.
	if hasData && m.given(membersFact) {
		return nil
	}
	list, err := listEtcdMembers(members, self)
	m.derived[membersFact] = list.String()
	return err
}

// start applies the release and promotes the member side by side, since the host's API server cannot use a learner.
func (m *membership) start(ctx context.Context) (result *node.Result, err error) {
	if err := m.save(); err != nil {
		return nil, err
	}
	// Undoing the apply would stop a member that may count towards the quorum by then, and with one other member that ends the cluster.
	m.options.Irreversible = m.own.IsLearner
	promotion, stop := context.WithCancel(ctx)
	var promoter sync.WaitGroup
	promoter.Go(func() {
		// The apply may pull images for longer than the agent waits for a service.
		_ = wait.PollUntilContextCancel(promotion, pollInterval, true, func(ctx context.Context) (bool, error) {
			return m.promote(ctx) == nil, nil
		})
	})
	result, err = m.apply(ctx)
	stop()
	promoter.Wait()
	if err != nil {
		return nil, err
	}
	return result, m.await(ctx, "etcd's new member to copy the data", m.promote)
}

// promote returns nil once the host's member votes.
func (m *membership) promote(ctx context.Context) error {
	members, client, err := m.list(ctx)
	if err != nil {
		return err
	}
	own, isMember := findByPeerURL(members, m.controlPlane.peerURL())
	switch {
	case !isMember:
		return problem.Refusedf("this host's member has been removed from etcd")
	case !own.IsLearner:
		return nil
	case own.Name == "":
		return errors.New("the member has not started")
	}
	if err := client.Promote(ctx, own); err != nil {
		return err
	}
	m.Agent.options.Logger.Info(m.self().name + " is a voting member of etcd")
	return nil
}

// withdraw removes the host's learner after a failure that has left the host unchanged, so that it does not hold up other joins.
func (m *membership) withdraw(ctx context.Context) error {
	installed, err := m.installed()
	if err != nil || installed || !m.own.IsLearner || m.own.Name != "" {
		return err
	}
	_, client, err := m.list(ctx)
	if err == nil {
		err = client.Remove(ctx, m.own)
	}
	if err != nil {
		return fmt.Errorf("removing this host's learner from etcd again: %w", err)
	}
	return nil
}

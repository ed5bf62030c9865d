package agent

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/waybill-dev/waybill/internal/etcd"
	"github.com/waybill-dev/waybill/internal/kube"
	"github.com/waybill-dev/waybill/problem"
)

// RemoveOptions configures [Agent.Remove].
type RemoveOptions struct {
	// Force removes a node that still runs pods, or through which others reach the API. Nothing overrides the check of etcd's quorum.
	Force bool
	// DryRun checks, and changes nothing.
	DryRun bool
}

// A Removal says what was taken out of a cluster, or would be.
type Removal struct {
	Name   string `json:"name"`
	DryRun bool   `json:"dryRun"`
	// Node is true if the cluster had a Node of that name, and EtcdMember if etcd had a member.
	Node       bool `json:"node"`
	EtcdMember bool `json:"etcdMember"`
}

// Remove takes another node out of the cluster of this host, which must be a control-plane node. It removes the node's etcd member, and
// then deletes its Node. It does not contact the node, which may be dead. A member that never started has no name, so name may also be
// a member's address.
func (a *Agent) Remove(ctx context.Context, name string, options RemoveOptions) (*Removal, error) {
	if name == "" || name == "." || name == ".." || strings.Contains(name, "/") {
		return nil, problem.BadInputf("%q is not a node's name; give the name that `kubectl get nodes` prints", name)
	}
	c, err := a.ownControlPlane()
	if err != nil {
		return nil, err
	}
	admin, err := a.adminClient(c, adminKubeconfig)
	if err != nil {
		return nil, err
	}
	client, err := a.etcdClient(c)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	r := &removal{agent: a, admin: admin, etcd: client, given: name, Removal: Removal{DryRun: options.DryRun}}
	if err := r.plan(ctx, options.Force); err != nil {
		return nil, err
	}
	if options.DryRun {
		return &r.Removal, nil
	}
	// etcd turns a change down for a few seconds after the last one, and both it and the API pause if the leader has left.
	if err := a.await(ctx, "the cluster to remove "+r.Name, r.execute); err != nil {
		return nil, err
	}
	return &r.Removal, nil
}

// A removal takes one node out of a cluster.
type removal struct {
	Removal
	agent *Agent
	admin *kube.Client
	etcd  *etcd.Client
	// given is the name or the address that the caller gave.
	given string
}

// plan fills in the Removal, and makes all checks. It changes nothing.
func (r *removal) plan(ctx context.Context, force bool) error {
	leaving, isMember, err := findRemovable(ctx, r.etcd, r.given)
	if err != nil {
		return err
	}
	records, err := readServers(ctx, r.admin)
	if err != nil {
		return err
	}
	r.Name, r.EtcdMember = cmp.Or(leaving.Name, r.given), isMember
	if !isMember {
		// After a kill, only the record may still know whose address it was.
		r.Name = cmp.Or(records.removedAt(r.given), r.given)
	}
	if isMember && !force && r.etcd.Healthy(ctx, leaving) {
		if err := r.checkAPIRemains(ctx, leaving, records); err != nil {
			return err
		}
	}
	r.Node, err = checkDrained(ctx, r.admin, r.Name, force)
	if err == nil && !r.Node && !isMember {
		return problem.BadInputf("the cluster has no Node and no etcd member named %q", r.given)
	}
	return err
}

// checkAPIRemains refuses to remove a working control-plane node that may be the only one that the workers know.
func (r *removal) checkAPIRemains(ctx context.Context, leaving etcd.Member, records serverRecords) error {
	refuse := func(format string, args ...any) error {
		return problem.WithHints(problem.Refusedf(format, args...), problem.Hint{To: "remove it regardless", Use: "Force"})
	}
	release, err := r.agent.controlPlaneRelease()
	if err != nil {
		return nil //nolint:nilerr // Of a control plane that something else has installed, the facts are unknown.
	}
	if release.Facts[serversFact] == "" {
		if endpoint := release.Facts[endpointFact]; hostOf(endpoint) == addressOf(leaving) {
			return refuse("the cluster's endpoint %s is %s, so the workers would lose the API; first give every node another %s",
				endpoint, leaving, endpointFact)
		}
		return nil
	}
	members, _, err := r.etcd.Members(ctx)
	isKnown := func(m etcd.Member) bool {
		return m.ID != leaving.ID && !m.IsLearner && time.Since(records[m.Name].Added) > followTime
	}
	if err != nil || slices.ContainsFunc(members, isKnown) {
		return err
	}
	return refuse("the other control-plane nodes joined less than %.0f minutes ago, so the workers may know only %s; try again later",
		followTime.Minutes(), leaving)
}

// execute does what is still to be done.
func (r *removal) execute(ctx context.Context) error {
	leaving, isMember, err := findRemovable(ctx, r.etcd, r.given)
	// The record comes first, because the address is lost with the member.
	if isMember && leaving.Name != "" && net.ParseIP(addressOf(leaving)) != nil {
		err = recordServer(ctx, r.admin, leaving.Name, serverRecord{Address: addressOf(leaving), Removed: true})
	}
	if err == nil && isMember {
		err = r.etcd.Remove(ctx, leaving)
	}
	if err != nil || !r.Node {
		return err
	}
	if err := r.admin.Delete(ctx, kube.NodePath(r.Name)); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// findRemovable returns the member with that name or address, if there is one. It refuses one that etcd cannot do without.
func findRemovable(ctx context.Context, client *etcd.Client, name string) (etcd.Member, bool, error) {
	members, ownID, err := client.Members(ctx)
	i := slices.IndexFunc(members, func(m etcd.Member) bool { return m.Name == name || addressOf(m) == name })
	if i < 0 {
		return etcd.Member{}, false, err
	}
	if err := client.CanRemove(ctx, members, members[i]); err != nil {
		return etcd.Member{}, false, problem.Refusedf("%w", err)
	}
	if members[i].ID == ownID {
		return etcd.Member{}, false, problem.Refusedf("%s is this host; remove it from another control-plane node", name)
	}
	return members[i], true, nil
}

// checkDrained reports whether the Node exists. It refuses one that is alive and runs pods, which would be deleted without an eviction.
func checkDrained(ctx context.Context, admin *kube.Client, name string, force bool) (bool, error) {
	var n kube.Node
	err := admin.Get(ctx, kube.NodePath(name), &n)
	if apierrors.IsNotFound(err) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("reading the Node %s: %w", name, err)
	}
	if force || !n.Reporting() {
		return true, nil
	}
	pods, err := admin.Workloads(ctx, name)
	if len(pods) == 0 {
		return true, err
	}
	const listed = 5
	if len(pods) > listed {
		pods = append(pods[:listed], fmt.Sprintf("and %d more", len(pods)-listed))
	}
	return true, problem.WithHints(
		problem.Refusedf("%s still runs %s; first run `kubectl drain --ignore-daemonsets %[1]s`", name, strings.Join(pods, ", ")),
		problem.Hint{To: "delete them with the node", Use: "Force"})
}

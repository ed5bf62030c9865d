package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/waybill-dev/waybill/internal/etcd"
	"github.com/waybill-dev/waybill/internal/kube"
	"github.com/waybill-dev/waybill/problem"
)

// RemoveOptions configures [Agent.Remove].
type RemoveOptions struct {
	// Force removes a node that still runs pods. Nothing overrides the check of etcd's quorum.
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
	leaving, isMember, err := findRemovable(ctx, client, name)
	if err != nil {
		return nil, err
	}
	removal := &Removal{Name: cmp.Or(leaving.Name, name), DryRun: options.DryRun, EtcdMember: isMember}
	removal.Node, err = checkDrained(ctx, admin, removal.Name, options.Force)
	switch {
	case err != nil:
		return nil, err
	case !removal.Node && !isMember:
		return nil, problem.BadInputf("the cluster has no Node and no etcd member named %q", name)
	case options.DryRun:
		return removal, nil
	}
	// etcd turns a change down for a few seconds after the last one, and both it and the API pause if the leader has left.
	err = a.await(ctx, "the cluster to remove "+removal.Name, func(ctx context.Context) error {
		leaving, isMember, err := findRemovable(ctx, client, name)
		if isMember {
			err = client.Remove(ctx, leaving)
		}
		if err == nil && removal.Node {
			err = admin.Delete(ctx, kube.NodePath(removal.Name))
		}
		if apierrors.IsNotFound(err) {
			return nil
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return removal, nil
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

// Package etcddata turns a snapshot into an etcd member's data, and puts that in the place of the old data.
package etcddata

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"net/url"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/etcd"
	"github.com/waybill-dev/waybill/problem"
)

const (
	// bumpStep is the default for what is added to a snapshot's revision, and the step in which that is raised.
	bumpStep = 1_000_000_000
	// maxBump leaves room in a revision for the snapshot's own, and for later restores.
	maxBump = 1_000_000 * bumpStep
)

// Input is what a Cluster is made from.
type Input struct {
	// Snapshot is the snapshot's file.
	Snapshot string
	// Manifest is the member's static pod, and Data its declared data folder.
	Manifest []byte
	Data     string
	// Members, unless empty, replaces the snapshot's members. It is written NAME=ADDRESS,NAME=ADDRESS.
	Members string
	// Bump, unless zero, is what to add to the snapshot's revision.
	Bump int64
}

// A Cluster is the etcd cluster that a snapshot is restored as.
type Cluster struct {
	// Token gives the cluster another ID than the one it replaces, so that restored and old members refuse each other.
	Token string
	// Size is that of the snapshot.
	Size int64

	snapshot, name, peerURLs string
	// revision is the snapshot's, and bump is added to it.
	revision, bump int64
	// members holds NAME=URL for each peer URL, in order.
	members []string
}

func membersHint(to string) problem.Hint {
	return problem.Hint{To: to, Use: "RestoreOptions.Members", Value: "NAME=ADDRESS,..."}
}

// NewCluster verifies the snapshot, and checks that this host is among the cluster's members.
func NewCluster(in Input) (Cluster, error) {
	flags := podFlags(in.Manifest)
	c := Cluster{snapshot: in.Snapshot, name: flags["name"], peerURLs: flags["initial-advertise-peer-urls"]}
	c.bump = cmp.Or(in.Bump, bumpStep)
	if c.bump < 0 || c.bump > maxBump {
		return c, problem.BadInputf("%d cannot be added to the revision; give a number from 1 to %d", c.bump, int64(maxBump))
	}
	if c.name == "" || c.peerURLs == "" || path.Clean(flags["data-dir"]) != in.Data || flags["wal-dir"] != "" {
		return c, problem.BadInputf("a restore needs etcd to run with a name, peer URLs, and all of its data in %s; "+
			"restore this member with etcdutl", in.Data)
	}
	info, err := os.Stat(in.Snapshot)
	if err != nil {
		return c, problem.BadInputf("reading the snapshot: %w", err)
	}
	if !info.Mode().IsRegular() {
		return c, problem.BadInputf("%s is not a regular file; name a snapshot", in.Snapshot)
	}
	snapshot, err := etcd.ReadSnapshot(in.Snapshot)
	if err != nil {
		return c, problem.BadInputf("%s: %w; copy it again, or choose another", in.Snapshot, err)
	}
	if in.Members != "" {
		if snapshot.Members, err = parseMembers(in.Members, c.peerURLs); err != nil {
			return c, err
		}
	}
	c.Size, c.revision, c.members = info.Size(), snapshot.Revision, voters(snapshot.Members)
	for peerURL := range strings.SplitSeq(c.peerURLs, ",") {
		if !slices.Contains(c.members, c.name+"="+peerURL) {
			return c, problem.WithHints(
				problem.BadInputf("this member, %s=%s, is not among those to restore: %s", c.name, peerURL, strings.Join(c.members, ", ")),
				membersHint("name the members"))
		}
	}
	// Members that were given different bumps would have different revisions, so they must refuse each other too.
	c.Token = fmt.Sprintf("waybill-%.12x", sha256.Sum256(fmt.Appendf(snapshot.Checksum, "%q%d", c.members, c.bump)))
	return c, nil
}

// Outrun sees to it that the restored revision is well above the one that the member has reached, which after an earlier restore the
// default bump does not. A client that watches from a later revision than the cluster's gets no error, and no changes either.
//
// A member that is alone raises its bump. Several must agree on theirs, and cannot ask each other, so the error names one for the user
// to give to all. origin is where the member's data comes from.
func (c *Cluster) Outrun(ctx context.Context, access etcd.Access, origin Origin) error {
	reached := origin.Revision
	if client, err := etcd.NewClient(access); err == nil {
		defer client.Close()
		running, _ := client.Revision(ctx) // A member that is down leaves the origin to go by.
		reached = max(reached, running)
	}
	// The margin is for what other members have reached, or this one since its origin.
	needed := reached + bumpStep/2 - c.revision
	if c.bump >= needed {
		return nil
	}
	needed = (needed + bumpStep - 1) / bumpStep * bumpStep
	if len(c.Names()) == 1 {
		c.bump = needed
		return nil
	}
	reason := fmt.Sprintf("this member has reached revision %d, as after an earlier restore, and the cluster's clients would miss "+
		"changes if it went back to %d", reached, c.revision+c.bump)
	if origin.Token == c.Token {
		reason = "this member's data was already restored from that snapshot"
	}
	return problem.WithHints(problem.Refusedf("%s, so nothing was changed", reason),
		problem.Hint{To: "restore it all the same, on every member", Use: "BumpRevision", Value: strconv.FormatInt(needed, 10)})
}

// Names returns the names of the members.
func (c Cluster) Names() (names []string) {
	for _, member := range c.members {
		name, _, _ := strings.Cut(member, "=")
		names = append(names, name)
	}
	return slices.Compact(names)
}

// CheckRunning refuses a restore that would leave out members of the running cluster, which would go on with the old data.
// It returns nil if the local member does not answer.
func (c Cluster) CheckRunning(ctx context.Context, access etcd.Access) error {
	var running []etcd.Member
	if client, err := etcd.NewClient(access); err == nil {
		defer client.Close()
		running, _, _ = client.Members(ctx)
	}
	if now := voters(running); len(now) > 0 && !slices.Equal(now, c.members) {
		return problem.WithHints(
			problem.Refusedf("the snapshot has the members %s, but the cluster now has %s",
				strings.Join(c.members, ", "), strings.Join(now, ", ")),
			membersHint("name the members to restore, the same on each"))
	}
	return nil
}

func voters(members []etcd.Member) (list []string) {
	for _, member := range members {
		for _, peerURL := range member.PeerURLs {
			if !member.IsLearner && member.Name != "" {
				list = append(list, member.Name+"="+peerURL)
			}
		}
	}
	slices.Sort(list)
	return list
}

// parseMembers gives each member a peer URL with the scheme and the port of this member's.
func parseMembers(text, ownURLs string) (members []etcd.Member, err error) {
	if err := (bundle.Fact{Name: "members", Type: "members"}).Check(text); err != nil {
		return nil, problem.BadInputf("the members: %w", err)
	}
	first, _, _ := strings.Cut(ownURLs, ",")
	own, err := url.Parse(first)
	if err != nil {
		return nil, problem.BadInputf("etcd's peer URL: %w", err)
	}
	for member := range strings.SplitSeq(text, ",") {
		name, address, _ := strings.Cut(strings.TrimSpace(member), "=")
		members = append(members, etcd.Member{Name: name, PeerURLs: []string{own.Scheme + "://" + net.JoinHostPort(address, own.Port())}})
	}
	return members, nil
}

// podFlags returns the flags of a pod's first container, without their dashes.
func podFlags(manifest []byte) map[string]string {
	var pod struct {
		Spec struct {
			Containers []struct{ Command, Args []string }
		}
	}
	flags := map[string]string{}
	if yaml.Unmarshal(manifest, &pod) != nil || len(pod.Spec.Containers) == 0 {
		return flags
	}
	args := slices.Concat(pod.Spec.Containers[0].Command, pod.Spec.Containers[0].Args)
	for i, arg := range args {
		name, value, joined := strings.Cut(arg, "=")
		if !joined && i+1 < len(args) {
			value = args[i+1]
		}
		if strings.HasPrefix(name, "-") {
			flags[strings.TrimLeft(name, "-")] = value
		}
	}
	return flags
}

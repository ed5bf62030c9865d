package node

import (
	"context"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"time"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/etcd"
	"github.com/waybill-dev/waybill/node/internal/disk"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/problem"
)

// The kinds of snapshot. Each of the first two has its own count to keep, and a manual one is never removed.
const (
	scheduledSnapshot = "scheduled"
	upgradeSnapshot   = "upgrade"
	manualSnapshot    = "manual"
)

const (
	timeInName      = "20060102T150405Z"
	snapshotTimeout = 15 * time.Minute
)

var snapshotName = regexp.MustCompile(`^(scheduled|upgrade|manual)-(\d{8}T\d{6}Z)\.db$`)

// A Snapshot is a copy of etcd's database on the host.
type Snapshot struct {
	Path string `json:"path"`
	// Kind is "scheduled", "upgrade" or "manual".
	Kind string    `json:"kind"`
	Time time.Time `json:"time"`
	Size int64     `json:"size"`
}

// Snapshots returns the host's snapshots, the oldest first.
func (n *Node) Snapshots() ([]Snapshot, error) {
	releases, err := n.loadReleases()
	if err != nil {
		return nil, err
	}
	release, err := n.etcdRelease(releases)
	if err != nil {
		return nil, err
	}
	return n.listSnapshots(release.Current().Etcd)
}

// LastSnapshot returns the time of the newest snapshot, and the time between scheduled ones. Each is zero if there are none.
// A snapshot whose time has yet to come does not count.
func (n *Node) LastSnapshot() (at time.Time, every time.Duration, err error) {
	releases, err := n.loadReleases()
	i := slices.IndexFunc(releases, runsEtcd)
	if i < 0 {
		return at, 0, err
	}
	member := releases[i].Current().Etcd
	snapshots, err := n.listSnapshots(member)
	if last := len(snapshots) - 1; last >= 0 && !snapshots[last].Time.After(n.now()) {
		at = snapshots[last].Time
	}
	return at, time.Duration(member.Hours) * time.Hour, err
}

// SaveSnapshot takes a snapshot of the host's etcd member now. It is kept until someone removes it.
func (n *Node) SaveSnapshot(ctx context.Context) (*Snapshot, error) {
	releases, err := n.loadReleases()
	if err != nil {
		return nil, err
	}
	release, err := n.etcdRelease(releases)
	if err != nil {
		return nil, err
	}
	return n.saveSnapshot(ctx, release.Current().Etcd, manualSnapshot)
}

func runsEtcd(release *state.Release) bool { return release.Current().Etcd != nil }

func (n *Node) etcdRelease(releases []*state.Release) (*state.Release, error) {
	if i := slices.IndexFunc(releases, runsEtcd); i >= 0 {
		return releases[i], nil
	}
	return nil, problem.BadInputf("no release under %s declares an etcd member; use a control-plane node, "+
		"on a release that was built and applied with this version of Waybill", n.store.Disk.Outside("/"))
}

func (n *Node) listSnapshots(member *bundle.Etcd) ([]Snapshot, error) {
	snapshots := []Snapshot{}
	names, err := n.store.Disk.List(member.Snapshots)
	for _, name := range names {
		match, file := snapshotName.FindStringSubmatch(name), path.Join(member.Snapshots, name)
		if match == nil {
			continue
		}
		at, timeErr := time.Parse(timeInName, match[2])
		entry, _, statErr := n.store.Disk.Stat(file)
		if timeErr == nil && statErr == nil && entry.Kind == disk.File {
			snapshots = append(snapshots, Snapshot{Path: n.store.Disk.Outside(file), Kind: match[1], Time: at, Size: entry.Size})
		}
	}
	slices.SortStableFunc(snapshots, func(a, b Snapshot) int { return a.Time.Compare(b.Time) })
	// Those from the future were taken before the clock was set back, and so before any that has been taken since.
	if i := slices.IndexFunc(snapshots, func(s Snapshot) bool { return s.Time.After(n.now()) }); i > 0 {
		snapshots = slices.Concat(snapshots[i:], snapshots[:i])
	}
	return snapshots, err
}

func (n *Node) snapshotIfDue(ctx context.Context, member *bundle.Etcd) error {
	snapshots, err := n.listSnapshots(member)
	// One from the future does not count, since the clock was wrong when it was taken.
	isRecent := func(s Snapshot) bool {
		age := n.now().Sub(s.Time)
		return s.Kind == scheduledSnapshot && age >= 0 && age < time.Duration(member.Hours)*time.Hour
	}
	if err != nil || member.Hours == 0 || slices.ContainsFunc(snapshots, isRecent) {
		return err
	}
	_, err = n.saveSnapshot(ctx, member, scheduledSnapshot)
	return err
}

// snapshotBeforeUpgrade takes a snapshot if the change gives a running etcd member another version.
func (c *change) snapshotBeforeUpgrade(ctx context.Context) error {
	member, old := c.target.Etcd, c.release.Current().Etcd
	if member == nil || !c.host.Running() || (old != nil && old.Version == member.Version) {
		return nil
	}
	// A release that does not declare its member, and a member that is being adopted, have no known version. Any new manifest counts.
	i := slices.IndexFunc(c.target.Services, func(s bundle.Service) bool { return s.Name == member.Service })
	replaces := func(s state.Step) bool {
		return s.Path == c.target.Services[i].Manifest && s.Before.Kind != disk.Absent
	}
	if !slices.ContainsFunc(c.plan.Steps, replaces) {
		return nil
	}
	if _, err := c.saveSnapshot(ctx, member, upgradeSnapshot); err != nil {
		return problem.WithHints(fmt.Errorf("%w; nothing was changed", err),
			problem.Hint{To: "upgrade an etcd member that is down, without a snapshot", Use: "NoSnapshot"})
	}
	return nil
}

// lockSnapshots makes the folder if it is missing, and keeps other processes from adding or removing snapshots.
func (n *Node) lockSnapshots(ctx context.Context, member *bundle.Etcd) (io.Closer, error) {
	if err := n.store.Disk.MakeFolders(member.Snapshots, 0o700); err != nil {
		return nil, err
	}
	return n.store.Disk.WaitForLock(ctx, member.Snapshots)
}

// saveSnapshot removes the oldest snapshots of the kind only after the new one is whole and on the disk.
func (n *Node) saveSnapshot(ctx context.Context, member *bundle.Etcd, kind string) (*Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, snapshotTimeout)
	defer cancel()
	lock, err := n.lockSnapshots(ctx, member)
	if err != nil {
		return nil, fmt.Errorf("taking a snapshot of etcd: %w", err)
	}
	defer lock.Close()
	name := path.Join(member.Snapshots, kind+"-"+n.now().UTC().Format(timeInName)+".db")
	if err := n.download(ctx, member, name); err != nil {
		return nil, fmt.Errorf("taking a snapshot of etcd: %w", err)
	}
	n.log.Info("Saved a snapshot of etcd as " + n.store.Disk.Outside(name))
	snapshots, err := n.listSnapshots(member)
	if err != nil {
		return nil, err
	}
	saved, kept := &Snapshot{}, 1
	for _, s := range slices.Backward(snapshots) {
		switch {
		case s.Path == n.store.Disk.Outside(name):
			*saved = s
		case s.Kind != kind || kind == manualSnapshot:
		case kept < member.Keep:
			kept++
		default:
			if err := n.store.Disk.Remove(path.Join(member.Snapshots, path.Base(s.Path))); err != nil {
				return nil, err
			}
		}
	}
	return saved, nil
}

func (n *Node) download(ctx context.Context, member *bundle.Etcd, name string) error {
	client, err := etcd.NewClient(n.etcdAccess(member))
	if err != nil {
		return err
	}
	defer client.Close()
	snapshot, err := client.Snapshot(ctx)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	if err := n.store.Disk.Flush(name); err != nil {
		return err
	}
	if err := n.checkRoom(member.Snapshots, snapshot.Size); err != nil {
		return err
	}
	return n.store.Disk.WriteFile(name, disk.Entry{Mode: 0o600}, snapshot, time.Time{})
}

// checkRoom leaves as much room again as a copy of the database takes, since etcd stops when its disk is full.
func (n *Node) checkRoom(folder string, size int64) error {
	free, err := n.store.Disk.Free(folder)
	if err == nil && free < 2*size {
		return fmt.Errorf("%s has %d MiB free, and a database of %d MiB needs twice its size; make room there",
			n.store.Disk.Outside(folder), free>>20, size>>20+1)
	}
	return err
}

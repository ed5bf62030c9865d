package etcddata

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/waybill-dev/waybill/node/internal/disk"
	"github.com/waybill-dev/waybill/problem"
)

const (
	// member is the folder in which etcd keeps everything.
	member = "member"
	// originFile, in a member folder that was restored, holds its Origin. It moves with the data, so it tells on which side of the swap
	// a run was interrupted.
	originFile = "waybill-restore"
)

// A Folder is a member's data folder. It may be a mount point, so a restore works inside it, on these folders:
//
//	restore.partial/member     what etcdutl writes; the only one that is ever removed
//	restore-ID/member          the restored data before the swap, and the old data after it
//	before-restore-ID/member   the old data in the end
type Folder struct {
	Disk *disk.Disk
	Path string
}

func (f Folder) partial() string { return path.Join(f.Path, "restore.partial") }

func (f Folder) staged(id string) string { return path.Join(f.Path, "restore-"+id) }

func (f Folder) kept(id string) string { return path.Join(f.Path, "before-restore-"+id) }

func (f Folder) exists(name string) bool {
	entry, _, err := f.Disk.Stat(name)
	return err == nil && entry.Kind != disk.Absent
}

// An Origin is the restore that a member's data comes from.
type Origin struct {
	// ID names the restore, and Token the cluster that it has made.
	ID, Token string
	// Revision is the one with which that cluster has started.
	Revision int64
}

// Origin returns where the member's data comes from. It is empty if the data was not restored.
func (f Folder) Origin() Origin { return f.originOf(f.Path) }

func (f Folder) originOf(folder string) (origin Origin) {
	content, _ := f.Disk.ReadFile(path.Join(folder, member, originFile), 1<<10) // Data without the file was not restored.
	_, _ = fmt.Sscan(string(content), &origin.ID, &origin.Token, &origin.Revision)
	return origin
}

// Old returns where the data from before a restore is, as seen from outside the root, or "" if there was none.
func (f Folder) Old(id string) string {
	if !f.exists(f.kept(id)) {
		return ""
	}
	return f.Disk.Outside(f.kept(id))
}

// FindEtcdutl returns the path of the given program, or else of the host's etcdutl.
func FindEtcdutl(d *disk.Disk, given string) (string, error) {
	candidates := []string{d.Outside("/opt/bin/etcdutl"), "etcdutl"}
	if given != "" {
		candidates = []string{given}
	}
	for _, candidate := range candidates {
		if found, err := exec.LookPath(candidate); err == nil {
			return found, nil
		}
	}
	return "", problem.WithHints(
		problem.BadInputf("%s is not installed; take it from the release of etcd that the member runs", candidates[len(candidates)-1]),
		problem.Hint{To: "use one from elsewhere", Use: "Etcdutl", Value: "FILE"})
}

// Unpack has etcdutl make the member's new data, beside the old.
func (f Folder) Unpack(ctx context.Context, etcdutl string, c Cluster, id string) error {
	if err := f.tryExchange(); err != nil {
		return err
	}
	snapshot, err := filepath.Abs(c.snapshot)
	if err != nil {
		return err
	}
	target, err := f.Disk.Resolve(f.partial())
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, etcdutl, "snapshot", "restore", snapshot, "--data-dir="+f.Disk.Outside(target),
		"--name="+c.name, "--initial-advertise-peer-urls="+c.peerURLs, "--initial-cluster="+strings.Join(c.members, ","),
		"--initial-cluster-token="+c.Token, fmt.Sprint("--bump-revision=", c.bump), "--mark-compacted")
	// If the agent is killed, etcdutl must not go on writing into the folder of the next attempt.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if output, err := cmd.CombinedOutput(); err != nil {
		output = bytes.TrimSpace(output)
		return fmt.Errorf("etcdutl: %w: %s", err, output[bytes.LastIndexByte(output, '\n')+1:])
	}
	origin := strings.NewReader(fmt.Sprintln(id, c.Token, c.revision+c.bump))
	if err := f.Disk.WriteFile(path.Join(f.partial(), member, originFile), disk.Entry{Mode: 0o600}, origin, time.Time{}); err != nil {
		return err
	}
	return f.Disk.SyncAll(f.partial())
}

// tryExchange fails, before etcd is stopped, on a file system where Swap would. It leaves no partial data.
func (f Folder) tryExchange() error {
	a, b := path.Join(f.partial(), "a"), path.Join(f.partial(), "b")
	if err := errors.Join(f.Disk.MakeFolders(a, 0o700), f.Disk.MakeFolders(b, 0o700)); err != nil {
		return err
	}
	err := f.Disk.Exchange(a, b)
	if errors.Is(err, syscall.EINVAL) {
		err = fmt.Errorf("the file system of %s cannot swap two folders atomically; move the data to one that can, such as ext4 or XFS",
			f.Disk.Outside(f.Path))
	}
	return errors.Join(err, f.Disk.RemoveAll(f.partial()))
}

// Swap waits until etcd has closed its database, and then exchanges the old data for what Unpack has made.
func (f Folder) Swap(ctx context.Context, id string) error {
	lock, err := f.Disk.WaitForLock(ctx, path.Join(f.Path, member, "snap", "db"))
	if err == nil {
		defer lock.Close()
	} else if !disk.IsAbsent(err) {
		return fmt.Errorf("etcd has not stopped: %w", err)
	}
	if err := f.Disk.Rename(f.partial(), f.staged(id)); err != nil {
		return err
	}
	if err := f.Disk.Exchange(path.Join(f.staged(id), member), path.Join(f.Path, member)); err != nil {
		return err
	}
	return f.Settle(id)
}

// Settle tidies up after a Swap, wherever that was interrupted. It keeps old data, and discards restored data that was never in use.
func (f Folder) Settle(id string) error {
	staged := f.staged(id)
	switch {
	case !f.exists(path.Join(staged, member)):
		return f.Disk.Remove(staged)
	case f.originOf(staged).ID != id:
		return f.Disk.Rename(staged, f.kept(id))
	}
	if err := f.Disk.RemoveAll(f.partial()); err != nil {
		return err
	}
	return f.Disk.Rename(staged, f.partial())
}

package node

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/node/internal/disk"
	"github.com/waybill-dev/waybill/node/internal/etcddata"
	"github.com/waybill-dev/waybill/node/internal/journal"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/problem"
)

// resumeWindow is how long after a restore has started the services the same restore only waits for them again.
const resumeWindow = time.Hour

// RestoreOptions configures [Node.Restore]. Every member of a cluster must get the same snapshot, Members and BumpRevision.
type RestoreOptions struct {
	// Snapshot is the snapshot's file.
	Snapshot string
	// Members, written NAME=ADDRESS,NAME=ADDRESS, are the members of the restored cluster. The default is those in the snapshot.
	Members string
	// BumpRevision is added to the snapshot's revision, so that clients list everything again. The default is a billion.
	// Where that is too little, as after an earlier restore, the error names another number.
	BumpRevision int64
	// Etcdutl is the path of that program. The default is the host's.
	Etcdutl string
	// NoStart leaves etcd and its clients stopped, with their manifests missing, until an apply, a rollback or a repair writes those.
	NoStart bool
}

// A Restored says what [Node.Restore] did.
type Restored struct {
	Snapshot string `json:"snapshot"`
	// Members names the members of the restored cluster, each of which must restore the snapshot.
	Members []string `json:"members"`
	// OldData is the folder that holds the member's data from before. It is empty if there was none.
	OldData string `json:"oldData,omitempty"`
	// Restarts names the services that were stopped and, unless NoStart is set, started again.
	Restarts []string `json:"restarts"`
}

// A restoration is one run of Restore.
type restoration struct {
	*run
	RestoreOptions
	release *state.Release
	member  *bundle.Etcd
	data    etcddata.Folder
	cluster etcddata.Cluster
	// services holds etcd and then its clients.
	services []bundle.Service
	record   state.Restore
	// resumes is true if an interrupted run has already put the restored data in place.
	resumes bool
}

// Restore replaces the data of the host's etcd member with a snapshot. It stops etcd and its clients, keeps the old data, starts them
// again, and waits until they are healthy. In a cluster of several members, that takes a majority of them to restore the same snapshot.
//
// If Restore is interrupted, the member has either its old data or the restored data, and the same call finishes the work.
func (n *Node) Restore(ctx context.Context, options RestoreOptions) (*Restored, error) {
	run, err := n.beginWaiting(ctx, false)
	if err != nil {
		return nil, err
	}
	defer run.end()
	r := &restoration{run: run, RestoreOptions: options}
	if err := r.plan(ctx); err != nil {
		return nil, err
	}
	if err := r.replaceData(ctx); err != nil {
		return nil, r.explain(err)
	}
	if err := r.start(ctx); err != nil {
		return nil, r.explain(err)
	}
	result := &Restored{
		Snapshot: r.Snapshot, Members: r.cluster.Names(), Restarts: serviceNames(r.services), OldData: r.data.Old(r.record.ID),
	}
	return result, r.store.SaveRestore(state.Restore{})
}

// plan reads and checks everything, and changes nothing.
func (r *restoration) plan(ctx context.Context) (err error) {
	if r.release, err = r.etcdRelease(r.releases); err != nil {
		return err
	}
	current := r.release.Current()
	r.member, r.data = current.Etcd, etcddata.Folder{Disk: r.store.Disk, Path: current.Etcd.Data}
	for _, name := range append([]string{r.member.Service}, r.member.Clients...) {
		i := slices.IndexFunc(current.Services, func(s bundle.Service) bool { return s.Name == name })
		r.services = append(r.services, current.Services[i])
	}
	manifest, _ := r.storedManifest(r.services[0])
	r.cluster, err = etcddata.NewCluster(etcddata.Input{
		Snapshot: r.Snapshot, Manifest: manifest, Data: r.member.Data, Members: r.Members, Bump: r.BumpRevision,
	})
	if err != nil {
		return err
	}
	if r.record, err = r.store.LoadRestore(); err != nil {
		return err
	}
	origin := r.data.Origin()
	recent := r.record.Started.IsZero() || r.now().Sub(r.record.Started).Abs() < resumeWindow
	r.resumes = origin.Token == r.cluster.Token && origin.ID == r.record.ID && recent
	if r.resumes {
		return nil
	}
	if r.Members == "" {
		if err := r.cluster.CheckRunning(ctx, r.etcdAccess(r.member)); err != nil {
			return err
		}
	}
	if err := r.cluster.Outrun(ctx, r.etcdAccess(r.member), origin); err != nil {
		return err
	}
	r.Etcdutl, err = etcddata.FindEtcdutl(r.store.Disk, r.Etcdutl)
	return err
}

func (r *restoration) storedManifest(service bundle.Service) ([]byte, bool) {
	for _, file := range r.release.Current().Files {
		if file.Path == service.Manifest {
			return r.store.Blobs(r.release.Name).Read(file.Digest, maxStoredSize)
		}
	}
	return nil, false
}

// replaceData leaves the services stopped, unless it resumes a restore that has started them.
func (r *restoration) replaceData(ctx context.Context) error {
	if r.record.ID != "" {
		if err := r.data.Settle(r.record.ID); err != nil || r.resumes {
			return err
		}
	}
	// The timer must not remove the snapshot while it is read.
	lock, err := r.lockSnapshots(ctx, r.member)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := r.store.Disk.MakeFolders(r.member.Data, 0o700); err != nil {
		return err
	}
	if err := r.checkRoom(r.member.Data, r.cluster.Size); err != nil {
		return err
	}
	r.log.Info("Unpacking " + r.Snapshot)
	id := r.now().UTC().Format(timeInName) + "-" + strings.ToLower(rand.Text()[:4])
	if err := r.data.Unpack(ctx, r.Etcdutl, r.cluster, id); err != nil {
		return err
	}
	r.record = state.Restore{ID: id, Token: r.cluster.Token, Snapshot: r.Snapshot}
	if err := r.store.SaveRestore(r.record); err != nil {
		return err
	}
	if err := r.stop(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	return r.data.Swap(ctx, id)
}

// hidden returns the name under which the kubelet ignores a manifest. The pod then stays stopped after a reboot too.
func hidden(manifest string) string {
	return path.Join(path.Dir(manifest), "."+path.Base(manifest)+".stopped")
}

// move renames a file, unless it is missing.
func (r *restoration) move(from, to string) error {
	if entry, _, err := r.store.Disk.Stat(from); err != nil || entry.Kind == disk.Absent {
		return err
	}
	return r.store.Disk.Rename(from, to)
}

// unhide puts a manifest back, unless a later change has written it.
func (r *restoration) unhide(manifest string) error {
	if entry, _, err := r.store.Disk.Stat(manifest); err != nil || entry.Kind != disk.Absent {
		return err
	}
	return r.move(hidden(manifest), manifest)
}

func (r *restoration) stop(ctx context.Context) error {
	for _, service := range slices.Backward(r.services) {
		if err := r.move(service.Manifest, hidden(service.Manifest)); err != nil {
			return err
		}
		service.Manifest = hidden(service.Manifest)
		if err := r.host.Stop(ctx, service); err != nil {
			return err
		}
	}
	return r.host.Reload(ctx, nil)
}

func (r *restoration) start(ctx context.Context) error {
	if r.NoStart {
		return r.stop(ctx)
	}
	for _, service := range r.services {
		if err := r.unhide(service.Manifest); err != nil {
			return err
		}
	}
	if r.record.Started.IsZero() {
		r.record.Started = r.now()
	}
	if err := r.store.SaveRestore(r.record); err != nil {
		return err
	}
	if err := r.restartKubelet(ctx); err != nil {
		return journal.Redact(err, r.store.Secrets(r.release))
	}
	if names := r.cluster.Names(); len(names) > 1 {
		r.log.Info("etcd answers once most of " + strings.Join(names, ", ") + " have restored this snapshot")
	}
	return journal.Redact(r.host.WaitHealthy(ctx, r.services), r.store.Secrets(r.release))
}

// restartKubelet makes the kubelet forget the pods' crashes on the old data. It would wait up to five minutes before it starts each again.
func (r *restoration) restartKubelet(ctx context.Context) error {
	for _, release := range r.releases {
		if unit := r.kubeletUnit(release); unit != "" {
			return r.host.Restart(ctx, bundle.Service{Name: unit})
		}
	}
	return nil
}

// explain says where a failure has left the host.
func (r *restoration) explain(err error) error {
	saved, loadErr := r.store.LoadRestore()
	switch {
	case loadErr != nil:
		return errors.Join(err, loadErr)
	case saved.Unfinished():
		return fmt.Errorf("the restore is unfinished, so run it again: %w", err)
	case saved.ID != "" && saved.Token == r.cluster.Token:
		return fmt.Errorf("the data is restored, which every member needs; run the restore again to go on waiting: %w", err)
	}
	return fmt.Errorf("etcd's data is unchanged: %w", err)
}

// unfinishedRestore returns an error while a restore has etcd stopped. Any change would start it again, perhaps on the wrong data.
func (n *Node) unfinishedRestore() error {
	record, err := n.store.LoadRestore()
	if err != nil || !record.Unfinished() {
		return err
	}
	return problem.WithHints(fmt.Errorf("the restore of %s is under way or was interrupted", record.Snapshot),
		problem.Hint{To: "finish it", Use: "Restore", Value: "FILE"})
}

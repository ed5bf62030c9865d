package node

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/test/errkind"
)

const (
	etcdData = "/var/lib/etcd"
	// standInEtcdutl writes its arguments as the restored database.
	standInEtcdutl = `#!/bin/sh
for arg; do case $arg in --data-dir=*) dir=${arg#*=} ;; esac; done
mkdir "$dir" "$dir/member" "$dir/member/snap" && echo "restored $*" >"$dir/member/snap/db"
`
)

// A standInEtcd answers as etcd's JSON gateway does.
type standInEtcd struct {
	*httptest.Server
	members []string
	// cut ends a snapshot early, locked gives the lock to another host, and alone makes the other members unhealthy.
	cut, locked, alone bool
	snapshot           []byte
	// revision is the one that the member has reached, or zero for one that does not say. The snapshot's is 7.
	revision int64
}

func memberJSON(name string) string {
	return fmt.Sprintf(`"name": %q, "peerURLs": ["https://192.0.2.%s:2380"]`, name, strings.TrimPrefix(name, "cp-"))
}

func newStandInEtcd(t *testing.T, members ...string) *standInEtcd {
	file := filepath.Join(t.TempDir(), "db")
	db, err := bbolt.Open(file, 0o600, &bbolt.Options{NoSync: true, NoGrowSync: true})
	must(t, err)
	must(t, db.Update(func(tx *bbolt.Tx) error {
		changes, err := tx.CreateBucket([]byte("key"))
		must(t, err)
		must(t, changes.Put(append(binary.BigEndian.AppendUint64(nil, 7), '_'), nil))
		bucket, err := tx.CreateBucket([]byte("members"))
		for i, name := range members {
			must(t, bucket.Put([]byte(name), fmt.Appendf(nil, `{"id": %d, %s}`, i, memberJSON(name))))
		}
		return err
	}))
	must(t, db.Close())
	content, err := os.ReadFile(file)
	must(t, err)
	sum := sha256.Sum256(content)
	e := &standInEtcd{members: members, snapshot: append(content, sum[:]...)}
	e.Server = httptest.NewServer(e)
	t.Cleanup(e.Close)
	return e
}

func (e *standInEtcd) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch path.Base(r.URL.Path) {
	case "snapshot":
		for chunk := range slices.Chunk(e.snapshot, 5000) {
			blob, _ := json.Marshal(chunk)
			fmt.Fprintf(w, `{"result": {"remaining_bytes": "1", "blob": %s}}`+"\n", blob)
			if e.cut {
				return
			}
		}
	case "list":
		var members []string
		for _, name := range e.members {
			members = append(members, fmt.Sprintf(`{"ID": %q, %s, "clientURLs": ["%s/%[1]s"]}`, name, memberJSON(name), e.URL))
		}
		fmt.Fprintf(w, `{"header": {"member_id": "cp-1"}, "members": [%s]}`, strings.Join(members, ","))
	case "status":
		fmt.Fprintf(w, `{"header": {"revision": "%d"}}`, e.revision)
	case "health":
		fmt.Fprintf(w, `{"health": "%t"}`, !e.alone || r.URL.Path == "/cp-1/health")
	default:
		fmt.Fprintf(w, `{"succeeded": %t}`, !e.locked)
	}
}

func (e *standInEtcd) release(t testing.TB, version, etcdVersion string) *testRelease {
	r := certified(t, version).
		service(bundle.Service{Name: "node.service"}).
		file("/etc/systemd/system/node.service", 0o644, "[Service]\nExecStart=/opt/bin/kubelet\n").
		service(bundle.Service{Name: "etcd", Manifest: etcdManifest}).
		service(bundle.Service{Name: "api", Manifest: "/etc/kubernetes/manifests/api.yaml"}).
		file("/etc/kubernetes/manifests/api.yaml", 0o600, "api").
		file(etcdManifest, 0o600, fmt.Sprintf(`spec: {containers: [{image: "etcd:%s", args: [--name, cp-1, --data-dir=%s, --release=%s,
			"--initial-advertise-peer-urls=https://192.0.2.1:2380"]}]}`, etcdVersion, etcdData, version))
	r.group.Requires = nil
	r.group.Etcd = &bundle.Etcd{
		Service: "etcd", Clients: []string{"api"}, Version: etcdVersion, Data: etcdData, Endpoint: e.URL,
		Snapshots: "/snapshots", Hours: 12, Keep: 2,
	}
	return r
}

func (e *standInEtcd) host(t *testing.T) (*testHost, *fakeSystem) {
	h := newHost(t)
	system := h.run()
	h.mustApply(e.release(t, "1", "v3.6.1"), defaults())
	h.write(etcdData+"/member/snap/db", 0o600, "old")
	h.write("/opt/bin/etcdutl", 0o755, standInEtcdutl)
	h.write("/snapshot.db", 0o600, string(e.snapshot))
	system.calls = nil
	return h, system
}

func (h *testHost) snapshotNames() (names []string) {
	snapshots, err := h.Snapshots()
	must(h.t, err)
	for _, s := range snapshots {
		names = append(names, path.Base(s.Path))
	}
	return names
}

func TestSnapshotsAreTakenOnScheduleAndOnlyWholeOnesPushOthersOut(t *testing.T) {
	e := newStandInEtcd(t, "cp-1")
	h, _ := e.host(t)
	_, err := h.SaveSnapshot(t.Context())
	must(t, err)
	for range 5 {
		h.pass(7 * time.Hour)
		must(t, h.Maintain(t.Context(), MaintainOptions{}))
	}
	want := []string{"manual-20260102T030405Z.db", "scheduled-20260103T000405Z.db", "scheduled-20260103T140405Z.db"}
	equal(t, "snapshots", h.snapshotNames(), want)
	equal(t, "content", h.tree()["/snapshots/"+want[2]], "0600 "+string(e.snapshot))
	at, every, err := h.LastSnapshot()
	equal(t, "last", []any{at, every, err}, []any{h.now(), 12 * time.Hour, nil})

	e.cut = true
	h.pass(day)
	before := h.tree()
	wantError(t, h.Maintain(t.Context(), MaintainOptions{}), errkind.Failed, "checksum does not match")
	equal(t, "files after a failure", h.tree(), before)

	// Snapshots from a clock that was ahead neither stop the schedule, nor pass for the newest, nor push newer ones out.
	e.cut = false
	h.pass(-100 * day)
	at, _, err = h.LastSnapshot()
	equal(t, "last", []any{at, err}, []any{time.Time{}, nil})
	must(t, h.Maintain(t.Context(), MaintainOptions{}))
	equal(t, "snapshots", h.snapshotNames(), []string{want[0], want[2], "scheduled-20250926T140405Z.db"})
	h.pass(day)
	must(t, h.Maintain(t.Context(), MaintainOptions{}))
	equal(t, "snapshots", h.snapshotNames(), []string{want[0], "scheduled-20250926T140405Z.db", "scheduled-20250927T140405Z.db"})
}

func TestAnUpgradeOfEtcdTakesASnapshotOrChangesNothing(t *testing.T) {
	e := newStandInEtcd(t, "cp-1")
	h, system := e.host(t)
	h.mustApply(e.release(t, "2", "v3.6.1"), defaults())
	equal(t, "snapshots without an upgrade", h.snapshotNames(), nil)

	e.cut, system.calls = true, nil
	before := withoutFolders(h.tree())
	_, err := h.try(e.release(t, "3", "v3.6.2"), defaults())
	wantError(t, err, errkind.Failed, "nothing was changed", "use NoSnapshot")
	equal(t, "files", withoutFolders(h.tree()), before)
	equal(t, "calls", system.took(), []string{"pull"})
	h.mustApply(e.release(t, "3", "v3.6.2"), with(func(o *ApplyOptions) { o.NoSnapshot = true }))

	e.cut = false
	system.fail = func(call string) error {
		if call != "pull" {
			equal(t, "snapshots at "+call, h.snapshotNames(), []string{"upgrade-20260102T030405Z.db"})
		}
		return nil
	}
	h.mustApply(e.release(t, "4", "v3.6.3"), defaults())
}

func TestAMemberRestartsOnlyAloneAndWithinTheQuorumUntilItsLastDay(t *testing.T) {
	e := newStandInEtcd(t, "cp-1", "cp-2", "cp-3")
	h, system, _ := certifiedHost(t, 3650*day)
	h.mustApply(e.release(t, "2", "v3.6.1"), defaults())
	h.timeout, system.calls = time.Millisecond, nil
	h.pass(300 * day)
	e.locked = true
	wantError(t, h.Maintain(t.Context(), MaintainOptions{}), errkind.Failed, "another node holds the lock", "RenewOptions.Force")
	// In a turn, an error would halt the rollout.
	_, err := h.Reload(t.Context(), ReloadOptions{BeforeRestart: func() error { return nil }})
	must(t, err)
	e.locked, e.alone = false, true
	wantError(t, h.Maintain(t.Context(), MaintainOptions{}), errkind.Failed, "no quorum")
	equal(t, "calls", system.took(), nil)
	h.pass(65 * day)
	must(t, h.Maintain(t.Context(), MaintainOptions{}))
	equal(t, "calls on the last day", len(system.took()), 3)

	e.alone = false
	h.pass(200 * day)
	must(t, h.Maintain(t.Context(), MaintainOptions{}))
	equal(t, "calls with a quorum", len(system.took()), 3)
}

// databases returns the first word of each copy of etcd's database, by its folder without the restore's ID.
func (h *testHost) databases() (found []string) {
	for name, content := range h.tree() {
		if folder, ok := strings.CutSuffix(name, "/member/snap/db"); ok {
			folder, _, _ = strings.Cut(path.Base(folder), "-2026")
			found = append(found, folder+" "+strings.Fields(content)[1])
		}
	}
	slices.Sort(found)
	return found
}

func TestARestoreSurvivesAKillAtEveryStepAndKeepsTheOldData(t *testing.T) {
	e := newStandInEtcd(t, "cp-2", "cp-1", "cp-3")
	for n := 0; ; n++ {
		h, system := e.host(t)
		steps, options := 0, RestoreOptions{Snapshot: h.path("/snapshot.db")}
		step := func(string) error {
			steps++
			if steps > n {
				return errInjected
			}
			return nil
		}
		system.fail = step
		h.store.Disk.Before = func(op, name string) error {
			if op == "exchange" && name == etcdData+"/member" && h.tree()[etcdManifest] != "" {
				t.Error("the data is replaced while the kubelet may start etcd")
			}
			return step(op)
		}
		result, err := h.Restore(t.Context(), options)
		finished := err == nil
		steps = -1000
		if record, _ := h.store.LoadRestore(); record.Unfinished() {
			_, err := h.try(e.release(t, "2", "v3.6.1"), defaults())
			wantError(t, err, errkind.Failed, "use Restore")
		}
		if !finished {
			result, err = h.Restore(t.Context(), options)
		}
		// Only the sync after the record's removal comes too late to be repeated.
		if errkind.Of(err) != errkind.Refused {
			must(t, err)
			equal(t, "old data", h.tree()[strings.TrimPrefix(result.OldData, h.root)+"/member/snap/db"], "0600 old")
		}
		equal(t, "databases", h.databases(), []string{"before-restore old", "etcd restored"})
		equal(t, "drift", h.drift(), map[string]string{})
		if finished {
			equal(t, "calls", system.took(), []string{"stop api", "stop etcd", "reload", "restart node.service", "wait"})
			contains(t, h.tree()[etcdData+"/member/snap/db"], "--name=cp-1", "--mark-compacted",
				"--initial-cluster=cp-1=https://192.0.2.1:2380,cp-2=https://192.0.2.2:2380,cp-3=https://192.0.2.3:2380")
			return
		}
	}
}

func TestARestoreThatWouldGoWrongChangesNothing(t *testing.T) {
	e := newStandInEtcd(t, "cp-1")
	h, system := e.host(t)
	snapshot := h.path("/snapshot.db")
	h.write("/cut.db", 0o600, string(e.snapshot[:len(e.snapshot)-1]))
	h.write("/failing", 0o755, "#!/bin/sh\necho no good >&2; exit 1")
	e.members = []string{"cp-1", "cp-2"}
	const own = "cp-1=192.0.2.1"
	for words, c := range map[string]struct {
		options RestoreOptions
		kind    errkind.Kind
	}{
		"checksum does not match":  {RestoreOptions{Snapshot: h.path("/cut.db")}, errkind.BadInput},
		"not a regular file":       {RestoreOptions{Snapshot: h.root}, errkind.BadInput},
		"the cluster now has":      {RestoreOptions{Snapshot: snapshot}, errkind.Refused},
		"is not among those":       {RestoreOptions{Snapshot: snapshot, Members: "cp-2=192.0.2.2"}, errkind.BadInput},
		"the members":              {RestoreOptions{Snapshot: snapshot, Members: "cp-1"}, errkind.BadInput},
		"/absent is not installed": {RestoreOptions{Snapshot: snapshot, Members: own, Etcdutl: h.path("/absent")}, errkind.BadInput},
		"give a number from 1":     {RestoreOptions{Snapshot: snapshot, Members: own, BumpRevision: -1}, errkind.BadInput},
		"data is unchanged":        {RestoreOptions{Snapshot: snapshot, Members: own, Etcdutl: h.path("/failing")}, errkind.Failed},
	} {
		before := withoutFolders(h.tree())
		_, err := h.Restore(t.Context(), c.options)
		wantError(t, err, c.kind, words)
		equal(t, "files", withoutFolders(h.tree()), before)
		equal(t, "calls", system.took(), nil)
	}
}

func TestARestoreStopsNothingOnAFileSystemThatCannotSwapFolders(t *testing.T) {
	h, system := newStandInEtcd(t, "cp-1").host(t)
	h.store.Disk.Before = func(op, _ string) error {
		if op == "exchange" {
			return syscall.EINVAL
		}
		return nil
	}
	before := withoutFolders(h.tree())
	_, err := h.Restore(t.Context(), RestoreOptions{Snapshot: h.path("/snapshot.db")})
	wantError(t, err, errkind.Failed, "data is unchanged", "cannot swap two folders")
	equal(t, "files", withoutFolders(h.tree()), before)
	equal(t, "calls", system.took(), nil)
}

func TestALaterRestoreNeverTakesTheRevisionBack(t *testing.T) {
	e := newStandInEtcd(t, "cp-1", "cp-2", "cp-3")
	h, _ := e.host(t)
	h.write("/other.db", 0o600, string(newStandInEtcd(t, "cp-3", "cp-2", "cp-1").snapshot))
	restore := func(name string, options RestoreOptions) error {
		options.Snapshot = h.path(name)
		_, err := h.Restore(t.Context(), options)
		return err
	}
	database := func() string { return h.tree()[etcdData+"/member/snap/db"] }
	must(t, restore("/snapshot.db", RestoreOptions{}))
	contains(t, database(), "--bump-revision=1000000000 ")
	wantError(t, restore("/snapshot.db", RestoreOptions{}), errkind.Refused, "already restored", "use BumpRevision 2000000000")
	wantError(t, restore("/other.db", RestoreOptions{}), errkind.Refused, "reached revision 1000000007", "use BumpRevision 2000000000")
	must(t, restore("/other.db", RestoreOptions{BumpRevision: 2_000_000_000}))

	e.revision = 4_900_000_000
	wantError(t, restore("/snapshot.db", RestoreOptions{BumpRevision: 3_000_000_000}), errkind.Refused, "use BumpRevision 6000000000")
	must(t, restore("/snapshot.db", RestoreOptions{Members: "cp-1=192.0.2.1"}))
	contains(t, database(), "--bump-revision=6000000000 ")
}

func TestARestoreThatStartsNothingLeavesThatToARollback(t *testing.T) {
	e := newStandInEtcd(t, "cp-1")
	h, _ := e.host(t)
	h.mustApply(e.release(t, "2", "v3.6.2"), defaults())
	_, err := h.Restore(t.Context(), RestoreOptions{Snapshot: h.path("/snapshot.db"), NoStart: true})
	must(t, err)
	equal(t, "manifest", h.tree()[etcdManifest], "")
	result, err := h.Rollback(t.Context(), "", ChangeOptions{Force: true})
	must(t, err)
	equal(t, "restarts", result.Restarts, []string{"etcd", "api"})
	contains(t, h.tree()[etcdManifest], "v3.6.1")
}

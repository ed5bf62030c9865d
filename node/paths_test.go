package node

import (
	"net"
	"os"
	"path"
	"strings"
	"syscall"
	"testing"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/node/internal/disk"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/test/errkind"
)

// deepFolder returns a folder whose path has that many bytes.
func deepFolder(length int) string {
	const element = 200
	whole := (length - 2) / element
	return strings.Repeat("/"+strings.Repeat("d", element-1), whole) + "/" + strings.Repeat("e", length-whole*element-1)
}

func TestPathThatTheHostCannotHoldIsRefusedBeforeAnyChange(t *testing.T) {
	h := newHost(t)
	long := strings.Repeat("n", 256)
	room := 4095 - len(h.root) - len("/.waybill-partial")
	h.link("/deepest", deepFolder(room))
	h.link("/too-deep", deepFolder(room+1))
	before := h.tree()
	for _, name := range []string{
		"/etc/" + long, "/etc/" + long + "/a", "/etc/" + strings.Repeat("é", 128), "/etc/.waybill-partial", "/too-deep/a",
	} {
		h.refuses(newRelease(t, "a", "1").file("/etc/a", 0o644, "").file(name, 0o644, ""), defaults(), errkind.Refused, "cannot hold")
	}
	h.refuses(newRelease(t, "a", "1").unit("a.service", "WantedBy="+long[:245]+".target"), defaults(), errkind.Refused, "cannot hold")

	longest := newRelease(t, "a", "1").file("/etc/"+long[1:], 0o644, "").file("/deepest/a", 0o644, "").
		unit(long[:247]+".service", "WantedBy=a.target")
	h.mustApply(longest, defaults())
	h.write("/etc/"+long[1:], 0o644, "by hand")
	_, err := h.Uninstall(t.Context(), "", ChangeOptions{})
	must(t, err)
	equal(t, "tree", h.tree(), before)
	equal(t, "edits", h.keptEdits(), []string{"by hand"})
}

func TestJournalWithATooLongNameCanBeUndone(t *testing.T) {
	long := "/etc/" + strings.Repeat("n", 256)
	for _, name := range []string{long, long + "/a"} {
		h := newHost(t)
		h.mustApply(platform(t, "1"), defaults())
		before := h.tree()
		releases, err := h.store.Load()
		must(t, err)
		// An agent that did not check names has left this.
		releases[0].Journal = &state.Journal{Operation: applyOperation, Next: releases[0].Record, Steps: []state.Step{
			{Path: name, Before: disk.Entry{Kind: disk.Absent}, After: disk.Entry{Kind: disk.Link, Target: "a"}},
		}}
		must(t, h.store.Save(releases[0]))
		_, err = h.Recover(t.Context(), false)
		must(t, err)
		equal(t, "unfinished", h.status().Unfinished, "")
		equal(t, "tree", h.tree(), before)
		h.mustApply(platform(t, "2"), defaults())
	}
}

// pipe puts a pipe at name, with a writer that never writes.
func (h *testHost) pipe(name string) {
	must(h.t, os.RemoveAll(h.path(name)))
	must(h.t, os.MkdirAll(path.Dir(h.path(name)), 0o755))
	must(h.t, syscall.Mkfifo(h.path(name), 0o600))
	writer, err := os.OpenFile(h.path(name), os.O_RDWR, 0)
	must(h.t, err)
	h.t.Cleanup(func() { writer.Close() })
}

func TestPipeIsRefusedAndNotWaitedOn(t *testing.T) {
	for name, code := range map[string]errkind.Kind{
		fixtureState: errkind.BadInput, state.Folder: errkind.BadInput,
		kubeletConfig: errkind.Refused, "/etc/kubernetes": errkind.Refused,
	} {
		h := newHost(t)
		h.mustApply(platform(t, "1"), defaults())
		h.pipe(name)
		h.refuses(platform(t, "2"), adopting(), code, name)
	}
	h := newHost(t)
	h.pipe("/usr/lib/systemd/system/theirs.service")
	h.pipe(etcdManifest)
	h.refuses(withEtcd(t, "1", "3.5").unit("a.service", "Also=theirs.service"), adopting(), errkind.Refused, "pipe")
	_, err := New(Options{Root: h.path(etcdManifest)})
	wantError(t, err, errkind.BadInput, "pipe")
}

func TestSocketMeetsARequirementButIsNoCertificate(t *testing.T) {
	h := newHost(t)
	t.Chdir(h.root)
	listener, err := net.Listen("unix", "socket")
	must(t, err)
	defer listener.Close()
	h.run()
	requiring := func(kind string) *testRelease {
		r := newRelease(t, "a", "1")
		r.group.Requires = []bundle.Requirement{{Kind: kind, Path: "/socket"}}
		return r
	}
	h.refuses(requiring("certificate"), defaults(), errkind.Refused, "a socket")
	h.mustApply(requiring("file"), defaults())
}

package node

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/waybill-dev/waybill/test/errkind"
)

const (
	localDropIn  = kubeletUnit + ".d/20-site.conf"
	vendorDropIn = "/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf"
	vendorMask   = kubeletUnit + ".d/10-kubeadm.conf"
)

// usedHost is one that kubeadm and an operator have been at.
func usedHost(t testing.TB) *testHost {
	h := newHost(t)
	h.write("/etc/containerd/config.toml", 0o664, "theirs")
	h.write(localDropIn, 0o644, "[Service]\n")
	h.write(vendorDropIn, 0o644, "[Service]\nExecStart=\n")
	return h
}

func TestOthersFilesNeedAdoptAndReturn(t *testing.T) {
	h := usedHost(t)
	h.write("/etc/a", 0o644, "file")
	before := h.tree()
	h.refuses(platform(t, "1"), defaults(), errkind.Refused, "/etc/containerd/config.toml", localDropIn, vendorDropIn, "use Adopt")

	equal(t, "drain", h.mustApply(platform(t, "1"), adopting()).Drain, true)
	tree := h.tree()
	equal(t, "local drop-in", tree[localDropIn], "")
	equal(t, "vendor's drop-in", tree[vendorMask], "-> /dev/null")
	kept, err := os.ReadFile(h.path(h.status().Originals["/etc/containerd/config.toml"]))
	must(t, err)
	equal(t, "original", string(kept), "theirs")
	equal(t, "changed again", h.mustApply(platform(t, "1"), defaults()).Changed, false)

	// The original of /etc/a would return where the next release needs a folder.
	h.refuses(platform(t, "2"), adopting(), errkind.Refused, "/etc/a", "needs a folder")
	h.mustApply(platform(t, "1").file(kubeletConfig, 0o644, "next"), defaults())
	result, err := h.Uninstall(t.Context(), "", ChangeOptions{})
	must(t, err)
	equal(t, "tree", h.tree(), before)
	equal(t, "stops", result.Stops, []string{"old.service", "kubelet.service"})
	equal(t, "restarts", result.Restarts, []string{"containerd.service"})
}

func TestReleasesShareAHostButNoPath(t *testing.T) {
	h := newHost(t)
	h.link("/lib", "usr/lib")
	h.mustApply(platform(t, "1").file("/usr/lib/x", 0o644, ""), defaults())
	h.refuses(newRelease(t, "extra", "1").file("/lib/x", 0o644, ""), alongside(), errkind.Refused, "belongs to the release platform")
	h.mustApply(newRelease(t, "extra", "1").file(localDropIn, 0o644, "[Service]\n"), alongside())
	equal(t, "changed", h.mustApply(platform(t, "1").file("/usr/lib/x", 0o644, ""), defaults()).Changed, false)

	_, err := h.Uninstall(t.Context(), "", ChangeOptions{})
	wantError(t, err, errkind.BadInput, "extra, platform")
	_, err = h.Uninstall(t.Context(), "platform", ChangeOptions{})
	must(t, err)
	equal(t, "the other's file", h.tree()[localDropIn], "0644 [Service]\n")
}

func TestUninstallLeavesWhatOthersWrote(t *testing.T) {
	h := newHost(t)
	h.mustApply(platform(t, "1"), defaults())
	h.write("/etc/kubernetes/ca.key", 0o600, "key")
	for range 2 {
		_, err := h.Uninstall(t.Context(), "", ChangeOptions{})
		must(t, err)
	}
	equal(t, "tree", h.tree(), map[string]string{"/etc": "folder", "/etc/kubernetes": "folder", "/etc/kubernetes/ca.key": "0600 key"})
	left, err := filepath.Glob(h.path("/var/lib/waybill/releases/*"))
	must(t, err)
	equal(t, "state", left, nil)
}

func TestLinksResolveInsideTheRoot(t *testing.T) {
	h, outside := newHost(t), newHost(t)
	outside.write("/file", 0o644, "untouched")
	before := outside.tree()
	h.link("/absolute", outside.root)
	h.link("/relative", "../"+filepath.Base(outside.root))
	h.link("/last", outside.path("/file"))
	h.link("/var", outside.path("/state"))
	release := newRelease(t, "a", "1").file("/absolute/a", 0o644, "a").file("/relative/b", 0o644, "b").file("/last", 0o644, "c")
	h.mustApply(release, adopting())
	tree := h.tree()
	equal(t, "files", []string{tree[outside.path("a")], tree["/"+filepath.Base(outside.root)+"/b"], tree["/last"]},
		[]string{"0644 a", "0644 b", "0644 c"})
	equal(t, "changed again", h.mustApply(release, defaults()).Changed, false)
	_, err := h.Uninstall(t.Context(), "", ChangeOptions{})
	must(t, err)
	equal(t, "adopted link", h.tree()["/last"], "-> "+outside.path("/file"))
	equal(t, "outside", outside.tree(), before)
}

func TestFileThatMovesToAnotherNameForItselfStays(t *testing.T) {
	h := newHost(t)
	h.link("/lib", "/usr/lib")
	h.mustApply(newRelease(t, "a", "1").file("/lib/x", 0o644, "x"), defaults())
	h.mustApply(newRelease(t, "a", "2").file("/usr/lib/x", 0o644, "x"), defaults())
	equal(t, "file", h.tree()["/usr/lib/x"], "0644 x")
	h.refuses(newRelease(t, "a", "3").file("/lib/x", 0o644, "").file("/usr/lib/x", 0o644, ""), defaults(), errkind.Refused, "same file")
}

func TestFolderInTheWayIsNeverAdopted(t *testing.T) {
	h := newHost(t)
	h.write("/etc/a/data", 0o644, "data")
	h.refuses(platform(t, "1"), adopting(), errkind.Refused, "/etc/a", "move it away")
}

func TestOriginalReturnsWithItsAttributes(t *testing.T) {
	const name, attribute = "/etc/theirs", "user.origin"
	// The last version is the original over again, but for its attribute.
	for _, versions := range [][]string{{"ours"}, {"ours", "theirs"}} {
		h := newHost(t)
		h.write(name, 0o644, "theirs")
		must(t, unix.Setxattr(h.path(name), attribute, []byte("site\x00\xff"), 0))
		for _, content := range versions {
			h.mustApply(newRelease(t, "a", content).file(name, 0o644, content), adopting())
		}
		_, err := h.Uninstall(t.Context(), "", ChangeOptions{})
		must(t, err)
		value := make([]byte, 100)
		size, err := unix.Getxattr(h.path(name), attribute, value)
		must(t, err)
		equal(t, "attribute", string(value[:size]), "site\x00\xff")
	}
}

// otherOwner returns a user and a group that the test may give a file to, and that a new file does not get.
func otherOwner(t *testing.T) (user, group int) {
	if os.Geteuid() == 0 {
		return 1000, 1000
	}
	groups, err := os.Getgroups()
	must(t, err)
	i := slices.IndexFunc(groups, func(group int) bool { return group != os.Getegid() })
	if i < 0 {
		t.Skip("changing a file's owner takes root, or a second group")
	}
	return os.Geteuid(), groups[i]
}

func TestCheckSeesOwnersAndRepairAndApplyMendThem(t *testing.T) {
	user, group := otherOwner(t)
	h := newHost(t)
	// New files in this folder get its group.
	must(t, os.MkdirAll(h.path("/etc/kubernetes"), 0o755))
	must(t, os.Chown(h.path("/etc/kubernetes"), -1, group))
	must(t, os.Chmod(h.path("/etc/kubernetes"), 0o755|os.ModeSetgid))
	release := platform(t, "1").binary("/large", strings.Repeat("a", 1<<20))
	h.mustApply(release, defaults())
	equal(t, "drift at first", h.drift(), map[string]string{})
	for name, mend := range map[string]func(){
		"apply":  func() { h.mustApply(release, defaults()) },
		"repair": func() { _, err := h.Repair(t.Context(), "", ChangeOptions{}); must(t, err) },
	} {
		must(t, os.Chown(h.path(proxyEnv), user, group))
		must(t, os.Chown(h.path("/large"), -1, group))
		equal(t, "drift", h.drift(), map[string]string{proxyEnv: "owner", "/large": "owner"})
		mend()
		equal(t, "drift after "+name, h.drift(), map[string]string{})
		var stat unix.Stat_t
		must(t, unix.Stat(h.path(proxyEnv), &stat))
		equal(t, "owner after "+name, []int{int(stat.Uid), int(stat.Gid)}, []int{os.Geteuid(), os.Getegid()})
	}
}

package node

import (
	"encoding/base64"
	"flag"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/authfile"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/test/errkind"
)

const (
	mirrorHost    = "mirror.example.com"
	kubeletLogins = "/var/lib/kubelet/config.json"
	timerUnit     = "/usr/lib/systemd/system/theirs.timer"
	timerText     = "[Install]\nWantedBy=timers.target\n"
)

// pulling returns a release with an image from each registry, and a unit that enables the host's timer.
func pulling(t testing.TB, name, version string, registries ...string) *testRelease {
	r := newRelease(t, name, version).unit(name+".service", "Also=theirs.timer")
	for _, registry := range registries {
		image := bundle.Naming{Layout: bundle.PathLayout}.Image(registry+".example.com/app:v1", digestOf(registry))
		r.metadata.Images = append(r.metadata.Images, image)
	}
	return r
}

func signedIn(password string) ApplyOptions {
	return with(func(o *ApplyOptions) {
		o.Adopt, o.Alongside = true, true
		o.ImageMirror, o.PlainHTTP, o.CA = mirrorHost+"/k8s", new(true), []byte("authority")
		o.Keychain = authfile.Logins{mirrorHost: {Username: "node", Password: password}}
	})
}

func encodedLogin(password string) string {
	return base64.StdEncoding.EncodeToString([]byte("node:" + password))
}

// sharedHost has a timer that releases enable, and logins of its own.
func sharedHost(t testing.TB) *testHost {
	h := newHost(t)
	h.write(timerUnit, 0o644, timerText)
	h.write(kubeletLogins, 0o640, "theirs")
	return h
}

// treeWith returns the tree of a host that has only ever had these releases.
func treeWith(t testing.TB, options ApplyOptions, releases ...*testRelease) map[string]string {
	h := sharedHost(t)
	for _, release := range releases {
		h.mustApply(release, options)
	}
	return h.tree()
}

func (h *testHost) mustUninstall(name string) {
	h.t.Helper()
	_, err := h.Uninstall(h.t.Context(), name, ChangeOptions{})
	must(h.t, err)
}

func TestSettingsThatAreLeftOutStayUntilTheyAreCleared(t *testing.T) {
	h := sharedHost(t)
	h.mustApply(pulling(t, "a", "1", "x"), signedIn("one"))
	equal(t, "changed", h.mustApply(pulling(t, "a", "1", "x"), defaults()).Changed, false)
	h.mustApply(pulling(t, "a", "2", "x", "y"), defaults())
	equal(t, "tree", h.tree(), treeWith(t, signedIn("one"), pulling(t, "a", "2", "x", "y")))

	bare := with(func(o *ApplyOptions) { o.ImageMirror = mirrorHost + "/k8s" })
	clearing := with(func(o *ApplyOptions) { o.NoCA, o.NoLogin, o.PlainHTTP = true, true, new(false) })
	h.mustApply(pulling(t, "a", "3", "x"), clearing)
	h.mustApply(pulling(t, "a", "4", "x"), defaults())
	equal(t, "tree after clearing", h.tree(), treeWith(t, bare, pulling(t, "a", "4", "x")))
}

func TestLoginOfAPrefixStaysAndGoesToNoOtherRegistry(t *testing.T) {
	release := func(version, registry string) *testRelease {
		r := newRelease(t, "a", version)
		r.metadata.Naming = bundle.Naming{Prefix: registry + "/k8s/", Layout: bundle.FlatLayout}
		return r
	}
	h, first := newHost(t), signedIn("one")
	first.ImageMirror = ""
	h.mustApply(release("1", mirrorHost), first)
	before := h.tree()
	contains(t, before[kubeletLogins], encodedLogin("one"))
	h.mustApply(release("2", mirrorHost), defaults())
	equal(t, "tree", h.tree(), before)
	h.mustApply(release("3", "other.example.com"), defaults())
	equal(t, "logins", h.tree()[kubeletLogins], "")
}

func TestDamagedLoginIsNotDroppedSilently(t *testing.T) {
	const podmanLogins = "/root/.config/containers/auth.json"
	h := sharedHost(t)
	h.mustApply(pulling(t, "a", "1", "x"), signedIn("one"))
	must(t, os.Remove(h.path(h.store.Blobs("a").Path(digestOf(strings.TrimPrefix(h.tree()[podmanLogins], "0600 "))))))
	h.refuses(pulling(t, "a", "2", "x"), defaults(), errkind.Failed, podmanLogins, "use AuthFile")
	h.mustApply(pulling(t, "a", "2", "x"), signedIn("one"))
}

func TestUninstallLeavesWhatAnotherReleaseUses(t *testing.T) {
	releases := map[string]*testRelease{"a": pulling(t, "a", "1", "x", "y"), "b": pulling(t, "b", "1", "y", "z")}
	for first, second := range map[string]string{"a": "b", "b": "a"} {
		h := sharedHost(t)
		before := h.tree()
		h.mustApply(releases["a"], signedIn("one"))
		h.mustApply(releases["b"], signedIn("one"))
		contains(t, h.tree()[kubeletLogins], "x.example.com", "y.example.com", "z.example.com")
		h.mustUninstall(first)
		equal(t, "tree", h.tree(), treeWith(t, signedIn("one"), releases[second]))
		equal(t, "drift", h.drift(), map[string]string{})
		must(t, os.Remove(h.path(kubeletLogins)))
		equal(t, "drift", h.drift(), map[string]string{kubeletLogins: "missing"})
		h.mustUninstall(second)
		equal(t, "tree at the end", withoutFolders(h.tree()), withoutFolders(before))
	}
}

func TestReleasesShareANewPasswordButNoOtherMirror(t *testing.T) {
	h := sharedHost(t)
	h.mustApply(pulling(t, "a", "1", "x"), signedIn("one"))
	h.refuses(pulling(t, "b", "1", "x"), signedIn("other"), errkind.Refused, kubeletLogins, "the release a needs other settings")
	h.mustApply(pulling(t, "b", "1", "x"), with(func(o *ApplyOptions) { o.Alongside, o.ImageMirror = true, mirrorHost+"/k8s" }))
	moved := with(func(o *ApplyOptions) { o.ImageMirror = "other.example.com/k8s" })
	h.refuses(pulling(t, "a", "1", "x"), moved, errkind.Refused, "take b off its mirror first", "use ImageMirror none")

	h.mustApply(pulling(t, "a", "1", "x"), signedIn("two"))
	equal(t, "drift", h.drift(), map[string]string{})
	h.mustUninstall("a")
	equal(t, "changed", h.mustApply(pulling(t, "b", "1", "x"), defaults()).Changed, false)
	contains(t, h.tree()[kubeletLogins], encodedLogin("two"))
}

func TestKillBetweenTwoReleasesRecordsLosesNothing(t *testing.T) {
	h := sharedHost(t)
	h.mustApply(pulling(t, "a", "1", "x"), signedIn("one"))
	h.mustApply(pulling(t, "b", "1", "x", "y"), signedIn("one"))
	withoutWritingB := func(change func()) {
		h.store.Disk.Before = func(_, path string) error {
			if strings.HasPrefix(path, state.Folder+"/releases/b/") {
				return errInjected
			}
			return nil
		}
		change()
		equal(t, "drift", h.drift(), map[string]string{})
	}
	withoutWritingB(func() { h.mustApply(pulling(t, "a", "2", "x", "z"), signedIn("two")) })
	h.mustApply(pulling(t, "a", "2", "x", "z"), defaults())
	withoutWritingB(func() { h.mustUninstall("a") })
	equal(t, "changed", h.mustApply(pulling(t, "b", "1", "x", "y"), defaults()).Changed, false)
	equal(t, "tree", h.tree(), treeWith(t, signedIn("two"), pulling(t, "b", "1", "x", "y")))
}

// withoutFolders leaves out folders, as one that two releases have files in may outlast both.
func withoutFolders(tree map[string]string) map[string]string {
	maps.DeleteFunc(tree, func(_, entry string) bool { return entry == "folder" })
	return tree
}

func TestAnyHistoryOfSeveralReleasesEndsAsAFreshHostWould(t *testing.T) {
	must(t, flag.Set("rapid.seed", "1"))
	must(t, flag.Set("rapid.checks", "8"))
	rapid.Check(t, func(random *rapid.T) {
		h, history := sharedHost(t), map[string][]*testRelease{}
		for step := range rapid.IntRange(6, 12).Draw(random, "steps") {
			name := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(random, "release")
			switch action := rapid.IntRange(0, 4).Draw(random, "action"); {
			case action == 0 && len(history[name]) > 0:
				h.mustUninstall(name)
				delete(history, name)
			case action == 1 && len(history[name]) > 1:
				_, err := h.Rollback(t.Context(), name, ChangeOptions{Adopt: true})
				must(t, err)
				history[name] = history[name][1:]
			default:
				registries := rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"x", "y", "z"}), 1, 3, rapid.ID).Draw(random, "registries")
				release, options := pulling(t, name, fmt.Sprint(step), registries...), signedIn("one")
				if len(history[name]) > 0 {
					options = defaults()
				}
				h.mustApply(release, options)
				history[name] = append([]*testRelease{release}, history[name][:min(len(history[name]), keptGenerations-1)]...)
			}
			if len(history) > 0 {
				equal(t, "drift", h.drift(), map[string]string{})
			}
		}
		var current []*testRelease
		for _, releases := range history {
			current = append(current, releases[0])
		}
		equal(t, "tree", withoutFolders(h.tree()), withoutFolders(treeWith(t, signedIn("one"), current...)))
	})
}

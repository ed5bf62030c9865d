package node

import (
	"bytes"
	"os"
	"testing"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/node/internal/disk"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/test/errkind"
)

const (
	fixtureFolder = state.Folder + "/releases/platform"
	fixtureState  = fixtureFolder + "/state.json"
)

// fixtureHost has the state of a host that was killed on its way from version 1 to 2.
// Hosts in the field have such state, so the fixture must never be made again.
func fixtureHost(t *testing.T) (*testHost, []byte) {
	h := newHost(t)
	h.write(vendorDropIn, 0o644, "[Service]\n")
	must(t, os.CopyFS(h.path(fixtureFolder), os.DirFS("testdata/state-v1")))
	content, err := os.ReadFile(h.path(fixtureState))
	must(t, err)
	return h, content
}

func TestStateVersion1LosesNothingWhenSavedAgain(t *testing.T) {
	h, before := fixtureHost(t)
	releases, err := h.store.Load()
	must(t, err)
	must(t, h.store.Save(releases[0]))
	after, err := os.ReadFile(h.path(fixtureState))
	must(t, err)
	equal(t, "state", string(after), string(before))
}

func TestStateVersion1CanBeFinishedRolledBackAndUninstalled(t *testing.T) {
	h, _ := fixtureHost(t)
	equal(t, "unfinished", h.status().Unfinished, "apply")
	_, err := h.Repair(t.Context(), "", ChangeOptions{})
	must(t, err)
	equal(t, "binary", h.tree()[kubeletBinary], "0755 kubelet 2")
	_, err = h.Rollback(t.Context(), "", ChangeOptions{})
	must(t, err)
	equal(t, "binary", h.tree()[kubeletBinary], "0755 kubelet 1")
	_, err = h.Uninstall(t.Context(), "", ChangeOptions{})
	must(t, err)
	equal(t, "original", h.tree()["/etc/containerd/config.toml"], "0664 theirs")
}

func TestNewerOrDamagedStateIsRefused(t *testing.T) {
	h, content := fixtureHost(t)
	for words, bad := range map[string][]byte{
		"upgrade waybill-node": []byte(`{"version": 2, "generations": "of another type"}`),
		"damaged":              content[:len(content)/2],
		"not the state":        bytes.Replace(content, []byte(`"platform"`), []byte(`"other"`), 1),
	} {
		h.write(fixtureState, 0o600, string(bad))
		h.refuses(platform(t, "1"), defaults(), errkind.BadInput, "state.json", words)
	}
}

// sharingHost has the state that an agent left when it listed a shared file only for the first release, a, and kept
// edits among the blobs. b needs a's mirror, login, authority and link. This fixture must never be made again either.
func sharingHost(t *testing.T) *testHost {
	h := sharedHost(t)
	must(t, os.CopyFS(h.path(state.Folder+"/releases"), os.DirFS("testdata/state-v1-shared")))
	releases, err := h.store.Load()
	must(t, err)
	for _, release := range releases {
		for _, file := range release.Current().Files {
			if file.Kind == disk.Link {
				h.link(file.Path, file.Target)
				continue
			}
			content, _ := h.store.Blobs(release.Name).Read(file.Digest, file.Size)
			h.write(file.Path, os.FileMode(file.Mode), string(content))
		}
	}
	return h
}

// mirrorsOwnSettings is a file that the agent of the fixture did not write.
const mirrorsOwnSettings = "/etc/containerd/certs.d/" + mirrorHost + "/hosts.toml"

func TestStateOfOneOwnerOpensWhole(t *testing.T) {
	h := sharingHost(t)
	equal(t, "drift", h.drift(), map[string]string{})
	before := h.tree()
	for name, version := range map[string]string{"a": "1", "b": "2"} {
		equal(t, "restarts", len(h.mustApply(pulling(t, name, version, "x"), defaults()).Restarts), 0)
	}
	after := h.tree()
	delete(after, mirrorsOwnSettings)
	equal(t, "tree", after, before)
}

func TestStateWithNoRegistryKeepsTheLoginOfAPrefix(t *testing.T) {
	release := func(version string) *testRelease {
		r := newRelease(t, "a", version)
		r.metadata.Naming = bundle.Naming{Prefix: mirrorHost + "/k8s/", Layout: bundle.FlatLayout}
		return r
	}
	h, first := newHost(t), signedIn("one")
	first.ImageMirror = ""
	h.mustApply(release("1"), first)
	releases, err := h.store.Load()
	must(t, err)
	releases[0].ListsShared, releases[0].Generations[0].ImageRegistry = false, ""
	must(t, h.store.Save(releases[0]))
	h.mustApply(release("2"), defaults())
	contains(t, h.tree()[kubeletLogins], encodedLogin("one"))
}

func TestStateOfOneOwnerKeepsSharedFilesAndEdits(t *testing.T) {
	h := sharingHost(t)
	h.mustUninstall("a")
	equal(t, "edits", h.keptEdits(), []string{"by hand"})
	want := func(version string) map[string]string {
		tree := treeWith(t, signedIn("one"), pulling(t, "b", version, "x"))
		delete(tree, mirrorsOwnSettings)
		return tree
	}
	equal(t, "tree", h.tree(), want("2"))
	_, err := h.Rollback(t.Context(), "", ChangeOptions{})
	must(t, err)
	equal(t, "tree after a rollback", h.tree(), want("1"))
	h.mustUninstall("b")
	equal(t, "tree at the end", withoutFolders(h.tree()), withoutFolders(sharedHost(t).tree()))
}

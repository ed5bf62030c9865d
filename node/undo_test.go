package node

import (
	"errors"
	"testing"

	"github.com/waybill-dev/waybill/test/errkind"
)

func TestGoingBackAdoptsAgainWhatWasGivenBack(t *testing.T) {
	for name, goBack := range map[string]func(h *testHost, digest string) (*Result, error){
		"undo": func(h *testHost, digest string) (*Result, error) {
			return h.Undo(t.Context(), digest)
		},
		"rollback": func(h *testHost, _ string) (*Result, error) { return h.Rollback(t.Context(), "", ChangeOptions{}) },
		"apply":    func(h *testHost, _ string) (*Result, error) { return h.try(platform(t, "1"), downgrading()) },
	} {
		t.Run(name, func(t *testing.T) {
			h := usedHost(t)
			before := h.tree()
			h.mustApply(platform(t, "1"), adopting())
			onOne := h.tree()
			_, err := goBack(h, h.mustApply(newRelease(t, "platform", "2").file("/etc/two", 0o644, ""), defaults()).Digest)
			must(t, err)
			equal(t, "tree", h.tree(), onOne)
			_, err = h.Uninstall(t.Context(), "", ChangeOptions{})
			must(t, err)
			equal(t, "tree after uninstall", h.tree(), before)
		})
	}
}

func TestOriginalThatChangedAfterItsReturnNeedsAdoptAgain(t *testing.T) {
	const config = "/etc/containerd/config.toml"
	h := usedHost(t)
	h.mustApply(platform(t, "1"), adopting())
	h.mustApply(newRelease(t, "platform", "2"), defaults())
	h.write(config, 0o644, "theirs, changed")
	h.refuses(platform(t, "3"), defaults(), errkind.Refused, config, "use Adopt")
}

func TestUndoTakesOverWhatCameMeanwhileAndCanBeRepeated(t *testing.T) {
	h := newHost(t)
	h.mustApply(platform(t, "0"), defaults())
	h.mustApply(platform(t, "1"), defaults())
	h.mustApply(platform(t, "2"), defaults())
	digest := h.mustApply(platform(t, "2"), with(func(o *ApplyOptions) { o.Facts["node_name"] = Fact{Value: "other"} })).Digest
	h.write(localDropIn, 0o644, "[Service]\n")
	for _, changed := range []bool{true, false} {
		result, err := h.Undo(t.Context(), digest)
		must(t, err)
		equal(t, "changed", result.Changed, changed)
		equal(t, "version", h.status().Version, "1")
	}
	_, err := h.Undo(t.Context(), h.status().Digest)
	wantError(t, err, errkind.BadInput, "no generation of another bundle")
}

func TestUndoUninstallsTheFirstReleaseOfAName(t *testing.T) {
	h := newHost(t)
	h.mustApply(platform(t, "1"), defaults())
	before := h.tree()
	added := h.mustApply(newRelease(t, "bb", "1").file(localDropIn, 0o644, "[Service]\n"), alongside())
	_, err := h.Undo(t.Context(), added.Digest)
	must(t, err)
	equal(t, "tree", h.tree(), before)
	equal(t, "release", h.status().Name, "platform")
}

func TestUndoNeverReturnsToTheFaultyRelease(t *testing.T) {
	for _, failing := range []string{"stop new.service", "restart old.service", "wait"} {
		h := newHost(t)
		h.mustApply(platform(t, "1"), defaults())
		before := h.tree()
		digest := h.mustApply(platform(t, "2"), defaults()).Digest
		h.run().fail = func(call string) error {
			if call == failing {
				return errors.New("it failed")
			}
			return nil
		}
		_, err := h.Undo(t.Context(), digest)
		wantError(t, err, errkind.Failed, "the earlier files are back")
		equal(t, "tree after a failed "+failing, h.tree(), before)
		equal(t, "pending", h.status().PendingRestarts, []string{"kubelet.service", "old.service"})
	}
}

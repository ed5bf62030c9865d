package node

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/test/errkind"
)

func TestGenerationsArePrunedAndRolledBackInTurn(t *testing.T) {
	h, trees := newHost(t), map[string]map[string]string{}
	for _, version := range []string{"0", "1", "2", "3"} {
		h.mustApply(platform(t, version), defaults())
		trees[version] = h.tree()
	}
	equal(t, "oldest binary is stored", h.store.Blobs("platform").Intact(digestOf("kubelet 0")), false)
	for _, version := range []string{"2", "1"} {
		result, err := h.Rollback(t.Context(), "", ChangeOptions{})
		must(t, err)
		equal(t, "version", result.Version, version)
		equal(t, "tree", h.tree(), trees[version])
	}
	_, err := h.Rollback(t.Context(), "", ChangeOptions{})
	wantError(t, err, errkind.BadInput, "no earlier generation")
	equal(t, "next number", h.mustApply(platform(t, "3"), defaults()).Generation, 5)
}

func TestCheckFindsDriftAndRepairKeepsEdits(t *testing.T) {
	h := newHost(t)
	h.mustApply(platform(t, "1"), defaults())
	clean := h.tree()
	h.write(kubeletConfig, 0o644, "by hand")
	h.write(localDropIn, 0o644, "[Service]\n")
	must(t, os.Chmod(h.path(proxyEnv), 0o644))
	must(t, os.RemoveAll(h.path("/opt")))
	must(t, os.Remove(h.path("/etc/a")))
	h.link("/etc/a", "b")
	equal(t, "drift", h.drift(), map[string]string{
		kubeletConfig: "content", localDropIn: "drop-in", proxyEnv: "mode", kubeletBinary: "missing", "/etc/a": "type",
	})
	_, err := h.Repair(t.Context(), "", ChangeOptions{})
	wantError(t, err, errkind.Refused, "use Adopt")
	reports, err := h.Repair(t.Context(), "", ChangeOptions{Adopt: true})
	must(t, err)
	equal(t, "restarts", reports[0].Repair.Restarts, []string{"kubelet.service"})
	clean[kubeletUnit+".d"] = "folder"
	equal(t, "tree", h.tree(), clean)
	equal(t, "drift", h.drift(), map[string]string{})
	copyPath := h.path(state.EditPath("platform", kubeletConfig, digestOf("by hand")))
	contains(t, h.output.String(), copyPath)
	kept, err := os.ReadFile(copyPath)
	must(t, err)
	equal(t, "edit", string(kept), "by hand")
}

func TestCheckReadsLargeFilesThatKeepTheirSizeAndTime(t *testing.T) {
	h := newHost(t)
	h.mustApply(newRelease(t, "a", "1").binary("/large", strings.Repeat("a", 1<<20)), defaults())
	info, err := os.Stat(h.path("/large"))
	must(t, err)
	h.write("/large", 0o755, strings.Repeat("b", 1<<20))
	must(t, os.Chtimes(h.path("/large"), info.ModTime(), info.ModTime()))
	reports, err := h.Check(t.Context(), "")
	must(t, err)
	equal(t, "drifted files", len(reports[0].Drift), 1)
}

func TestDamagedBlobIsNeverInstalled(t *testing.T) {
	h := newHost(t)
	h.mustApply(platform(t, "1"), defaults())
	h.mustApply(platform(t, "2"), defaults())
	before := h.tree()
	h.write(h.store.Blobs("platform").Path(digestOf("kubelet 1")), 0o600, "kubelet X")
	_, err := h.Rollback(t.Context(), "", ChangeOptions{})
	wantError(t, err, errkind.Failed, "damaged")
	equal(t, "tree", h.tree(), before)
	h.mustApply(platform(t, "1"), downgrading())
	equal(t, "binary", h.tree()[kubeletBinary], "0755 kubelet 1")
}

func TestAnyHistoryLeadsToTheSameTree(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	h := newHost(t)
	for i := range 60 {
		release := newRelease(t, "a", fmt.Sprint(i))
		var grow func(folder string, depth int)
		grow = func(folder string, depth int) {
			for _, name := range []string{"/x", "/y"} {
				if pick := random.IntN(3); pick == 0 {
					release.file(folder+name, 0o600, fmt.Sprint(random.IntN(2)))
				} else if pick == 1 && depth > 0 {
					grow(folder+name, depth-1)
				}
			}
		}
		grow("/etc", 3)
		before, fresh := h.tree(), newHost(t)
		h.mustApply(release, defaults())
		fresh.mustApply(release, defaults())
		equal(t, "tree", h.tree(), fresh.tree())
		if i > 0 && random.IntN(3) == 0 {
			_, err := h.Rollback(t.Context(), "", ChangeOptions{})
			must(t, err)
			equal(t, "tree after rollback", h.tree(), before)
		}
	}
	_, err := h.Uninstall(t.Context(), "", ChangeOptions{})
	must(t, err)
	equal(t, "tree after uninstall", h.tree(), map[string]string{})
}

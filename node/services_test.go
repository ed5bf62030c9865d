package node

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/bundle/transition"
	"github.com/waybill-dev/waybill/test/errkind"
)

func TestHostIsCalledInOrder(t *testing.T) {
	h := newHost(t)
	h.mustApply(platform(t, "1"), defaults())
	system, old := h.run(), h.tree()
	system.fail = func(call string) error {
		if call == "pull" || call == "drain" || call == "stop old.service" {
			equal(t, "tree at "+call, h.tree(), old)
		} else {
			equal(t, "binary at "+call, h.tree()[kubeletBinary], "0755 kubelet 2")
		}
		return nil
	}
	h.mustApply(platform(t, "2"), with(func(o *ApplyOptions) {
		o.BeforeChange = func(context.Context, *Result) error { return system.call("drain") }
	}))
	equal(t, "calls", system.calls, []string{
		"pull", "drain", "stop old.service", "reload", "restart kubelet.service", "restart new.service", "wait",
	})
}

func TestFileWrittenDuringADrainIsNotLost(t *testing.T) {
	h := newHost(t)
	_, err := h.try(platform(t, "1"), with(func(o *ApplyOptions) {
		o.BeforeChange = func(context.Context, *Result) error { h.write("/etc/a", 0o644, "theirs"); return nil }
	}))
	wantError(t, err, errkind.Failed, "files changed")
	equal(t, "tree", h.tree(), map[string]string{"/etc": "folder", "/etc/a": "0644 theirs"})
}

func failWaits(times int) func(string) error {
	return func(call string) error {
		if call != "wait" || times == 0 {
			return nil
		}
		times--
		return errors.New("kubelet.service keeps failing")
	}
}

func TestUnhealthyReleaseIsRolledBack(t *testing.T) {
	h := newHost(t)
	h.mustApply(platform(t, "1"), defaults())
	system, old := h.run(), h.tree()
	system.fail = failWaits(1)
	_, err := h.try(platform(t, "2"), defaults())
	wantError(t, err, errkind.Failed, "kubelet.service keeps failing", "was undone")
	equal(t, "tree", h.tree(), old)
	equal(t, "version", h.status().Version, "1")
	equal(t, "the way back", system.calls[6:],
		[]string{"stop new.service", "reload", "restart kubelet.service", "restart old.service", "wait"})
}

func TestHostThatStaysUnhealthyCanStillTakeAFix(t *testing.T) {
	h := newHost(t)
	h.mustApply(platform(t, "1"), defaults())
	h.run().fail = failWaits(2)
	_, err := h.try(platform(t, "2"), defaults())
	wantError(t, err, errkind.Failed, "was undone, but then")
	equal(t, "pending", h.status().PendingRestarts, []string{"kubelet.service", "old.service"})
	equal(t, "restarts", h.mustApply(platform(t, "1"), defaults()).Restarts, []string{"kubelet.service", "old.service"})
	equal(t, "pending afterwards", h.status().PendingRestarts, []string{})
}

func TestInterruptKeepsRestartsPending(t *testing.T) {
	h := newHost(t)
	h.mustApply(platform(t, "1"), defaults())
	ctx, cancel := context.WithCancel(t.Context())
	h.run().fail = func(call string) error {
		if call == "reload" {
			cancel()
		}
		return ctx.Err()
	}
	_, err := h.apply(ctx, platform(t, "2"), defaults())
	wantError(t, err, errkind.Failed, "unfinished")
	equal(t, "pending", h.status().PendingRestarts, []string{"kubelet.service", "new.service"})
	system := h.run()
	h.mustApply(platform(t, "2"), defaults())
	equal(t, "calls", system.calls, []string{"stop old.service", "reload", "restart kubelet.service", "restart new.service", "wait"})
}

func TestChangeOfDataVersionIsNeverUndoneUnasked(t *testing.T) {
	const manifest = "/etc/kubernetes/manifests/etcd.yaml"
	etcd := func(version string) *testRelease {
		return newRelease(t, "a", version).file(manifest, 0o600, version).
			service(bundle.Service{Name: "etcd", Manifest: manifest, DataVersion: version})
	}
	h := newHost(t)
	h.mustApply(etcd("3.9"), defaults())
	equal(t, "plan", h.mustApply(etcd("3.10"), dryRun()).Irreversible, []transition.DataChange{{Service: "etcd", From: "3.9", To: "3.10"}})
	h.run().fail = failWaits(1)
	_, err := h.try(etcd("3.10"), defaults())
	wantError(t, err, errkind.Failed, "irreversible")
	equal(t, "manifest", h.tree()[manifest], "0600 3.10")
	equal(t, "pending", h.status().PendingRestarts, []string{"etcd"})

	h.refuses(etcd("3.9"), downgrading(), errkind.Refused, "use Force")
	_, err = h.Rollback(t.Context(), "", ChangeOptions{})
	wantError(t, err, errkind.Refused, "backup", "use Force")
	_, err = h.Rollback(t.Context(), "", ChangeOptions{Force: true})
	must(t, err)
	equal(t, "manifest", h.tree()[manifest], "0600 3.9")
}

func TestOwnUnitIsListedButLeftRunning(t *testing.T) {
	for _, unit := range []string{"kubelet.service", "old.service"} {
		h := newHost(t)
		h.mustApply(platform(t, "1"), defaults())
		system := h.run()
		h.ownUnit = unit
		result := h.mustApply(platform(t, "2"), defaults())
		equal(t, "listed", slices.Contains(append(result.Stops, result.Restarts...), unit), true)
		equal(t, "calls", system.calls, slices.DeleteFunc(
			[]string{"pull", "stop old.service", "reload", "restart kubelet.service", "restart new.service", "wait"},
			func(call string) bool { return strings.HasSuffix(call, unit) }))
	}
}

func TestUnitThatTheHostRanBeforeRunsAgainWhenItIsGivenBack(t *testing.T) {
	const vendorUnit, wants = "/usr/lib/systemd/system/kubelet.service", "/etc/systemd/system/multi-user.target.wants/kubelet.service"
	for name, test := range map[string]struct {
		prepare func(h *testHost)
		want    string
	}{
		"a package's unit":  {func(h *testHost) { h.write(vendorUnit, 0o644, "[Service]\n"); h.link(wants, vendorUnit) }, "restart"},
		"the site's unit":   {func(h *testHost) { h.write(kubeletUnit, 0o644, "[Service]\n") }, "restart"},
		"a disabled unit":   {func(h *testHost) { h.write(vendorUnit, 0o644, "[Service]\n") }, "stop"},
		"a removed package": {func(h *testHost) { h.link(wants, vendorUnit) }, "stop"},
		"a masked unit":     {func(h *testHost) { h.link(kubeletUnit, "/dev/null") }, "stop"},
	} {
		h := newHost(t)
		test.prepare(h)
		system := h.run()
		system.fail = failWaits(1)
		_, err := h.try(newRelease(t, "a", "1").unit("kubelet.service", "WantedBy=multi-user.target"), adopting())
		wantError(t, err, errkind.Failed, "was undone")
		back := slices.DeleteFunc(system.calls[4:], func(call string) bool { return !strings.HasSuffix(call, ".service") })
		equal(t, "the way back to "+name, back, []string{test.want + " kubelet.service"})
	}
}

func TestAdoptedPodTellsItsDataVersionByItsTag(t *testing.T) {
	const manifest = "/etc/kubernetes/manifests/etcd.yaml"
	h := newHost(t)
	release := newRelease(t, "a", "1").file(manifest, 0o600, "ours").
		service(bundle.Service{Name: "etcd", Manifest: manifest, DataVersion: "3.5"})
	runs := func(image string) { h.write(manifest, 0o600, "spec: {containers: [{image: '"+image+"'}]}") }
	runs("registry.example.com:5000/etcd:3.4.13-0@" + digestOf("etcd"))
	equal(t, "an older one", h.mustApply(release, dryRun()).Irreversible,
		[]transition.DataChange{{Service: "etcd", From: "3.4", To: "3.5"}})
	runs("etcd:v3.5.21")
	equal(t, "the same minor", h.mustApply(release, dryRun()).Irreversible, []transition.DataChange{})
	runs("etcd:3.6.4-0")
	h.refuses(release, adopting(), errkind.Refused, "version 3.6 has rewritten its data", "use Force")
	runs("registry.example.com:5000/etcd")
	h.refuses(release, adopting(), errkind.Refused, "which version", "use Force")
	runs("etcd:3.3.27")
	h.refuses(release, adopting(), errkind.Refused, "skip a minor version", "3.4 first")
}

func TestInterruptOnTheWayBackLeavesItToBeFinished(t *testing.T) {
	h := newHost(t)
	h.mustApply(platform(t, "1"), defaults())
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	unhealthy := failWaits(1)
	h.run().fail = func(call string) error {
		if call == "stop new.service" {
			cancel()
		}
		return errors.Join(ctx.Err(), unhealthy(call))
	}
	_, err := h.apply(ctx, platform(t, "2"), defaults())
	wantError(t, err, errkind.Failed, "keeps failing", "unfinished")
	system := h.run()
	_, err = h.Recover(t.Context(), false)
	must(t, err)
	equal(t, "calls", system.calls, []string{"stop new.service", "reload", "restart kubelet.service", "restart old.service", "wait"})
	equal(t, "version", h.status().Version, "1")
}

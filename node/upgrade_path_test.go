package node

import (
	"context"
	"testing"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/test/errkind"
)

const etcdManifest = "/etc/kubernetes/manifests/etcd.yaml"

func etcdPod(minor string) string {
	return "spec: {containers: [{image: 'registry.example.com/etcd:" + minor + ".1-0'}]}"
}

func withEtcd(t testing.TB, version, minor string) *testRelease {
	return newRelease(t, "a", version).file(etcdManifest, 0o600, etcdPod(minor)+" # ours").
		service(bundle.Service{Name: "etcd", Manifest: etcdManifest, DataVersion: minor})
}

func forcing() ApplyOptions { return with(func(o *ApplyOptions) { o.Force = true }) }

func TestLowerVersionIsRefusedUnlessItIsAskedFor(t *testing.T) {
	release := func(version string) *testRelease { return newRelease(t, "a", version).file("/etc/a", 0o644, version) }
	h := newHost(t)
	for _, version := range []string{"1.9.0", "1.10.0-rc.1", "1.10.0"} {
		h.mustApply(release(version), defaults())
	}
	for _, version := range []string{"1.9.0", "1.10.0-rc.1"} {
		h.refuses(release(version), defaults(), errkind.Refused, "is older than 1.10.0", "use AllowDowngrade")
		h.refuses(release(version), dryRun(), errkind.Refused, "is older")
	}
	h.mustApply(release("1.9.0"), downgrading())
	h.mustApply(release("1.8.0"), forcing())
	equal(t, "file", h.tree()["/etc/a"], "0644 1.8.0")
}

func TestReleaseOfAnotherNameIsRefusedUnlessItIsAskedFor(t *testing.T) {
	h := newHost(t)
	h.mustApply(newRelease(t, "aa", "1").file("/etc/a", 0o644, ""), defaults())
	for _, options := range []ApplyOptions{defaults(), adopting(), forcing()} {
		h.refuses(newRelease(t, "bb", "1").file("/etc/b", 0o644, ""), options, errkind.Refused, "the host runs aa", "use Alongside")
	}
	h.mustApply(newRelease(t, "bb", "1").file("/etc/b", 0o644, ""), alongside())
	h.mustApply(newRelease(t, "bb", "2").file("/etc/b", 0o644, "2"), defaults())
	h.mustApply(newRelease(t, "aa", "2").file("/etc/a", 0o644, "2"), defaults())
}

func TestKubernetesMovesOneMinorAtATime(t *testing.T) {
	release := func(version, kubernetes string) *testRelease {
		r := newRelease(t, "a", version).file("/etc/a", 0o644, version)
		r.metadata.Kubernetes = kubernetes
		return r
	}
	h := newHost(t)
	h.mustApply(release("1", "v1.32.3"), defaults())
	h.refuses(release("2", "v1.34.0"), defaults(), errkind.Refused, "skip a minor version", "a release of 1.33 first")
	h.refuses(release("0", "v1.30.9"), downgrading(), errkind.Refused, "a release of 1.31 first")
	h.mustApply(release("2", "v1.33.9"), defaults())
	h.mustApply(release("3", "v1.35.0"), with(func(o *ApplyOptions) { o.AllowSkew = true }))
	_, err := h.Rollback(t.Context(), "", ChangeOptions{})
	must(t, err)
}

func TestOlderAPIServerIsRefusedButARolloutMayTryAgain(t *testing.T) {
	h, release := newHost(t), platform(t, "1")
	release.metadata.Kubernetes = "v1.34.0"
	h.run().olderAPIServer = true
	inTurn := with(func(o *ApplyOptions) { o.BeforeChange = func(context.Context, *Result) error { return nil } })
	h.refuses(release, forcing(), errkind.Refused, "the API server is older")
	h.refuses(release, inTurn, errkind.Failed, "the API server is older")
	h.write(kubeletConfig, 0o644, "theirs")
	h.refuses(release, inTurn, errkind.Refused, "the API server is older", "use Adopt")
	h.mustApply(release, with(func(o *ApplyOptions) { o.Adopt, o.AllowSkew = true, true }))
	h.mustApply(platform(t, "2"), with(func(o *ApplyOptions) { o.AllowSkew = true }))
	_, err := h.Rollback(t.Context(), "", ChangeOptions{})
	must(t, err)
}

func TestDataMovesOneMinorAtATime(t *testing.T) {
	h := newHost(t)
	h.mustApply(withEtcd(t, "1", "3.4"), defaults())
	h.refuses(withEtcd(t, "2", "3.6"), with(func(o *ApplyOptions) { o.AllowSkew = true }), errkind.Refused, "etcd", "3.5 first")
	h.mustApply(withEtcd(t, "2", "3.5"), defaults())
	// The data stays while a release goes without the service.
	h.mustApply(newRelease(t, "a", "3"), defaults())
	h.refuses(withEtcd(t, "4", "3.4"), defaults(), errkind.Refused, "3.5 has rewritten its data")
	h.mustApply(withEtcd(t, "4", "3.7"), forcing())
}

func TestAdoptedServiceIsNotGivenBackToAnOlderVersion(t *testing.T) {
	h := newHost(t)
	h.write(etcdManifest, 0o600, etcdPod("3.5"))
	before := h.tree()
	h.mustApply(withEtcd(t, "1", "3.5"), adopting())
	_, err := h.Uninstall(t.Context(), "", ChangeOptions{DryRun: true})
	must(t, err)
	upgraded := h.mustApply(withEtcd(t, "2", "3.6"), defaults())

	h.refuses(newRelease(t, "a", "3"), defaults(), errkind.Refused, "3.6 has rewritten its data")
	allow := h.forbidWrites()
	for _, dryRun := range []bool{true, false} {
		_, err = h.Uninstall(t.Context(), "", ChangeOptions{DryRun: dryRun})
		wantError(t, err, errkind.Refused, "3.6 has rewritten its data, which 3.5", "use Force")
	}
	_, err = h.Undo(t.Context(), upgraded.Digest)
	wantError(t, err, errkind.Refused, "3.6 has rewritten its data")
	allow()
	_, err = h.Uninstall(t.Context(), "", ChangeOptions{Force: true})
	must(t, err)
	equal(t, "tree", h.tree(), before)
}

func TestAdoptedUnitIsNotGivenBackAfterItsDataHasChanged(t *testing.T) {
	const unit = "/etc/systemd/system/etcd.service"
	release := func(minor string) *testRelease {
		return newRelease(t, "a", minor).file(unit, 0o644, "# "+minor).service(bundle.Service{Name: "etcd.service", DataVersion: minor})
	}
	h := newHost(t)
	h.write(unit, 0o644, "[Service]\n")
	h.mustApply(release("3.5"), adopting())
	_, err := h.Uninstall(t.Context(), "", ChangeOptions{DryRun: true})
	must(t, err)
	for _, minor := range []string{"3.6", "3.7", "3.8"} {
		h.mustApply(release(minor), defaults())
		_, err = h.Uninstall(t.Context(), "", ChangeOptions{})
		wantError(t, err, errkind.Refused, "etcd.service", "use Force")
	}
}

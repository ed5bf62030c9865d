package node

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/test/errkind"
)

func TestApplyWritesFilledFilesAndEnablesUnits(t *testing.T) {
	h := newHost(t)
	result := h.mustApply(platform(t, "1"), defaults())
	tree := h.tree()
	for name, want := range map[string]string{
		kubeletConfig: "0644 name: worker-1\naddress: 192.0.2.10\nrelease: 1\n",
		proxyEnv:      `0600 PASSWORD="s3\"cr\$t"` + "\n",
		kubeletBinary: "0755 kubelet 1",
		"/etc/systemd/system/multi-user.target.wants/kubelet.service": "-> " + kubeletUnit,
	} {
		equal(t, name, tree[name], want)
	}
	equal(t, "restarts", result.Restarts, []string{"containerd.service", "kubelet.service", "old.service"})
	equal(t, "drain of a blank host", result.Drain, false)
	contains(t, h.output.String(), "is not checked", "defaults to 192.0.2.10")
}

func TestApplyingTwiceWritesAndFetchesNothing(t *testing.T) {
	h, release := newHost(t), platform(t, "1")
	system := h.run()
	h.mustApply(release, defaults())
	release.fetches, system.calls = 0, nil
	h.forbidWrites()
	result := h.mustApply(release, defaults())
	equal(t, "changed", result.Changed, false)
	equal(t, "generation", result.Generation, 1)
	equal(t, "fetches", release.fetches, 0)
	equal(t, "calls", system.calls, nil)
}

func TestChangedFactNeedsNoFetch(t *testing.T) {
	h, release := newHost(t), platform(t, "1")
	h.mustApply(release, defaults())
	release.fetches = 0
	result := h.mustApply(release, with(func(o *ApplyOptions) { o.Facts["node_name"] = Fact{Value: "worker-2"} }))
	equal(t, "fetches", release.fetches, 0)
	equal(t, "files", result.Files, []FileChange{{Path: kubeletConfig, Action: "change", Component: "test"}})
	equal(t, "generation", result.Generation, 2)
}

func TestUpgradeEqualsFreshApply(t *testing.T) {
	upgraded, fresh := newHost(t), newHost(t)
	upgraded.mustApply(platform(t, "1"), defaults())
	result := upgraded.mustApply(platform(t, "2"), defaults())
	fresh.mustApply(platform(t, "2"), defaults())
	equal(t, "tree", upgraded.tree(), fresh.tree())
	equal(t, "stops", result.Stops, []string{"old.service"})
	equal(t, "restarts", result.Restarts, []string{"kubelet.service", "new.service"})
	equal(t, "drain", result.Drain, true)
}

func TestFirstApplyMayShareFoldersWithTheState(t *testing.T) {
	h := newHost(t)
	h.mustApply(newRelease(t, "a", "1").file("/var/lib/kubelet/config.yaml", 0o644, "x"), defaults())
	equal(t, "file", h.tree()["/var/lib/kubelet/config.yaml"], "0644 x")
}

func TestSameBinaryFromAnotherImageRestartsNothing(t *testing.T) {
	h := newHost(t)
	h.mustApply(newRelease(t, "a", "1").unit("a.service", "").binary("/opt/a", "same", "a.service"), defaults())
	next := newRelease(t, "a", "2").unit("a.service", "").binary("/opt/a", "other image", "a.service")
	next.binaries[*next.group.Files[1].FromImage] = "same"
	equal(t, "restarts", h.mustApply(next, defaults()).Restarts, []string{})
}

func TestDryRunShowsDiffsAndWritesNothing(t *testing.T) {
	h := newHost(t)
	allow := h.forbidWrites()
	h.mustApply(platform(t, "1"), dryRun())
	allow()
	h.mustApply(platform(t, "1"), defaults())
	h.forbidWrites()
	var diffs string
	for _, file := range h.mustApply(platform(t, "2"), dryRun()).Files {
		diffs += file.Diff
	}
	contains(t, diffs, "--- a"+kubeletConfig, "-release: 1\n+release: 2\n")
}

func TestEveryBadFactIsListedAtOnce(t *testing.T) {
	h := newHost(t)
	h.address = func() (string, error) { return "", errors.New("no default route") }
	options := ApplyOptions{NoVerify: true, Facts: map[string]Fact{
		"node-name": {Value: "a"}, "proxy_password": {Value: "hunter2\n", Origin: "node.yaml:4"},
	}}
	message := h.refuses(platform(t, "1"), options, errkind.BadInput,
		"fact node_name: it is missing. The node's name.", "did you mean node_name?", "no default route",
		"node.yaml:4: error: fact proxy_password")
	equal(t, "secret in the error", strings.Contains(message, "hunter2"), false)
}

func TestForgottenFactDoesNotFallBackToItsDefault(t *testing.T) {
	h := newHost(t)
	h.mustApply(platform(t, "1"), with(func(o *ApplyOptions) { o.Facts["node_ip"] = Fact{Value: "198.51.100.7"} }))
	h.refuses(platform(t, "2"), defaults(), errkind.BadInput, "node_ip", "given last time")
}

func TestSecretsStayOutOfOutputAndReadableFiles(t *testing.T) {
	h := newHost(t)
	h.write("/etc/theirs", 0o644, "password=hunter2")
	h.write("/etc/kubeconfig", 0o600, "token: hunter9")
	release := platform(t, "1").file("/etc/derived", 0o644, "((fact:url|shell))").
		file("/etc/theirs", 0o644, "x").file("/etc/kubeconfig", 0o600, "x")
	release.group.Facts = append(release.group.Facts,
		bundle.Fact{Name: "url", Type: "text", Default: "u:((fact:proxy_password|url))"})
	var printed []any
	for _, secret := range []string{"hunter2", "hunter3"} {
		for _, options := range []ApplyOptions{dryRun(), adopting()} {
			options.Facts["proxy_password"] = Fact{Value: secret}
			printed = append(printed, h.mustApply(release, options), h.status())
		}
	}
	back, err := h.Rollback(t.Context(), "", ChangeOptions{DryRun: true})
	must(t, err)
	text, err := json.Marshal(append(printed, back, h.output.String()))
	must(t, err)
	if strings.Contains(string(text), "hunter") {
		t.Errorf("a secret was printed: %s", text)
	}
	equal(t, "file with a derived secret", h.tree()["/etc/derived"], "0640 'u:hunter3'")
	must(t, filepath.Walk(h.path(state.Folder), func(name string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode()&0o077 != 0 {
			t.Errorf("%s has mode %s", name, info.Mode())
		}
		return err
	}))
	saved, err := os.ReadFile(h.path(state.Folder + "/releases/platform/state.json"))
	must(t, err)
	equal(t, "secret in state.json", strings.Contains(string(saved), "hunter"), false)
}

func TestRefusals(t *testing.T) {
	h, draft := newHost(t), platform(t, "1")
	draft.metadata.Unpinned = true
	h.refuses(draft, defaults(), errkind.BadInput, "draft")
	h.refuses(platform(t, "1"), ApplyOptions{}, errkind.BadInput, "use NoVerify")
	h.refuses(platform(t, "1"), with(func(o *ApplyOptions) { o.Group = "gpu" }), errkind.BadInput, `no node group "gpu"`, "worker")
	h.refuses(newRelease(t, "a", "1").file(state.Folder+"/x", 0o644, ""), adopting(), errkind.Refused, "keeps its state")
	h.refuses(newRelease(t, "a", "1").unit("a.service", "WantedBy=../../x.target"), defaults(), errkind.BadInput, "WantedBy")
	h.refuses(platform(t, "1"), with(func(o *ApplyOptions) { o.Platform = "arm64" }), errkind.BadInput, "linux/arm64")
	lost := platform(t, "1")
	clear(lost.binaries)
	h.refuses(lost, defaults(), errkind.Failed, kubeletBinary, "no such image")
	_, err := New(Options{Root: "/"})
	wantError(t, err, errkind.BadInput, "leave the root out")
}

func TestHostStaysInItsGroup(t *testing.T) {
	h, release := newHost(t), newRelease(t, "a", "1")
	release.metadata.NodeGroups = []bundle.NodeGroup{{Name: "control-plane", Role: "control-plane"}}
	h.mustApply(release, with(func(o *ApplyOptions) { o.Group = "control-plane" }))
	equal(t, "group", h.mustApply(release, defaults()).Group, "control-plane")
}

func TestRequirementsWarnInAFolderAndRefuseOnARunningHost(t *testing.T) {
	release := newRelease(t, "a", "1")
	release.group.Requires = []bundle.Requirement{
		{Kind: "program", Path: "containerd", Hint: "install it"},
		{Kind: "program", Path: "podman"},
		{Kind: "certificate", Path: "/etc/ca.crt"},
		{Kind: "file", Path: "/etc/kubelet.conf"},
	}
	h := newHost(t)
	h.write("/usr/bin/podman", 0o755, "")
	h.write("/etc/ca.crt", 0o644, "empty")
	warnings := strings.Join(h.mustApply(release, defaults()).Warnings, "\n")
	contains(t, warnings, "containerd: warning", "install it", "no PEM certificate", "/etc/kubelet.conf")
	equal(t, "warned of podman", strings.Contains(warnings, "podman"), false)
	h.run()
	h.refuses(release, defaults(), errkind.Refused, "containerd: error")
}

func TestOneRunAtATime(t *testing.T) {
	h := newHost(t)
	second, err := New(Options{Root: h.root})
	must(t, err)
	defer second.Close()
	h.run().fail = func(string) error {
		if _, err := second.apply(t.Context(), platform(t, "2"), defaults()); !errors.Is(err, state.ErrBusy) {
			t.Errorf("got %v, want ErrBusy", err)
		}
		_, err := second.Status()
		return err
	}
	h.mustApply(platform(t, "1"), defaults())
	_, err = second.apply(t.Context(), platform(t, "2"), defaults())
	must(t, err)
}

func BenchmarkApplyWithNothingToDo(b *testing.B) {
	h := newHost(b)
	release := platform(b, "1").binary("/opt/bin/large", strings.Repeat("x", 100<<20))
	h.mustApply(release, defaults())
	b.ReportAllocs()
	for b.Loop() {
		h.mustApply(release, defaults())
	}
}

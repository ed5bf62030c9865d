package node

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/node/internal/desired"
	"github.com/waybill-dev/waybill/node/internal/disk"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/node/internal/system"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/registry/signature"
	"github.com/waybill-dev/waybill/test/errkind"
)

const (
	kubeletUnit   = "/etc/systemd/system/kubelet.service"
	kubeletConfig = "/etc/kubernetes/kubelet.yaml"
	kubeletBinary = "/opt/bin/kubelet"
	proxyEnv      = "/etc/kubernetes/proxy.env"
	password      = `s3"cr$t`
)

// A testRelease is a bundle in the making, and the source of it.
type testRelease struct {
	t        testing.TB
	metadata bundle.Metadata
	group    bundle.NodeGroup
	files    map[string][]byte
	binaries map[bundle.ImageFile]string
	carried  map[string][]byte
	packed   *bundle.Bundle
	artifact bundle.Artifact
	// fetches counts what would be requests to a registry.
	fetches int
}

func newRelease(t testing.TB, name, version string) *testRelease {
	return &testRelease{
		t: t, files: map[string][]byte{}, binaries: map[bundle.ImageFile]string{},
		metadata: bundle.Metadata{Name: name, Version: version, Chart: bundle.Chart{Digest: digestOf("stand-in chart")}},
		group:    bundle.NodeGroup{Name: "worker", Role: "worker"},
	}
}

func digestOf(content string) string {
	digest, _, _ := disk.Digest(strings.NewReader(content))
	return digest
}

func (r *testRelease) file(path string, mode bundle.Mode, content string, restarts ...string) *testRelease {
	r.group.Files = slices.DeleteFunc(r.group.Files, func(f bundle.File) bool { return f.Path == path })
	r.group.Files = append(r.group.Files, bundle.File{Path: path, Mode: mode, Component: "test", Restarts: restarts})
	r.files[bundle.HostFileName("worker", path)] = []byte(content)
	return r
}

func (r *testRelease) binary(path, content string, restarts ...string) *testRelease {
	image := bundle.Naming{Layout: bundle.PathLayout}.Image("registry.example.com/stand-in:v1", digestOf(content))
	from := bundle.ImageFile{Image: image.Reference, Path: "/bin/program"}
	r.metadata.Images, r.group.Images = append(r.metadata.Images, image), append(r.group.Images, image.Reference)
	r.group.Files = append(r.group.Files, bundle.File{Path: path, Mode: 0o755, Component: "test", Restarts: restarts, FromImage: &from})
	r.binaries[from] = content
	return r
}

func (r *testRelease) service(services ...bundle.Service) *testRelease {
	r.group.Services = append(r.group.Services, services...)
	return r
}

func (r *testRelease) unit(name, install string) *testRelease {
	return r.service(bundle.Service{Name: name, Drain: name == "kubelet.service"}).
		file("/etc/systemd/system/"+name, 0o644, "[Service]\nExecStart=/bin/true\n[Install]\n"+install+"\n")
}

func (r *testRelease) String() string { return "test" }

func (r *testRelease) Digest(context.Context) (v1.Hash, error) {
	if r.packed == nil {
		r.metadata.NodeGroups = append(r.metadata.NodeGroups, r.group)
		artifact, err := bundle.Pack(r.metadata, r.files)
		must(r.t, err)
		r.artifact = artifact
		r.packed, err = bundle.Read(artifact.Manifest, func(v1.Descriptor) (io.ReadCloser, error) {
			return io.NopCloser(bytes.NewReader(artifact.Layer)), nil
		})
		must(r.t, err)
	}
	return r.packed.Digest, nil
}

func (r *testRelease) Bundle(context.Context) (*bundle.Bundle, error) {
	r.fetches++
	return r.packed, nil
}

func (r *testRelease) Signature(context.Context) (*signature.Proof, error) {
	return nil, signature.ErrUntrusted
}

func (r *testRelease) OpenImageFile(_ context.Context, file bundle.ImageFile, _ string) (io.ReadCloser, error) {
	r.fetches++
	content, ok := r.binaries[file]
	if !ok {
		return nil, errors.New("no such image")
	}
	return io.NopCloser(strings.NewReader(content)), nil
}

func (*testRelease) RelayImage(context.Context, string, string) (*registry.Relay, int64, error) {
	return nil, 0, errors.ErrUnsupported
}

func (r *testRelease) Raw() (manifest, layer []byte) { return r.artifact.Manifest, r.artifact.Layer }

// platform is a worker in small. From version 1 to 2 the kubelet changes, one unit goes, another comes,
// and a file and a folder trade places.
func platform(t testing.TB, version string) *testRelease {
	r := newRelease(t, "platform", version)
	r.group.Facts = []bundle.Fact{
		{Name: "node_name", Type: "name", Description: "The node's name."},
		{Name: "node_ip", Type: "ip"},
		{Name: "proxy_password", Type: "text", Secret: true},
	}
	r.service(bundle.Service{Name: "containerd.service"}).file("/etc/containerd/config.toml", 0o644, "version = 2\n", "containerd.service").
		unit("kubelet.service", "WantedBy=multi-user.target").
		file(kubeletConfig, 0o644, "name: ((fact:node_name))\naddress: ((fact:node_ip))\nrelease: "+version+"\n", "kubelet.service").
		file(proxyEnv, 0o600, "PASSWORD=\"((fact:proxy_password|env))\"\n", "kubelet.service").
		binary(kubeletBinary, "kubelet "+version, "kubelet.service")
	if version == "1" {
		return r.unit("old.service", "WantedBy=old.target").file("/etc/a", 0o644, "file").file("/etc/b/c", 0o644, "in a folder")
	}
	return r.unit("new.service", "WantedBy=multi-user.target").file("/etc/a/c", 0o644, "in a folder").file("/etc/b", 0o640, "file")
}

func defaults() ApplyOptions {
	return ApplyOptions{NoVerify: true, Facts: map[string]Fact{"node_name": {Value: "worker-1"}, "proxy_password": {Value: password}}}
}

func with(change func(*ApplyOptions)) ApplyOptions {
	options := defaults()
	change(&options)
	return options
}

func adopting() ApplyOptions { return with(func(o *ApplyOptions) { o.Adopt = true }) }

func downgrading() ApplyOptions { return with(func(o *ApplyOptions) { o.AllowDowngrade = true }) }

func alongside() ApplyOptions { return with(func(o *ApplyOptions) { o.Alongside = true }) }

func dryRun() ApplyOptions { return with(func(o *ApplyOptions) { o.DryRun, o.Adopt = true, true }) }

// A testHost is an agent on a temporary root.
type testHost struct {
	*Node
	t      testing.TB
	root   string
	output bytes.Buffer
}

// verbatim logs without quoting, so that a search for a secret finds it.
type verbatim struct {
	slog.Handler
	w io.Writer
}

func (v verbatim) Handle(_ context.Context, record slog.Record) error {
	_, err := fmt.Fprintln(v.w, record.Message, slices.Collect(record.Attrs))
	return err
}

func newHost(t testing.TB) *testHost {
	h := &testHost{t: t, root: t.TempDir()}
	var err error
	h.Node, err = New(Options{Root: h.root, Logger: slog.New(verbatim{slog.NewTextHandler(io.Discard, nil), &h.output})})
	must(t, err)
	t.Cleanup(func() { h.Close() })
	h.store.Disk.Volatile = true
	h.now = func() time.Time { return time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC) }
	h.address = func() (string, error) { return "192.0.2.10", nil }
	return h
}

func (h *testHost) try(r *testRelease, options ApplyOptions) (*Result, error) {
	return h.apply(h.t.Context(), r, options)
}

func (h *testHost) mustApply(r *testRelease, options ApplyOptions) *Result {
	h.t.Helper()
	result, err := h.try(r, options)
	must(h.t, err)
	return result
}

// refuses checks that an apply fails with that kind of error and those words, and writes nothing at all.
func (h *testHost) refuses(r *testRelease, options ApplyOptions, code errkind.Kind, words ...string) (message string) {
	h.t.Helper()
	defer h.forbidWrites()()
	_, err := h.try(r, options)
	wantError(h.t, err, code, words...)
	return err.Error()
}

func (h *testHost) forbidWrites() (allow func()) {
	h.store.Disk.Before = func(op, path string) error {
		h.t.Errorf("unexpected %s of %s", op, path)
		return nil
	}
	return func() { h.store.Disk.Before = nil }
}

func (h *testHost) path(name string) string { return filepath.Join(h.root, name) }

func (h *testHost) write(name string, mode fs.FileMode, content string) {
	must(h.t, os.MkdirAll(filepath.Dir(h.path(name)), 0o755))
	must(h.t, os.WriteFile(h.path(name), []byte(content), mode))
	must(h.t, os.Chmod(h.path(name), mode))
}

func (h *testHost) link(name, target string) {
	must(h.t, os.MkdirAll(filepath.Dir(h.path(name)), 0o755))
	must(h.t, os.Symlink(target, h.path(name)))
}

// tree describes all under the root but the state, without the agent's own code.
func (h *testHost) tree() map[string]string {
	tree := map[string]string{}
	must(h.t, filepath.Walk(h.root, func(full string, info fs.FileInfo, err error) error {
		name := strings.TrimPrefix(full, h.root)
		switch {
		case err != nil:
			return err
		case name == state.Folder:
			return filepath.SkipDir
		case name == "" || name == "/var" || name == "/var/lib":
		case info.IsDir():
			tree[name] = "folder"
		case info.Mode()&fs.ModeSymlink != 0:
			target, err := os.Readlink(full)
			tree[name] = "-> " + target
			return err
		default:
			content, err := os.ReadFile(full)
			tree[name] = fmt.Sprintf("%04o %s", info.Mode().Perm(), content)
			return err
		}
		return nil
	}))
	return tree
}

func (h *testHost) status() Status {
	h.t.Helper()
	statuses, err := h.Status()
	must(h.t, err)
	if len(statuses) == 0 {
		return Status{}
	}
	return statuses[0]
}

// drift returns the kind of each difference that a check finds in any release, by path.
func (h *testHost) drift() map[string]string {
	h.t.Helper()
	defer h.forbidWrites()()
	reports, err := h.Check(h.t.Context(), "")
	must(h.t, err)
	kinds := map[string]string{}
	for _, report := range reports {
		for _, d := range report.Drift {
			kinds[d.Path] = d.Kind
		}
	}
	return kinds
}

// fakeSystem stands for a running host, and records what is asked of it.
type fakeSystem struct {
	calls []string
	// images is what the last pull was of, and pinned and dropped what KeepImages was last told.
	images          []system.Image
	pinned, dropped []string
	recovers        bool
	olderAPIServer  bool
	// apiServer is the one that CheckSkew was last given.
	apiServer desired.APIServer
	// agentErr is what TryAgent returns.
	agentErr error
	// fail, if set, can fail a call.
	fail func(call string) error
}

func (h *testHost) run() *fakeSystem {
	system := &fakeSystem{}
	h.host = system
	return system
}

func (f *fakeSystem) call(words ...string) error {
	call := strings.Join(words, " ")
	f.calls = append(f.calls, call)
	if f.fail != nil {
		return f.fail(call)
	}
	return nil
}

func (*fakeSystem) Running() bool { return true }

func (*fakeSystem) Check(context.Context, state.Generation, state.Generation) problem.List {
	return nil
}

func (f *fakeSystem) CheckSkew(_ context.Context, _, _ string, server desired.APIServer) problem.List {
	f.apiServer = server
	if f.olderAPIServer {
		return problem.List{problem.Errorf("", "the API server is older")}
	}
	return nil
}

func (f *fakeSystem) TryAgent(context.Context, state.Generation, system.Staged) error {
	return f.agentErr
}

func (f *fakeSystem) PullImages(_ context.Context, _ system.Staged, images []system.Image) error {
	f.images = images
	return f.call("pull")
}

func (f *fakeSystem) RecoverAtBoot(_ context.Context, on bool) error {
	f.recovers = on
	return nil
}

func (f *fakeSystem) KeepImages(_ context.Context, pinned, dropped []string) error {
	f.pinned, f.dropped = pinned, dropped
	return nil
}

func (f *fakeSystem) ReloadUnits(context.Context, []string) error { return f.call("announce") }

func (f *fakeSystem) Stop(_ context.Context, s bundle.Service) error { return f.call("stop", s.Name) }

func (f *fakeSystem) Reload(context.Context, []string) error { return f.call("reload") }

func (f *fakeSystem) Restart(_ context.Context, s bundle.Service) error {
	return f.call("restart", s.Name)
}

func (f *fakeSystem) WaitHealthy(context.Context, []bundle.Service) error { return f.call("wait") }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func contains(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("want %q in:\n%s", word, text)
		}
	}
}

func wantError(t testing.TB, err error, code errkind.Kind, words ...string) {
	t.Helper()
	if got := errkind.Of(err); got != code {
		t.Fatalf("got %q (%v), want %q", got, err, code)
	}
	text, hints := err.Error(), problem.Hints(err)
	problems, _ := errors.AsType[problem.List](err)
	for _, p := range problems {
		hints = append(hints, p.Hint)
	}
	for _, hint := range hints {
		text += fmt.Sprintf("\nto %s, use %s %s", hint.To, hint.Use, hint.Value)
	}
	contains(t, text, words...)
}

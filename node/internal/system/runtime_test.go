package system

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/node/internal/disk"
	"github.com/waybill-dev/waybill/node/internal/state"
)

// stage stores a generation that brings containerd and ctr.
func (s *testSystem) stage() Staged {
	staged := Staged{Blobs: state.Store{Disk: s.disk}.Blobs("platform")}
	files := map[string]string{"/opt/bin/containerd": "daemon", "/opt/bin/ctr": "client", containerdConfig: `root = "/data"`}
	for name, content := range files {
		digest, size, err := staged.Blobs.Put(strings.NewReader(content))
		must(s.t, err)
		entry := disk.Entry{Kind: disk.File, Mode: 0o755, Digest: digest, Size: size}
		staged.Files = append(staged.Files, state.File{Path: name, Entry: entry})
	}
	return staged
}

// fakeDaemon makes containerd run until it is stopped, or fail at once, and ctr fail while it does not run.
func (s *testSystem) fakeDaemon(failure error) (stopped chan struct{}) {
	started, stopped := make(chan struct{}), make(chan struct{})
	others := s.execute
	s.execute = func(ctx context.Context, environment []string, program string, args ...string) (string, error) {
		if program == loaderPrograms+"/containerd" {
			if failure != nil {
				return "", failure
			}
			close(started)
			<-ctx.Done()
			close(stopped)
			return "", ctx.Err()
		}
		if content, _ := os.ReadFile(s.root + program); string(content) != "client" {
			s.t.Errorf("%s is not the release's ctr", program)
		}
		select {
		case <-started:
			return others(ctx, environment, program, args...)
		default:
			return "", errors.New("connection refused")
		}
	}
	return stopped
}

func TestAHostWithNoRuntimeGetsItsImagesFromTheReleasesOwn(t *testing.T) {
	s := newSystem(t)
	s.failedJobs["containerd.service"] = true
	stopped := s.fakeDaemon(nil)
	must(t, s.PullImages(t.Context(), s.stage(), []Image{image(Containerd, "pause", fakeSource{})}))
	<-stopped
	equal(t, "pulls", len(s.called("ctr --address="+loaderState+"/containerd.sock images pull")), 1)
	settings, err := os.ReadFile(s.root + loaderState + "/config.toml")
	must(t, err)
	equal(t, "the release's store is filled", strings.Contains(string(settings), `root = "/data"`), true)
	equal(t, "programs are left", s.exists("/opt/waybill"), false)
}

func TestARuntimeThatDoesNotStartIsFoundOutBeforeAnyChange(t *testing.T) {
	s := newSystem(t)
	s.failedJobs["containerd.service"] = true
	s.fakeDaemon(errors.New("exec format error"))
	err := s.PullImages(t.Context(), s.stage(), []Image{image(Containerd, "pause", fakeSource{})})
	wantError(t, err, "exec format error", "nothing was changed")
	equal(t, "programs are left", s.exists("/opt/waybill"), false)
}

func TestARuntimeThatRunsLoadsTheImagesForItsSuccessor(t *testing.T) {
	for _, installed := range [][]string{{"ctr"}, nil} {
		s := newSystem(t, installed...)
		must(t, s.PullImages(t.Context(), s.stage(), []Image{image(Containerd, "pause", fakeSource{})}))
		equal(t, "a second daemon", strings.Contains(strings.Join(s.calls, " "), "--config"), false)
		equal(t, "pulls", len(s.called("ctr images pull")), 1)
	}
}

func TestEveryCtrPullsOnePlatformByItself(t *testing.T) {
	for version, want := range map[string]string{
		"1.6.20~ds1": "--platform=linux/amd64", "v1.7.28": "--platform=linux/amd64",
		"v2.0.0": "--platform=linux/amd64 --local --skip-metadata",
	} {
		s := newSystem(t, "ctr")
		s.version = version
		must(t, s.PullImages(t.Context(), Staged{}, []Image{image(Containerd, "pause", fakeSource{})}))
		words := strings.Fields(s.called("images pull")[0])
		equal(t, version, strings.Join(words[4:len(words)-1], " "), want)
	}
}

func TestAContainerdThatIsTooOldForKubernetesIsNamed(t *testing.T) {
	for versions, warns := range map[string]bool{
		"1.6.20~ds1 v1.34.3": false, "1.6.20~ds1 v1.35.0": true, "v1.7.28 v1.35.0": false, "v2.0.7 v1.35.0": true,
		"v1.7.28 v1.36.0": true, "2.2.0-0ubuntu1 v1.36.0": false, "unknown v1.36.0": false,
	} {
		s := newSystem(t, "containerd")
		to := state.Generation{Services: []bundle.Service{{Name: "containerd.service"}}}
		s.version, to.Kubernetes, _ = strings.Cut(versions, " ")
		problems := s.Check(t.Context(), state.Generation{}, to)
		equal(t, versions, len(problems) == 1 && !problems.Failed(), warns)
		equal(t, "with nothing to change", len(s.Check(t.Context(), to, to)), 0)
		to.Files = s.stage().Files
		equal(t, "with the release's own", len(s.Check(t.Context(), state.Generation{}, to)), 0)
	}
}

func TestACNIPluginMayBeWhereverTheKubeletsScriptLooks(t *testing.T) {
	group := bundle.NodeGroup{CNIPlugins: []bundle.Requirement{{Kind: bundle.CNIPlugin, Path: "bridge", Component: "network"}}}
	wantError(t, Unmet(newSystem(t, "bridge").disk, group, time.Time{}).Strict().Err(), "network needs this CNI plugin")
	for _, folder := range []string{"/opt/cni/bin", "/usr/lib/cni", "/usr/libexec/cni"} {
		s := newSystem(t)
		s.write(folder+"/bridge", "")
		equal(t, folder, len(Unmet(s.disk, group, time.Time{})), 0)
	}
	group.Files = []bundle.File{{Path: "/opt/libexec/cni/bridge"}}
	equal(t, "from the release", len(Unmet(newSystem(t).disk, group, time.Time{})), 0)
}

func TestACopyOfTheAgentThatTheReleaseLeavesBehindIsNamed(t *testing.T) {
	s := newSystem(t, "waybill-node")
	to := state.Generation{Files: []state.File{{Path: "/opt/bin/waybill-node", Entry: disk.Entry{Kind: disk.File, Digest: "sha256:1"}}}}
	wantError(t, s.Check(t.Context(), state.Generation{}, to).Strict().Err(), "ln -sf /opt/bin/waybill-node /usr/bin/waybill-node")
	must(t, s.disk.WriteLink("/usr/bin/waybill-node", "/opt/bin/waybill-node"))
	equal(t, "with a link", len(s.Check(t.Context(), state.Generation{}, to)), 0)
}

func TestProgramsThatSELinuxTakesForDataBecomePrograms(t *testing.T) {
	s := newSystem(t, "restorecon", "chcon")
	s.write("/sys/fs/selinux/class/file/index", "6")
	paths := []string{"/opt/bin/kubelet", "/opt/bin/labelled", "/var/program", "/opt/data", "/opt/removed"}
	for _, name := range paths[:3] {
		s.write(name, "")
		must(t, os.Chmod(s.root+name, 0o755))
	}
	s.write("/opt/data", "")
	s.labelOf = func(name string) string {
		if name == "/opt/bin/labelled" {
			return "system_u:object_r:kubelet_exec_t:s0"
		}
		return "system_u:object_r:var_t:s0"
	}
	must(t, s.ReloadUnits(t.Context(), paths))
	equal(t, "changes", s.called("chcon"), []string{"chcon --type=bin_t -- /opt/bin/kubelet"})
}

package system

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/waybill-dev/waybill/bundle"
)

func units(names ...string) (services []bundle.Service) {
	for _, name := range names {
		services = append(services, bundle.Service{Name: name})
	}
	return services
}

func TestReloadLabelsFilesThenLoadsModulesBeforeSysctls(t *testing.T) {
	s := newSystem(t, "restorecon")
	must(t, s.Reload(t.Context(), []string{"/etc/sysctl.d/a.conf"}))
	equal(t, "without SELinux", s.called(""), []string{"daemon-reload", "restart systemd-sysctl.service"})
	s.write("/sys/fs/selinux/class/file/index", "6")
	must(t, s.Reload(t.Context(), []string{"/etc/modules-load.d/a.conf", "/opt/bin/kubelet"}))
	equal(t, "with SELinux", s.called(""), []string{
		"restorecon -F -i -- /etc/modules-load.d/a.conf /opt/bin/kubelet",
		"daemon-reload", "restart systemd-modules-load.service", "restart systemd-sysctl.service",
	})
	s.failedJobs["systemd-modules-load.service"] = true
	wantError(t, s.Reload(t.Context(), []string{"/etc/modules-load.d/a.conf"}), "systemd-modules-load.service failed")
}

func TestUnitThatIsUpAtEveryLookButKeepsRestartingFails(t *testing.T) {
	s := newSystem(t, "journalctl")
	s.minUptime = time.Hour
	var run byte
	s.unit = func(string) map[string]any { run++; return map[string]any{"InvocationID": []byte{run}} }
	s.program = func(string, []string) (string, error) {
		entries := `{"MESSAGE":"unknown flag: \u001b--x"}` + "\n" + `{"MESSAGE":"container died","PODMAN_EVENT":"died"}` + "\n"
		return strings.Repeat(entries, 20), nil
	}
	err := s.WaitHealthy(t.Context(), units("kubelet.service"))
	wantError(t, err, "kubelet.service keeps failing")
	_, log, _ := strings.Cut(err.Error(), "\n")
	equal(t, "log", log, "The last log lines of kubelet.service:\n    unknown flag:  --x")
}

func TestServiceMayCrashWhileItWaitsForAnEarlierOne(t *testing.T) {
	s := newSystem(t)
	var looks byte
	s.unit = func(name string) map[string]any {
		if name == "first.service" {
			looks++
		}
		switch {
		case looks > 3*maxStarts:
			return nil
		case name == "first.service":
			return map[string]any{"ActiveState": "activating"}
		}
		return map[string]any{"ActiveState": "activating", "InvocationID": []byte{looks}}
	}
	must(t, s.WaitHealthy(t.Context(), units("first.service", "second.service")))
}

func TestHealthEndpointIsRetriedAndEveryWaitEnds(t *testing.T) {
	var terminated atomic.Int64
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/elsewhere" {
			http.Redirect(w, r, "/readyz", http.StatusFound)
		} else if terminated.Add(1) < 3 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()
	s := newSystem(t)
	must(t, s.WaitHealthy(t.Context(), []bundle.Service{{Name: "a.service", Health: server.URL + "/readyz"}}))
	equal(t, "requests, the last two of them answered well", terminated.Load(), 4)
	s.timeout = 0
	wantError(t, s.WaitHealthy(t.Context(), []bundle.Service{{Name: "a.service", Health: server.URL + "/elsewhere"}}),
		"has not stayed up", "302")
}

func TestUnitsThatNeedNotRun(t *testing.T) {
	s := newSystem(t)
	s.unit = func(name string) map[string]any {
		return map[string]map[string]any{
			"absent.service":  {"ActiveState": "inactive", "LoadState": "not-found"},
			"oneshot.service": {"ActiveState": "inactive", "Type": "oneshot", "Result": "success"},
			"skipped.service": {"ActiveState": "inactive", "ConditionResult": false, "ConditionTimestamp": uint64(5)},
			"ended.service":   {"ActiveState": "inactive", "Type": "simple", "Result": "success"},
		}[name]
	}
	absent := bundle.Service{Name: "absent.service", Optional: true}
	must(t, s.Restart(t.Context(), absent))
	must(t, s.Stop(t.Context(), absent))
	equal(t, "jobs", s.called(""), nil)
	must(t, s.WaitHealthy(t.Context(), append(units("oneshot.service", "skipped.service"), absent)))
	wantError(t, s.WaitHealthy(t.Context(), units("ended.service")), "ended.service has stopped")
}

func TestOptionalUnitThatTheChangeBrokeIsStartedOnTheWayBack(t *testing.T) {
	s, manager := newSystem(t), bundle.Service{Name: "NetworkManager.service", Optional: true}
	must(t, s.Restart(t.Context(), manager))
	s.unit = func(string) map[string]any { return map[string]any{"ActiveState": "failed"} }
	s.failedJobs[manager.Name] = true
	wantError(t, s.Restart(t.Context(), manager), "has stopped")
	equal(t, "jobs", len(s.called("restart")), 2)
}

func TestBootUnitsComeAndGoWithACopyOfTheAgent(t *testing.T) {
	s := newSystem(t)
	for _, agent := range []string{"one agent", "a newer agent"} {
		s.write("/agent", agent)
		must(t, s.RecoverAtBoot(t.Context(), true))
		content, err := os.ReadFile(s.root + recoveryProgram)
		must(t, err)
		equal(t, "the copy", string(content), agent)
	}
	unit, err := s.disk.ReadFile("/etc/systemd/system/sysinit.target.wants/waybill-recover.service", 1<<10)
	must(t, err)
	if !strings.Contains(string(unit), "Before=sysinit.target containerd.service kubelet.service") {
		t.Errorf("the unit is not ordered before the kubelet:\n%s", unit)
	}
	must(t, s.RecoverAtBoot(t.Context(), false))
	for _, name := range []string{"/opt/waybill", s.bootUnits()[0].link(), s.bootUnits()[1].path()} {
		equal(t, name, s.exists(name), false)
	}
}

func TestHostsOwnUnitThatTheFirstApplyBrokeIsStartedOnTheWayBack(t *testing.T) {
	s := newSystem(t)
	must(t, s.Restart(t.Context(), bundle.Service{Name: "containerd.service"}))
	s.unit = func(string) map[string]any { return map[string]any{"ActiveState": "failed"} }
	must(t, s.Restart(t.Context(), bundle.Service{Name: "containerd.service", Optional: true}))
	equal(t, "jobs", len(s.called("restart")), 2)
}

func TestSystemdIsReloadedForRestartsThatWereLeftPending(t *testing.T) {
	s := newSystem(t)
	must(t, s.Reload(t.Context(), nil))
	equal(t, "calls", s.called(""), []string{"daemon-reload"})
}

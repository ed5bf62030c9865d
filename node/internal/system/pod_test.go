package system

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/waybill-dev/waybill/bundle"
)

const (
	manifest = "/etc/kubernetes/manifests/proxy.yaml"
	podFile  = "/etc/proxy/proxy.cfg"
)

// A fakeKubelet has one container, named "old" or "new", or none.
type fakeKubelet struct {
	container string
	// replaceAfter is how many looks it takes to replace the old one unasked.
	replaceAfter int
	// stubborn makes the container outlive SIGTERM.
	stubborn bool
	// ahead is how far the clock was ahead when the old one was created.
	ahead time.Duration
}

func withPod(t *testing.T, k *fakeKubelet) (*testSystem, bundle.Service) {
	s := newSystem(t, "ctr")
	s.write(podFile, "")
	s.write(manifest, `metadata: {name: proxy, namespace: kube-system}
spec: {terminationGracePeriodSeconds: 0, containers: [{name: haproxy}], volumes: [{hostPath: {path: /etc/proxy}}]}`)
	s.program = func(command string, _ []string) (string, error) {
		switch {
		case strings.HasPrefix(command, "ctr containers list"):
			if k.replaceAfter--; k.replaceAfter == 0 {
				k.container = "new"
			}
			return "ended\n" + k.container + "\n", nil
		case command == "ctr tasks list":
			return "TASK PID STATUS\nended 1 STOPPED\nanother 2 RUNNING\n" + k.container + " 3 RUNNING\n", nil
		case strings.HasPrefix(command, "ctr containers info"):
			id := strings.TrimPrefix(command, "ctr containers info ")
			made := time.Now().Add(map[string]time.Duration{"ended": -2 * time.Hour, "old": k.ahead - time.Hour}[id])
			return fmt.Sprintf(`{"ID": %q, "CreatedAt": %q}`, id, made.Format(time.RFC3339Nano)), nil
		case strings.Contains(command, "SIGKILL"), !k.stubborn:
			k.container = ""
		}
		return "", nil
	}
	return s, bundle.Service{Name: "proxy", Manifest: manifest}
}

func TestRestartOfAPodEndsWhenTheOldContainerHas(t *testing.T) {
	const term, kill = "ctr tasks kill --signal=SIGTERM old", "ctr tasks kill --signal=SIGKILL old"
	for name, test := range map[string]struct {
		kubelet fakeKubelet
		changed string
		signals []string
	}{
		"the kubelet replaces it":       {fakeKubelet{container: "old", replaceAfter: 5}, manifest, nil},
		"the kubelet was quicker":       {fakeKubelet{container: "new"}, manifest, nil},
		"only a comment changed":        {fakeKubelet{container: "old"}, manifest, []string{term}},
		"a file that it mounts changed": {fakeKubelet{container: "old", replaceAfter: 5}, podFile, []string{term}},
		"the clock was set back":        {fakeKubelet{container: "old", ahead: 2 * time.Hour}, podFile, []string{term}},
		"it does not heed SIGTERM":      {fakeKubelet{container: "old", stubborn: true}, podFile, []string{term, kill}},
	} {
		t.Run(name, func(t *testing.T) {
			s, service := withPod(t, &test.kubelet)
			s.interval = time.Microsecond
			must(t, s.Reload(t.Context(), []string{test.changed}))
			must(t, s.Restart(t.Context(), service))
			equal(t, "signals", s.called("kill"), test.signals)
			equal(t, "the old container runs", test.kubelet.container == "old", false)
		})
	}
}

func TestPodThatDoesNotRunFailsWithItsOwnLog(t *testing.T) {
	kubelet := &fakeKubelet{container: "new"}
	s, service := withPod(t, kubelet)
	must(t, s.WaitHealthy(t.Context(), []bundle.Service{service}))

	for uid, age := range map[string]time.Duration{"aa": -time.Hour, "bb": time.Hour, "cc": -2 * time.Hour} {
		name := podLogFolder + "/kube-system_proxy-cp-1_" + uid + "/haproxy/0.log"
		s.write(name, "2026-01-02T03:04:05.6Z stderr F words of "+uid+"\n")
		must(t, os.Chtimes(s.root+name, time.Time{}, time.Now().Add(age)))
	}
	kubelet.container, s.timeout = "", 0
	wantError(t, s.WaitHealthy(t.Context(), []bundle.Service{service}), "0 of its 1 containers run", "\n    words of bb")
}

func TestPodThatCrashesAtOnceFailsBeforeTheTimeout(t *testing.T) {
	s, service := withPod(t, &fakeKubelet{})
	usual, starts := s.program, 0
	s.program = func(command string, environment []string) (string, error) {
		if strings.HasPrefix(command, "ctr containers list") {
			starts++
			return fmt.Sprintln("crashed-" + fmt.Sprint(starts)), nil
		}
		return usual(command, environment)
	}
	wantError(t, s.WaitHealthy(t.Context(), []bundle.Service{service}), "proxy keeps failing")
}

func TestPodIsStoppedOnceItsManifestIsGone(t *testing.T) {
	s, service := withPod(t, &fakeKubelet{container: "old"})
	must(t, s.Stop(t.Context(), service))
	equal(t, "signals while the kubelet would start it again", s.called("kill"), nil)
	must(t, os.Remove(s.root+manifest))
	must(t, s.Reload(t.Context(), []string{manifest}))
	equal(t, "signals", len(s.called("kill")), 1)
}

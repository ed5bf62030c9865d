//go:build lab

// Package lab_test proves the agent on virtual machines. docs/lab.md says how to run it and how to add a scenario.
package lab_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/waybill-dev/waybill/test/internal/tool"
)

const (
	// hostAddress is the lab's own end of its network, where registries and the control plane listen.
	hostAddress = "192.0.2.100"
	bridge      = "lab0"

	olderVersion = "v1.33.4"
	newerVersion = "v1.34.3"

	// patience bounds every wait. Machines on a busy host are slow.
	patience = 15 * time.Minute
)

func TestLab(t *testing.T) {
	l := newLab(t)
	for _, scenario := range []struct {
		name string
		run  func(*testing.T, *lab)
	}{
		{"worker-podman", workerUnderPodman},
		{"worker-native", workerNative},
		{"archive", fromAnArchive},
		{"control-plane", controlPlane},
		{"upgrade", upgrade},
		{"broken-option", brokenOption},
		{"power-cut", powerCut},
		{"rollout", followsRollout},
		{"no-runtime", noRuntime},
		{"first-version", fromTheFirstVersion},
		{"cluster", bringUp},
		{"cluster-upgrade", upgradeCluster},
		{"years", years},
	} {
		t.Run(scenario.name, func(t *testing.T) { scenario.run(t, l) })
	}
}

// A lab is what all scenarios share: the programs, the network, the signing key and the upstream images.
type lab struct {
	// cache holds the blank machine that machine.sh builds.
	cache          string
	waybill, agent string
	keys           string
	upstream       *upstream
	// machines counts those that exist, to give each an address.
	machines int
}

func newLab(t *testing.T) *lab {
	if interfaces, err := net.Interfaces(); err != nil || len(interfaces) != 1 || os.Geteuid() != 0 {
		t.Fatal("the lab needs root and a network namespace of its own; run `make lab`")
	}
	l := &lab{cache: filepath.Join(os.Getenv("WAYBILL_TOOLS"), "lab"), keys: t.TempDir()}
	l.waybill, l.agent = tool.Build(t, "waybill"), tool.Build(t, "waybill-node")
	// A release takes the agent from beside waybill.
	check(t, os.Link(l.agent, filepath.Join(filepath.Dir(l.waybill), "waybill-node")))
	ip(t, "link add "+bridge+" type bridge")
	ip(t, "address add "+hostAddress+"/24 dev "+bridge)
	ip(t, "link set "+bridge+" address 52:54:00:00:00:01 up")
	l.run(t, "keygen", "--out", l.keys)
	l.upstream = newUpstream(t, filepath.Join(l.cache, "tree"))
	return l
}

// run runs waybill, and returns what it prints.
func (l *lab) run(t *testing.T, args ...string) string {
	t.Helper()
	cmd := tool.Command(t, l.waybill, args...)
	cmd.Env = append(cmd.Env, "COSIGN_PASSWORD=lab")
	return tool.Output(t, cmd)
}

func ip(t *testing.T, command string) {
	t.Helper()
	tool.Run(t, tool.System, "ip", strings.Fields(command)...)
}

// eventually waits until try returns nil, and logs how long that took.
func eventually(t *testing.T, what string, try func() error) {
	t.Helper()
	start := time.Now()
	for err, told := try(), start; err != nil; err = try() {
		if time.Since(told) > time.Minute {
			told = time.Now()
			t.Logf("still waiting until %s: %.400v", what, err)
		}
		if time.Since(start) > patience {
			t.Fatalf("waiting until %s: %v", what, err)
		}
		time.Sleep(2 * time.Second)
	}
	t.Logf("%s, after %s", what, time.Since(start).Round(time.Second))
}

// unless returns an error, unless a condition holds.
func unless(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Fatalf("want %q in:\n%s", word, text)
		}
	}
}

// write puts content into a temporary file, and returns its path.
func write(t *testing.T, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, content, 0o600))
	return path
}

// kubernetesSet names the set of tools for a version such as v1.34.3.
func kubernetesSet(version string) string {
	return "kubernetes-" + version[1:strings.LastIndex(version, ".")]
}

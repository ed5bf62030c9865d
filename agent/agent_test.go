package agent_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/waybill-dev/waybill/agent"
	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/hostpath"
	"github.com/waybill-dev/waybill/node"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/rollout"
	"github.com/waybill-dev/waybill/test/standin/sample"
)

// writeBundle writes a release with one file and one service into a new folder under dir, and returns that folder.
func writeBundle(dir, version string) string {
	return writeRelease(dir, bundle.Metadata{Name: "platform", Version: version}, "/etc/app.conf", "((fact:node_name)) runs "+version+"\n")
}

func writeRelease(dir string, m bundle.Metadata, path, content string) string {
	chart, err := sample.Chart(m.Name, m.Version)
	check(err)
	m.Chart.Digest = chart.Digest().String()
	m.NodeGroups = []bundle.NodeGroup{{
		Name: "worker", Role: "worker",
		Facts:    []bundle.Fact{{Name: "node_name", Type: "name"}},
		Services: []bundle.Service{{Name: "app.service", Drain: true}},
		Files:    []bundle.File{{Path: path, Mode: 0o644, Restarts: []string{"app.service"}}},
	}}
	release, err := bundle.Pack(m, map[string][]byte{bundle.HostFileName("worker", path): []byte(content)})
	check(err)
	folder := filepath.Join(dir, m.Name+"-"+m.Version)
	check(registry.WriteFolder(context.Background(), folder, release, chart))
	return folder
}

// newHost returns the options for a folder that has settings.
func newHost(t *testing.T) node.Options {
	const settings = "apiVersion: waybill.dev/v1\nkind: Node\nnoVerify: true\nfacts: {node_name: w}\n"
	root := t.TempDir()
	check(os.MkdirAll(root+"/etc/waybill", 0o755))
	check(os.WriteFile(root+hostpath.SettingsFile, []byte(settings), 0o600))
	return node.Options{Root: root, Logger: slog.New(slog.DiscardHandler)}
}

func TestHostReportsTheKubernetesVersionOfItsKubelet(t *testing.T) {
	dir, host := t.TempDir(), agent.NewRolloutHost(newHost(t), agent.WatchOptions{}, nil)
	for _, step := range []struct{ name, kubernetes, program, want string }{
		{"first", "v1.32.0", "other", "v1.32.0"},
		{"second", "v1.33.0", "kubelet", "v1.33.0"},
		{"third", "v1.34.0", "other", "v1.33.0"},
	} {
		folder := writeRelease(dir, bundle.Metadata{Name: step.name, Version: "1.0.0", Kubernetes: step.kubernetes},
			"/etc/systemd/system/"+step.name+".service", "[Service]\nExecStart=/opt/bin/"+step.program+"\n")
		check(host.Apply(t.Context(), folder, rollout.Allow{Alongside: true}, func(bool) error { return nil }))
		if installed, err := host.Inspect(t.Context()); err != nil || installed.Kubernetes != step.want {
			t.Errorf("after %s: got %+v, %v; want %s", step.name, installed, err, step.want)
		}
	}
}

func TestRolloutUpgradesAndUndoesWithTheHostsSettings(t *testing.T) {
	dir, options := t.TempDir(), newHost(t)
	options.OwnUnit = "app.service"
	var calls []string
	host := agent.NewRolloutHost(options,
		agent.WatchOptions{Explain: func(err error) error { return fmt.Errorf("%w (explained)", err) }},
		func() { calls = append(calls, "stop") })
	apply := func(bundle string) error {
		return host.Apply(t.Context(), bundle, rollout.Allow{}, func(drain bool) error {
			calls = append(calls, fmt.Sprint("drain=", drain))
			return nil
		})
	}
	wantRelease := func(want string) {
		t.Helper()
		installed, err := host.Inspect(t.Context())
		if err != nil || installed.Release != want || installed.Group != "worker" || installed.Drift != 0 {
			t.Fatalf("got %+v, %v; want %q", installed, err, want)
		}
	}

	wantRelease("")
	first := writeBundle(dir, "1.0.0")
	check(apply(first))
	check(apply(writeBundle(dir, "1.1.0")))
	wantRelease("platform 1.1.0")
	if got := strings.Join(calls, " "); got != "drain=false stop drain=true stop" {
		t.Errorf("got the calls %q", got)
	}
	if err := apply(first); !errors.Is(err, problem.ErrRefused) || !strings.HasSuffix(err.Error(), "(explained)") {
		t.Errorf("a downgrade: got %v", err)
	}
	check(host.Undo(t.Context()))
	wantRelease("platform 1.0.0")
}

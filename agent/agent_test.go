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
	"github.com/waybill-dev/waybill/node"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/rollout"
	"github.com/waybill-dev/waybill/test/standin/sample"
)

// writeBundle writes a release with one file and one service into a new folder under dir, and returns that folder.
func writeBundle(dir, version string) string {
	chart, err := sample.Chart("platform", version)
	check(err)
	release, err := bundle.Pack(bundle.Metadata{
		Name: "platform", Version: version, Chart: bundle.Chart{Digest: chart.Digest().String()},
		NodeGroups: []bundle.NodeGroup{{
			Name: "worker", Role: "worker",
			Facts:    []bundle.Fact{{Name: "node_name", Type: bundle.NameFact}},
			Services: []bundle.Service{{Name: "app.service", Drain: true}},
			Files:    []bundle.File{{Path: "/etc/app.conf", Mode: 0o644, Restarts: []string{"app.service"}}},
		}},
	}, map[string][]byte{"node/worker/etc/app.conf": []byte("((fact:node_name)) runs " + version + "\n")})
	check(err)
	folder := filepath.Join(dir, "platform-"+version)
	check(registry.WriteFolder(context.Background(), folder, release, chart))
	return folder
}

func TestRolloutUpgradesAndUndoesWithTheHostsSettings(t *testing.T) {
	dir, root := t.TempDir(), t.TempDir()
	check(os.MkdirAll(root+"/etc/waybill", 0o755))
	check(os.WriteFile(root+agent.SettingsFile,
		[]byte("apiVersion: waybill.dev/v1\nkind: Node\nnoVerify: true\nfacts: {node_name: w}\n"), 0o600))
	var calls []string
	host := agent.NewRolloutHost(
		node.Options{Root: root, OwnUnit: "app.service", Logger: slog.New(slog.DiscardHandler)},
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

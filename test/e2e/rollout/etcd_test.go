//go:build e2e

package rollout_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/waybill-dev/waybill/internal/etcd"
	"github.com/waybill-dev/waybill/test/internal/tool"
)

func TestEtcdSparesOneOfThreeButNotOfTwo(t *testing.T) {
	var clients, peers, initial []string
	for i := range 3 {
		clients = append(clients, fmt.Sprintf("http://127.0.0.1:%d", tool.FreePort(t)))
		peers = append(peers, fmt.Sprintf("http://127.0.0.1:%d", tool.FreePort(t)))
		initial = append(initial, fmt.Sprintf("member-%d=%s", i, peers[i]))
	}
	var last *exec.Cmd
	for i := range 3 {
		last = tool.Command(t, tool.Path(t, tool.Main, "etcd"), fmt.Sprintf("--name=member-%d", i),
			"--data-dir="+t.TempDir(), "--unsafe-no-fsync",
			"--listen-client-urls="+clients[i], "--advertise-client-urls="+clients[i],
			"--listen-peer-urls="+peers[i], "--initial-advertise-peer-urls="+peers[i], "--initial-cluster="+strings.Join(initial, ","))
		tool.Serve(t, last, func() bool { return true })
	}
	access := etcd.ParseAccess("# A comment\nexport ETCDCTL_ENDPOINTS=" + clients[0] + "\n")
	await := func(want string) {
		t.Helper()
		for start := time.Now(); ; time.Sleep(200 * time.Millisecond) {
			got := fmt.Sprint(etcd.CanSpare(t.Context(), access))
			if strings.HasSuffix(got, want) {
				return
			}
			if time.Since(start) > patience {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
	}
	await("<nil>")
	check(t, last.Process.Kill())
	await("of its 3 members, these are not healthy: member-2")
}

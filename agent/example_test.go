package agent_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"

	"github.com/waybill-dev/waybill/agent"
	"github.com/waybill-dev/waybill/node"
)

// This example installs a release into a folder, upgrades it, repairs a deleted file and rolls back.
// Without Root, the same calls manage the running system and its services.
func Example() {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	ctx, root := context.Background(), filepath.Join(dir, "host")

	a, err := agent.New(node.Options{Root: root})
	check(err)
	defer a.Node.Close()

	for _, version := range []string{"1.0.0", "1.1.0"} {
		result, err := a.Apply(ctx, agent.ApplyOptions{ApplyOptions: node.ApplyOptions{
			Bundle:   writeBundle(dir, version), // or oci://registry.example.com/k8s/platform-bundle@sha256:…
			Facts:    map[string]node.Fact{"node_name": {Value: "worker-1"}},
			NoVerify: true, // Real hosts keep a public key in /etc/waybill/keys instead.
		}})
		check(err)
		fmt.Println("applied", result.Version, "and restarted", result.Restarts)
	}

	check(os.Remove(filepath.Join(root, "etc/app.conf")))
	reports, err := a.Node.Repair(ctx, "", node.ChangeOptions{})
	check(err)
	fmt.Println("repaired", reports[0].Drift[0].Path)

	_, err = a.Node.Rollback(ctx, "", node.ChangeOptions{})
	check(err)
	releases, err := a.Node.Status()
	check(err)
	fmt.Println("the host runs", releases[0].Name, releases[0].Version)

	// Output:
	// applied 1.0.0 and restarted [app.service]
	// applied 1.1.0 and restarted [app.service]
	// repaired /etc/app.conf
	// the host runs platform 1.0.0
}

// This example follows the cluster's rollout until the program is interrupted.
func ExampleAgent_Watch() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	a, err := agent.New(node.Options{Logger: slog.Default()})
	check(err)
	defer a.Node.Close()
	check(a.Watch(ctx, agent.WatchOptions{Kubeconfig: "/etc/kubernetes/kubelet.conf", NodeName: "worker-1"}))
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

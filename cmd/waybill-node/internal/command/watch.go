package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/waybill-dev/waybill/cmd/internal/cli"
	"github.com/waybill-dev/waybill/cmd/waybill-node/internal/config"
	"github.com/waybill-dev/waybill/internal/kubeconfig"
	"github.com/waybill-dev/waybill/internal/textfile"
	"github.com/waybill-dev/waybill/node"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/rollout"
)

const defaultKubeconfig = "/etc/kubernetes/kubelet.kubeconfig"

func newWatch() *cobra.Command {
	var (
		host watchedHost
		name string
	)
	cmd := &cobra.Command{
		Use:   "watch",
		Short: "Follow the cluster's rollout, and apply each release when it is this node's turn",
		Long: `Follow the cluster's rollout, and apply each release when it is this node's turn.

The cluster says which digest to run. Whether to trust it is decided here, by the
keys in ` + config.KeyFolder + `. Those and ` + config.Path + ` are read for each
attempt. A signal ends the watch, once an apply that has begun is over.

A release built with rollout_enabled=true runs this as waybill-watch.service.`,
		Example: `  # On a node that kubeadm joined
  waybill-node watch --kubeconfig /etc/kubernetes/kubelet.conf --node-name worker-1`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("root") && (host.options.Root == "" || host.kubeconfig == "") {
				return problem.BadInputf("--root needs a folder, and --kubeconfig beside it")
			}
			if host.options.Timeout <= 0 {
				return problem.BadInputf("--timeout must be more than zero, such as 10m")
			}
			host.options.Log, host.kubeconfig = cmd.ErrOrStderr(), cmp.Or(host.kubeconfig, defaultKubeconfig)
			// A wrong root or node.yaml should end the command, and not be waited out.
			if err := host.with(func(*node.Node) error { return nil }); err != nil {
				return err
			}
			file, err := config.Load(host.options.Root)
			if err != nil {
				return err
			}
			if name = cmp.Or(name, file.Facts["node_name"].Value); name == "" {
				return problem.BadInputf("pass --node-name, or set the fact node_name in %s", config.Path)
			}
			ctx, stop := context.WithCancel(cmd.Context())
			defer stop()
			host.restart = stop
			credentials, err := awaitKubeconfig(ctx, host.kubeconfig, cmd.ErrOrStderr())
			if credentials == nil {
				return err
			}
			return rollout.RunAgent(ctx, rollout.AgentOptions{
				Config: credentials, Node: name, Host: &host, ReadyTimeout: host.options.Timeout,
				Logger: slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)),
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&host.kubeconfig, "kubeconfig", "", "the kubelet's kubeconfig `FILE` (default: "+defaultKubeconfig+")")
	flags.StringVar(&name, "node-name", "", "the `NAME` of this host's Node (default: the fact node_name in node.yaml)")
	flags.StringVar(&host.options.Root, "root", "", "work on the tree under `DIR`, and start no service")
	flags.DurationVar(&host.options.Timeout, "timeout", node.DefaultTimeout,
		"how long services get to come up, and then the node to send a heartbeat and be ready")
	flags.StringVar(&host.options.OwnUnit, "unit", "", "the systemd `UNIT` that runs this; when a release changes it, the watch ends afterwards for systemd to start it again")
	return cmd
}

// awaitKubeconfig waits for the file, which a kubelet that joins by token writes in its own time. It returns nil if ctx ends.
func awaitKubeconfig(ctx context.Context, file string, log io.Writer) (*rest.Config, error) {
	for first := true; ; first = false {
		if _, err := os.Stat(file); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		if first {
			fmt.Fprintf(log, "Waiting for %s to be written\n", file)
		}
		select {
		case <-ctx.Done():
			return nil, nil
		case <-time.After(2 * time.Second):
		}
	}
	if err := textfile.Check(file); err != nil {
		return nil, problem.BadInputf("reading the kubeconfig: %w", err)
	}
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: file}
	loaded, err := rules.Load()
	if err != nil {
		return nil, problem.BadInputf("reading the kubeconfig: %w", err)
	}
	credentials, err := kubeconfig.RESTConfig(clientcmd.NewNonInteractiveClientConfig(*loaded, "", &clientcmd.ConfigOverrides{}, rules), "")
	if err != nil {
		return nil, problem.BadInputf("%s: %w", file, err)
	}
	credentials.UserAgent = "waybill-node/" + cli.Version()
	return credentials, nil
}

package agent

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/waybill-dev/waybill/internal/hostpath"
	"github.com/waybill-dev/waybill/internal/kubeconfig"
	"github.com/waybill-dev/waybill/internal/textfile"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/rollout"
)

// WatchOptions configures [Agent.Watch].
type WatchOptions struct {
	// Kubeconfig is the file with the node's own credentials, usually the kubelet's. Watch waits until it exists.
	Kubeconfig string
	// NodeName is the name of this host's Node. The default is the fact node_name in /etc/waybill/node.yaml.
	NodeName string
	// UserAgent identifies the program to the API server.
	UserAgent string
	// MetricsAddress is the HOST:PORT at which to serve Prometheus metrics. If it is empty or "none", they are not served.
	MetricsAddress string
	// Explain, if set, can add advice to an error of the host before the error is logged and published on the Node.
	Explain func(error) error
}

// Watch follows the cluster's rollout, and applies each release when it is this node's turn. The cluster chooses the digest,
// and the host's keys decide whether it is trusted. The settings and the keys are read again for each attempt.
//
// Watch returns when ctx ends, after finishing an apply that has begun. It also returns when a release has changed
// the unit in [node.Options.OwnUnit] or its kubeconfig, so that systemd starts it again.
func (a *Agent) Watch(ctx context.Context, options WatchOptions) error {
	file, err := loadSettings(a.options.Root)
	if err != nil {
		return err
	}
	name := cmp.Or(options.NodeName, file.Facts["node_name"].Value)
	if name == "" {
		return problem.WithHints(problem.BadInputf("the node's name is unknown; set the fact node_name in %s", hostpath.SettingsFile),
			problem.Hint{To: "give it directly", Use: "NodeName", Value: "NAME"})
	}
	if options.Kubeconfig == "" {
		return problem.BadInputf("watching a rollout needs a kubeconfig")
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	host, monitor := &rolloutHost{options: a.options, watch: options, stopWatch: stop}, &rollout.Monitor{}
	stopMetrics, err := a.serveMetrics(ctx, options.MetricsAddress, &collector{host: host, monitor: monitor})
	if err != nil {
		return err
	}
	defer stopMetrics()
	a.waitForFile(ctx, options.Kubeconfig)
	if ctx.Err() != nil {
		return nil // Cancellation is the normal end of a watch.
	}
	config, err := loadKubeconfig(options.Kubeconfig)
	if err != nil {
		return err
	}
	config.UserAgent = options.UserAgent
	return rollout.RunAgent(ctx, rollout.AgentOptions{
		Config: config, Node: name, ReadyTimeout: a.options.Timeout, Logger: a.options.Logger, Monitor: monitor,
		Host: host, Machine: newMachine(host), Tasks: []rollout.Task{host.reloadTask()}, Certificates: host.describeCertificates,
	})
}

// waitForFile returns when the file exists or ctx ends. A kubelet that joins by token writes its kubeconfig only after it has joined.
func (a *Agent) waitForFile(ctx context.Context, file string) {
	exists := func(context.Context) (bool, error) {
		_, err := os.Stat(file)
		return !errors.Is(err, fs.ErrNotExist), nil
	}
	if found, _ := exists(ctx); !found {
		a.options.Logger.Info("Waiting for " + file + " to be written")
		_ = wait.PollUntilContextCancel(ctx, 2*time.Second, false, exists) // The only possible error is that of ctx.
	}
}

func loadKubeconfig(file string) (*rest.Config, error) {
	if err := textfile.Check(file); err != nil {
		return nil, problem.BadInputf("reading the kubeconfig: %w", err)
	}
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: file}
	loaded, err := rules.Load()
	if err != nil {
		return nil, problem.BadInputf("reading the kubeconfig: %w", err)
	}
	config, err := kubeconfig.RESTConfig(clientcmd.NewNonInteractiveClientConfig(*loaded, "", &clientcmd.ConfigOverrides{}, rules), "")
	if err != nil {
		return nil, problem.BadInputf("%s: %w", file, err)
	}
	return config, nil
}

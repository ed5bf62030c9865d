package pipeline

import (
	"context"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/cluster"
	"github.com/waybill-dev/waybill/internal/kubeconfig"
	"github.com/waybill-dev/waybill/problem"
)

// A Cluster says how to reach a Kubernetes cluster. The zero value means the cluster that kubectl would use.
type Cluster struct {
	// Kubeconfig is the path of a kubeconfig file, and Context is the name of a context in it.
	Kubeconfig, Context string
	// Config, if it is not nil, is used instead of any kubeconfig file.
	Config *rest.Config
}

func (c Cluster) restConfig() (*rest.Config, error) {
	if c.Config != nil {
		return c.Config, nil
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.Kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: c.Context})
	config, err := kubeconfig.RESTConfig(loader, c.Context)
	if clientcmd.IsEmptyConfig(err) {
		return nil, problem.WithHints(problem.BadInputf("no cluster is configured; set KUBECONFIG, or name a kubeconfig file"),
			problem.Hint{To: "name the file", Use: "Kubeconfig"})
	} else if err != nil {
		return nil, problem.BadInputf("reading the kubeconfig: %w", err)
	}
	return config, nil
}

// Apply puts the objects of the release at a location on a cluster, and creates the Secrets that its charts generate.
// It sends a cluster.Change event for each object. The options' Observe and GenerateSecrets are replaced.
func (c Client) Apply(ctx context.Context, target Cluster, location string, options cluster.ApplyOptions) (*bundle.Release, error) {
	b, err := c.readBundle(ctx, location)
	if err != nil {
		return nil, err
	}
	config, err := target.restConfig()
	if err != nil {
		return nil, err
	}
	options.GenerateSecrets, options.Observe = builder.GenerateSecrets, c.Observe
	return new(identify(b)), cluster.Apply(ctx, config, b, options)
}

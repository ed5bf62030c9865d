package command

import (
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/waybill-dev/waybill/internal/kubeconfig"
	"github.com/waybill-dev/waybill/problem"
)

// clusterFlags name a cluster, as kubectl's do.
type clusterFlags struct{ kubeconfig, context string }

func (f *clusterFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.kubeconfig, "kubeconfig", "", "the kubeconfig `file` (default: as for kubectl)")
	cmd.Flags().StringVar(&f.context, "context", "", "the kubeconfig's context of this `name`")
}

func (f *clusterFlags) restConfig() (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: f.context})
	config, err := kubeconfig.RESTConfig(loader, f.context)
	if clientcmd.IsEmptyConfig(err) {
		return nil, problem.BadInputf("no cluster is named; pass --kubeconfig, or set KUBECONFIG")
	} else if err != nil {
		return nil, problem.BadInputf("reading the kubeconfig: %w", err)
	}
	return config, nil
}

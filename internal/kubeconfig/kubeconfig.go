// Package kubeconfig loads a kubeconfig without blocking on a file that is a named pipe, as client-go would.
package kubeconfig

import (
	"cmp"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/waybill-dev/waybill/internal/textfile"
)

// RESTConfig is like loader.ClientConfig, but first checks the kubeconfig and the files that the context refers to. An empty context
// means the current one.
func RESTConfig(loader clientcmd.ClientConfig, context string) (*rest.Config, error) {
	for _, name := range loader.ConfigAccess().GetLoadingPrecedence() {
		if err := textfile.Check(name); err != nil {
			return nil, err
		}
	}
	config, err := loader.RawConfig()
	if err != nil {
		return nil, err
	}
	var named []*string
	if used := config.Contexts[cmp.Or(context, config.CurrentContext)]; used != nil {
		if cluster := config.Clusters[used.Cluster]; cluster != nil {
			named = clientcmd.GetClusterFileReferences(cluster)
		}
		if user := config.AuthInfos[used.AuthInfo]; user != nil {
			named = append(named, clientcmd.GetAuthInfoFileReferences(user)...)
		}
	}
	for _, name := range named {
		if err := textfile.Check(*name); err != nil {
			return nil, err
		}
	}
	return loader.ClientConfig()
}

package pki

import (
	"fmt"
	"path"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/waybill-dev/waybill/internal/kube"
	"github.com/waybill-dev/waybill/internal/kubeconfig"
	"github.com/waybill-dev/waybill/node/internal/disk"
)

// An API is a connection to a cluster's API server.
type API struct{ client *kube.Client }

// Connect uses one of a host's kubeconfigs. The caller must close the result.
func Connect(d *disk.Disk, name string) (*API, error) {
	content, err := d.ReadFile(name, maxFileSize)
	if err != nil {
		return nil, err
	}
	loaded, err := clientcmd.Load(content)
	if err != nil {
		return nil, fmt.Errorf("%s is not a kubeconfig", name) // The parser's message may quote a key.
	}
	for _, file := range clientcmd.GetConfigFileReferences(loaded) {
		if path.IsAbs(*file) {
			*file = d.Outside(*file)
		} else if *file != "" {
			*file = d.Outside(path.Join(path.Dir(name), *file))
		}
	}
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: d.Outside(name)}
	config, err := kubeconfig.RESTConfig(clientcmd.NewNonInteractiveClientConfig(*loaded, "", &clientcmd.ConfigOverrides{}, rules), "")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	config.Timeout = 20 * time.Second
	// With the files' content in the configuration, client-go does not reuse a connection that has an earlier certificate.
	if err := rest.LoadTLSFiles(config); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	client, err := kube.New(config)
	return &API{client}, err
}

// Close closes the idle connections.
func (a *API) Close() { a.client.Close() }

package agent

import (
	"context"
	"net/url"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/waybill-dev/waybill/internal/kube"
)

// PatchOptions configures [Patch].
type PatchOptions struct {
	// CAFile holds the API server's certificate authority, and CertFile and KeyFile the client's credentials.
	CAFile, CertFile, KeyFile string
	// ContentType is that of Data, the patch.
	ContentType, Data string
}

// Patch sends one PATCH request to the API server, with no proxy, and returns the answer whatever its status.
func Patch(ctx context.Context, address string, options PatchOptions) (status int, answer []byte, err error) {
	target, err := url.Parse(address)
	if err != nil {
		return 0, nil, err
	}
	client, err := kube.NewDirect(&rest.Config{
		Host: target.Scheme + "://" + target.Host, Timeout: 30 * time.Second,
		TLSClientConfig: rest.TLSClientConfig{CAFile: options.CAFile, CertFile: options.CertFile, KeyFile: options.KeyFile},
	})
	if err != nil {
		return 0, nil, err
	}
	defer client.Close()
	return client.PatchOnce(ctx, target.RequestURI(), types.PatchType(options.ContentType), []byte(options.Data))
}

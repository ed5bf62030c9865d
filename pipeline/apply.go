package pipeline

import (
	"context"

	"k8s.io/client-go/rest"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/cluster"
)

// Apply is cluster.Apply for any release: it also makes the Secrets that the release's charts generate.
func Apply(ctx context.Context, config *rest.Config, b *bundle.Bundle, options cluster.ApplyOptions) error {
	options.GenerateSecrets = builder.GenerateSecrets
	return cluster.Apply(ctx, config, b, options)
}

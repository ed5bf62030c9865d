package pipeline

import (
	"context"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/cluster"
)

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

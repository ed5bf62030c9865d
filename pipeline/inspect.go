package pipeline

import (
	"context"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/cluster"
)

// Inspect returns the bundle at a location. Its Secrets field lists every Secret that a pod needs and the release does not provide.
func (c Client) Inspect(ctx context.Context, location string) (*bundle.Bundle, error) {
	b, err := c.readBundle(ctx, location)
	if err != nil {
		return nil, err
	}
	b.Secrets, err = cluster.RequiredSecrets(b)
	return b, err
}

package pipeline

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/cluster"
	"github.com/waybill-dev/waybill/event"
)

// An AppliedRelease says what Apply changed, or in a dry run would change.
type AppliedRelease struct {
	Release
	DryRun bool `json:"dryRun"`
	// Changes is sorted by component.
	Changes []cluster.Change `json:"changes"`
}

// Apply puts the objects of the release at a location on a cluster, and creates the Secrets that its charts generate.
// It sends a cluster.Change event for each object. The options' Observe and GenerateSecrets are replaced.
func (c Client) Apply(ctx context.Context, target Cluster, location string, options cluster.ApplyOptions) (*AppliedRelease, error) {
	b, err := c.readBundle(ctx, location)
	if err != nil {
		return nil, err
	}
	config, err := target.restConfig()
	if err != nil {
		return nil, err
	}
	applied := &AppliedRelease{Release: identify(b), DryRun: options.DryRun, Changes: []cluster.Change{}}
	if options.Holder == "" {
		options.Holder, _ = os.Hostname() // the name appears only in messages
	}
	options.GenerateSecrets = builder.GenerateSecrets
	options.Observe = func(e event.Event) {
		if change, ok := e.(cluster.Change); ok {
			applied.Changes = append(applied.Changes, change)
		}
		c.Observe.Send(e)
	}
	if err := cluster.Apply(ctx, config, b, options); err != nil {
		return nil, err
	}
	slices.SortStableFunc(applied.Changes, func(a, b cluster.Change) int { return cmp.Compare(a.Component, b.Component) })
	return applied, nil
}

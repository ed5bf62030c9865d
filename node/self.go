package node

import (
	"context"
	"slices"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/node/internal/system"
)

// sparing is a host that leaves one unit running, since to stop it would cut off the change that is under way.
type sparing struct {
	system.Host
	unit string
}

func (s sparing) Stop(ctx context.Context, service bundle.Service) error {
	if service.Name == s.unit {
		return nil
	}
	return s.Host.Stop(ctx, service)
}

func (s sparing) Restart(ctx context.Context, service bundle.Service) error {
	if service.Name == s.unit {
		return nil
	}
	return s.Host.Restart(ctx, service)
}

func (s sparing) WaitHealthy(ctx context.Context, services []bundle.Service) error {
	return s.Host.WaitHealthy(ctx, slices.DeleteFunc(slices.Clone(services), func(service bundle.Service) bool { return service.Name == s.unit }))
}

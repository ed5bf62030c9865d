package node

import (
	"context"
	"slices"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/node/internal/system"
)

// skipUnit is a host that never stops or restarts one unit, because that would kill the process that is making the change.
type skipUnit struct {
	system.Host
	unit string
}

func (s skipUnit) Stop(ctx context.Context, service bundle.Service) error {
	if service.Name == s.unit {
		return nil
	}
	return s.Host.Stop(ctx, service)
}

func (s skipUnit) Restart(ctx context.Context, service bundle.Service) error {
	if service.Name == s.unit {
		return nil
	}
	return s.Host.Restart(ctx, service)
}

func (s skipUnit) WaitHealthy(ctx context.Context, services []bundle.Service) error {
	others := slices.DeleteFunc(slices.Clone(services), func(service bundle.Service) bool { return service.Name == s.unit })
	return s.Host.WaitHealthy(ctx, others)
}

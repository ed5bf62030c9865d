package rollout

import (
	"context"
	"fmt"

	"github.com/waybill-dev/waybill/internal/kube"
)

// describeCertificates puts the state of the host's certificates in a report.
func (a *agent) describeCertificates(r *report) {
	if a.Certificates != nil {
		r.CertificatesEnd, r.Warning = a.Certificates()
	}
}

// reportCertificates keeps the report's certificates up to date. They are renewed by others, also while the agent waits months for a slot.
func (a *agent) reportCertificates(ctx context.Context) {
	for a.Certificates != nil && kube.Sleep(ctx, taskInterval) == nil {
		node := a.self.Get(a.Node)
		if node == nil || node.report.State == "" {
			continue
		}
		_, err := editNode(ctx, a.client, node, func(_ *nodeInfo, r *report, _ *kube.NodePatch) error {
			a.describeCertificates(r)
			return nil
		})
		if err != nil && ctx.Err() == nil {
			a.warn(fmt.Errorf("reporting the certificates: %w", err))
		}
	}
}

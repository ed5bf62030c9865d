package pipeline

import (
	"context"
	"errors"

	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/registry/signature"
	"github.com/waybill-dev/waybill/registry/signing"
)

// A VerifiedSignature describes the accepted signature of a release.
type VerifiedSignature struct {
	Signer      string           `json:"signer"`
	Fingerprint string           `json:"fingerprint,omitempty"`
	Format      signature.Format `json:"format"`
	// ChartSigned reports whether the chart has a signature of its own. This matters only if the chart is used without the bundle,
	// since the bundle holds the chart's digest.
	ChartSigned bool           `json:"chartSigned"`
	Provenance  *signing.Build `json:"provenance,omitempty"`
}

// describeSignature returns nil if no signature is required.
func (o *opener) describeSignature(ctx context.Context, r *registry.Release) (*VerifiedSignature, error) {
	proof := o.proofs[r.Digest]
	if proof == nil {
		return nil, nil
	}
	checked := &VerifiedSignature{Signer: proof.Verifier.String(), Format: proof.Signature.Format()}
	if key, ok := proof.Verifier.(*signature.Key); ok {
		checked.Fingerprint = key.Fingerprint
	}
	build, hidden, err := signing.Inspect(ctx, r, o.signers)
	if hidden {
		const message = "Flux and cosign may not see the signature of %s %s, since other Sigstore bundles are attached to it"
		o.observe.Send(problem.Warnf("", message, r.Name, r.Version).
			WithHint(problem.Hint{To: "sign it again with the same key", Use: "Sign"}))
	}
	if err != nil {
		return nil, err
	}
	chart, err := r.ChartSubject(ctx)
	if err != nil {
		return nil, err
	}
	_, err = signature.Verify(ctx, chart, o.signers)
	checked.Provenance, checked.ChartSigned = build, err == nil
	// A missing signature is not an error, but a failure to read signatures is.
	if errors.Is(err, signature.ErrUntrusted) {
		return checked, nil
	}
	return checked, err
}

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
	set, err := signature.List(ctx, r.Subject())
	if err != nil {
		return nil, err
	}
	if bundles := set.Only(signature.SigstoreBundle); bundles.Len() > 0 {
		seen, err := isTrusted(bundles.Verify(ctx, o.signers))
		if err != nil {
			return nil, err
		}
		if !seen {
			const message = "Flux and cosign may not see the signature of %s %s, since other Sigstore bundles are attached to it"
			o.observe.Send(problem.Warnf("", message, r.Name, r.Version).
				WithHint(problem.Hint{To: "sign it again with the same key", Use: "Sign"}))
		}
	}
	checked.Provenance, err = readProvenance(ctx, set, o.signers)
	if err != nil {
		return nil, err
	}
	chart, err := r.ChartSubject(ctx)
	if err != nil {
		return nil, err
	}
	checked.ChartSigned, err = isTrusted(signature.Verify(ctx, chart, o.signers))
	return checked, err
}

// readProvenance returns nil if the release has no provenance, or only one that another tool wrote.
func readProvenance(ctx context.Context, set *signature.Set, signers []signature.Verifier) (*signing.Build, error) {
	proof, err := set.Provenance(ctx, signers)
	if found, err := isTrusted(proof, err); !found {
		return nil, err
	}
	if build, err := signing.ParseProvenance(proof.Predicate); err == nil {
		return &build, nil
	}
	return nil, nil
}

// isTrusted interprets the result of a verification. A missing signature is not an error, but a failure to read signatures is.
func isTrusted(proof *signature.Proof, err error) (bool, error) {
	if errors.Is(err, signature.ErrUntrusted) {
		return false, nil
	}
	return proof != nil, err
}

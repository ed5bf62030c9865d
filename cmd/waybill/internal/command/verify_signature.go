package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/registry/signature"
	"github.com/waybill-dev/waybill/registry/signing"
)

// A checkedSignature is what `waybill verify` says of a release that a trusted signer signed.
type checkedSignature struct {
	Signer      string           `json:"signer"`
	Fingerprint string           `json:"fingerprint,omitempty"`
	Format      signature.Format `json:"format"`
	// ChartSigned matters only to those who take the chart by itself. The bundle names its digest.
	ChartSigned bool           `json:"chartSigned"`
	Provenance  *signing.Build `json:"provenance,omitempty"`
}

// describe returns nil if no signature was asked for.
func (f *keyFlags) describe(cmd *cobra.Command, r *registry.Release) (*checkedSignature, error) {
	ctx, proof := cmd.Context(), f.proofs[r.Digest]
	if proof == nil {
		return nil, nil
	}
	checked := &checkedSignature{Signer: proof.Verifier.String(), Format: proof.Signature.Format()}
	if key, ok := proof.Verifier.(*signature.Key); ok {
		checked.Fingerprint = key.Fingerprint
	}
	set, err := signature.List(ctx, r.Subject())
	if err != nil {
		return nil, err
	}
	if bundles := set.Only(signature.SigstoreBundle); bundles.Len() > 0 {
		seen, err := trusted(bundles.Verify(ctx, f.signers))
		if err != nil {
			return nil, err
		}
		if !seen {
			fmt.Fprintf(cmd.ErrOrStderr(), "warning: Flux and cosign may not see the signature of %s %s, as other Sigstore bundles are attached; "+
				"run `waybill sign` again with that key\n", r.Name, r.Version)
		}
	}
	if checked.Provenance, err = readProvenance(ctx, set, f.signers); err != nil {
		return nil, err
	}
	chart, err := r.ChartSubject(ctx)
	if err != nil {
		return nil, err
	}
	checked.ChartSigned, err = trusted(signature.Verify(ctx, chart, f.signers))
	return checked, err
}

// readProvenance returns nil where there is none, or only another builder's.
func readProvenance(ctx context.Context, set *signature.Set, signers []signature.Verifier) (*signing.Build, error) {
	proof, err := set.Provenance(ctx, signers)
	if found, err := trusted(proof, err); !found {
		return nil, err
	}
	if build, err := signing.ParseProvenance(proof.Predicate); err == nil {
		return &build, nil
	}
	return nil, nil
}

// trusted tells a missing signature from a failure to look.
func trusted(proof *signature.Proof, err error) (bool, error) {
	if errors.Is(err, signature.ErrUntrusted) {
		return false, nil
	}
	return proof != nil, err
}

func (c *checkedSignature) print(w io.Writer) {
	if c == nil {
		fmt.Fprintln(w, "  signature: not checked; pass --key")
		return
	}
	chart := "the chart is signed too"
	if !c.ChartSigned {
		chart = "the chart has no signature of its own"
	}
	fmt.Fprintf(w, "  signature: by %s, in the %s format; %s\n", c.Signer, c.Format, chart)
	if p := c.Provenance; p != nil {
		fmt.Fprintf(w, "  provenance: Waybill %s at %s", p.Version, p.Time.Format(time.RFC3339))
		if p.Source.Revision != "" {
			fmt.Fprint(w, ", from revision ", p.Source.Revision)
		}
		if p.Source.URI != "" {
			fmt.Fprint(w, " of ", p.Source.URI)
		}
		if p.Source.Modified {
			fmt.Fprint(w, ", with local changes")
		}
		fmt.Fprintln(w)
	}
}

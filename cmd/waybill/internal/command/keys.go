package command

import (
	"context"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/internal/textfile"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/registry/signature"
	"github.com/waybill-dev/waybill/registry/signing"
)

// keyFlags are the flags of every command that can check who signed a release.
type keyFlags struct {
	keys        []string
	identity    signing.Identity
	trustedRoot string

	signers []signature.Verifier
	// proofs holds, by digest, the signature that let each release through.
	proofs map[v1.Hash]*signature.Proof
}

var keylessFlags = []string{"certificate-identity", "certificate-identity-regexp", "certificate-oidc-issuer", "trusted-root"}

func (f *keyFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.keys, "key", nil, "require a signature by the public key in this `file` or env://VARIABLE (may repeat; any one suffices)")
	flags.StringVar(&f.identity.Subject, "certificate-identity", "", "accept a keyless signature by this `identity`")
	flags.StringVar(&f.identity.SubjectPattern, "certificate-identity-regexp", "", "the same, as a `pattern` that matches the whole identity")
	flags.StringVar(&f.identity.Issuer, "certificate-oidc-issuer", "", "the `URL` of the keyless identity's issuer")
	flags.StringVar(&f.trustedRoot, "trusted-root", "", "the Sigstore trusted_root.json `file` for keyless signatures")
	cmd.MarkFlagsMutuallyExclusive("certificate-identity", "certificate-identity-regexp")
}

// open returns the release in a place, which the caller closes. If the flags name any signer,
// its signature is checked before its content is read, and its chart is compared with its digest.
func (f *keyFlags) open(cmd *cobra.Command, connection *connectionFlags, place string) (*registry.Release, error) {
	client, err := connection.client()
	if err != nil {
		return nil, err
	}
	checks, err := f.checks(cmd)
	if err != nil {
		return nil, err
	}
	release, err := client.Open(cmd.Context(), place, checks...)
	if err != nil {
		return nil, err
	}
	if err := f.accept(cmd, release); err != nil {
		release.Close()
		return nil, err
	}
	return release, nil
}

// checks returns what registry.Client.Open needs to refuse a release that no named signer signed.
func (f *keyFlags) checks(cmd *cobra.Command) (checks []registry.Check, err error) {
	if f.signers, err = signature.LoadKeys(f.keys...); err != nil {
		return nil, err
	}
	// A flag that an unset variable left empty must not switch the check off.
	if slices.ContainsFunc(keylessFlags, cmd.Flags().Changed) {
		signer, err := f.keyless()
		if err != nil {
			return nil, err
		}
		f.signers = append(f.signers, signer)
	}
	if len(f.signers) == 0 {
		return nil, nil
	}
	f.proofs = map[v1.Hash]*signature.Proof{}
	return []registry.Check{func(ctx context.Context, bundle *registry.Subject) (err error) {
		f.proofs[bundle.Digest], err = signature.Verify(ctx, bundle, f.signers)
		return err
	}}, nil
}

func (f *keyFlags) keyless() (signature.Verifier, error) {
	if f.identity.Subject+f.identity.SubjectPattern == "" || f.identity.Issuer == "" || f.trustedRoot == "" {
		return nil, problem.BadInputf("a keyless signature needs all of --certificate-identity, --certificate-oidc-issuer and --trusted-root")
	}
	const maxSize = 4 << 20
	text, problems := textfile.ReadFile(f.trustedRoot, maxSize)
	if problems.Failed() {
		return nil, problems.Err()
	}
	signer, err := signing.Keyless(f.identity, []byte(text))
	if err != nil {
		return nil, fmt.Errorf("keyless with %s: %w", f.trustedRoot, err)
	}
	return signer, nil
}

// accept compares the chart of each release that was checked with its digest, and says who signed it.
func (f *keyFlags) accept(cmd *cobra.Command, releases ...*registry.Release) error {
	for _, r := range releases {
		if proof := f.proofs[r.Digest]; proof != nil {
			if err := r.CheckChart(cmd.Context()); err != nil {
				return err
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "%s %s is signed by %s\n", r.Name, r.Version, proof.Verifier)
		}
	}
	return nil
}

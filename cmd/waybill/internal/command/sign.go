package command

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/cmd/internal/cli"
	"github.com/waybill-dev/waybill/internal/textfile"
	"github.com/waybill-dev/waybill/pipeline"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/signature"
	"github.com/waybill-dev/waybill/registry/signing"
)

type signedRelease struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Digest  string `json:"digest"`
	// Keys holds a report for each key.
	Keys []signedByKey `json:"keys"`
}

type signedByKey struct {
	Fingerprint string `json:"fingerprint"`
	*signing.Report
}

func newSign() *cobra.Command {
	var (
		connection connectionFlags
		output     cli.Output
		signer     signFlags
	)
	cmd := &cobra.Command{
		Use:   "sign BUNDLE --key KEY",
		Short: "Sign a release's bundle and chart, and attach their provenance",
		Long: `Add a cosign signature and SLSA provenance to the bundle and the chart of one release, in a
folder or a registry. The release's digest stays the same, and nothing goes to a public log.

Signing again with the same key changes nothing; another key adds its own signature.
The provenance names a source only if --source-revision or --source-uri does.
The key's password is COSIGN_PASSWORD, or is asked for.`,
		Example: `  # Sign a build
  waybill sign dist/platform-1.4.0 --key cosign.key

  # In CI, with the key's text in a variable
  waybill sign dist/platform-1.4.0 --key env://COSIGN_KEY

  # Rotate: add the next key's signature to a published release
  waybill sign oci://registry.example.com/k8s/platform-bundle@$DIGEST --key keys/next/cosign.key`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(signer.references) == 0 {
				return problem.BadInputf("pass --key with a private key, such as the cosign.key that `waybill keygen` writes")
			}
			client, err := connection.client()
			if err != nil {
				return err
			}
			release, err := client.Open(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			defer release.Close()
			if err := signer.load(cmd); err != nil {
				return err
			}
			reports, err := signer.Sign(cmd.Context(), release)
			if err != nil {
				return err
			}
			warnOfHiddenSignatures(cmd, release.Name, release.Version, reports)
			signed := signedRelease{Name: release.Name, Version: release.Version, Digest: release.Digest.String()}
			for i, report := range reports {
				signed.Keys = append(signed.Keys, signedByKey{signer.Keys[i].Public.Fingerprint, report})
			}
			return output.Print(cmd.OutOrStdout(), map[string][]signedRelease{"releases": {signed}}, func(w io.Writer) {
				for i, key := range signed.Keys {
					state := "is now signed"
					if !key.Changed {
						state = "was signed already"
					}
					fmt.Fprintf(w, "%s %s %s %s by %s\n", signed.Name, signed.Version, signed.Digest, state, signer.Keys[i].Public)
				}
			})
		},
	}
	signer.addTo(cmd)
	connection.addTo(cmd)
	output.AddTo(cmd)
	return cmd
}

// signFlags are the flags of a command that signs.
type signFlags struct {
	references []string
	newFormat  bool
	// Signer is complete after load.
	pipeline.Signer
}

func (f *signFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.references, "key", nil, "sign with the private key in this `file` or env://VARIABLE (may repeat)")
	flags.BoolVar(&f.newFormat, "new-bundle-format", false, "write Sigstore bundles, as cosign 3 does, and not the format that every verifier reads")
	flags.StringVar(&f.Source.Revision, "source-revision", "",
		"the `commit` that the provenance names (default for build: from Git or the CI system)")
	flags.StringVar(&f.Source.URI, "source-uri", "",
		"the `URL` of the source that the provenance names (default for build: from Git or the CI system)")
}

// load decrypts the keys.
func (f *signFlags) load(cmd *cobra.Command) error {
	f.Version = cli.Version()
	if f.newFormat {
		f.Format = signature.SigstoreBundle
	}
	for _, reference := range f.references {
		text, err := textfile.ReadKey(reference)
		if err != nil {
			return err
		}
		key, err := signing.ParsePrivateKey(reference, text, func() ([]byte, error) { return keyPassword(cmd, reference) })
		if err != nil {
			return err
		}
		f.Keys = append(f.Keys, key)
	}
	return nil
}

func warnOfHiddenSignatures(cmd *cobra.Command, name, version string, reports []*signing.Report) {
	if slices.ContainsFunc(reports, func(r *signing.Report) bool { return r.HidesOthers }) {
		fmt.Fprintf(cmd.ErrOrStderr(), "warning: beside a Sigstore bundle, Flux and cosign no longer see the other keys' signatures of %s %s; "+
			"sign it again with each key that is still in use\n", name, version)
	}
}

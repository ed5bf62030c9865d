package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/cmd/internal/cli"
	"github.com/waybill-dev/waybill/pipeline"
	"github.com/waybill-dev/waybill/registry/signature"
)

func newSign() *cobra.Command {
	var (
		common clientFlags
		signer signFlags
		output cli.Output
	)
	cmd := &cobra.Command{
		Use:   "sign BUNDLE --key KEY",
		Short: "Sign a release's bundle and chart, and attach their provenance",
		Long: `Sign adds a cosign signature and SLSA provenance to the bundle and the chart of one release,
in a folder or a registry. The release's digest does not change, and nothing is sent to a
transparency log.

Signing again with the same key changes nothing. Signing with another key adds a signature.
The provenance names a source only if you pass --source-revision or --source-uri.
The key's password is read from COSIGN_PASSWORD. If that is not set, sign asks for it.`,
		Example: `  # Sign a build
  waybill sign dist/platform-1.4.0 --key cosign.key

  # In CI, with the key's text in a variable
  waybill sign dist/platform-1.4.0 --key env://COSIGN_KEY

  # Rotate: add the next key's signature to a published release
  waybill sign oci://registry.example.com/k8s/platform-bundle@$DIGEST --key keys/next/cosign.key`,
		Args: cobra.ExactArgs(1),
	}
	signer.addTo(cmd)
	common.addRegistryFlags(cmd)
	output.AddTo(cmd)
	return common.run(cmd, func(client pipeline.Client, args []string) error {
		signed, err := client.Sign(cmd.Context(), args[0], signer.options(cmd))
		if err != nil {
			return err
		}
		return output.Print(cmd.OutOrStdout(), map[string][]*pipeline.SignedRelease{"releases": {signed}}, func(w io.Writer) {
			for _, report := range signed.Keys {
				state := "is now signed"
				if !report.Changed {
					state = "was signed already"
				}
				fmt.Fprintf(w, "%s %s %s %s by %s\n", signed.Name, signed.Version, signed.Digest, state, report.Key)
			}
		})
	})
}

// signFlags are the flags of a command that signs.
type signFlags struct {
	given     pipeline.SignOptions
	newFormat bool
}

func (f *signFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.given.Keys, "key", nil, "sign with the private key in this `file` or env://VARIABLE (may repeat)")
	flags.BoolVar(&f.newFormat, "new-bundle-format", false,
		"write Sigstore bundles, as cosign 3 does, instead of the older format that every verifier reads")
	flags.StringVar(&f.given.Source.Revision, "source-revision", "",
		"the `commit` that the provenance names (default for build: from Git or the CI system)")
	flags.StringVar(&f.given.Source.URI, "source-uri", "",
		"the `URL` of the source that the provenance names (default for build: from Git or the CI system)")
}

func (f *signFlags) options(cmd *cobra.Command) pipeline.SignOptions {
	options := f.given
	options.Version = cli.Version()
	options.Password = func(key string) ([]byte, error) { return keyPassword(cmd, key) }
	if f.newFormat {
		options.Format = signature.SigstoreBundle
	}
	return options
}

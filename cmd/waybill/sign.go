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
	cmd := newCommand(&cobra.Command{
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
	}, registryFlags, outputFlag)
	signer := addSignFlags(cmd)
	return cmd.run(func(args []string) error {
		signed, err := cmd.client.Sign(cmd.Context(), args[0], signer())
		if err != nil {
			return err
		}
		return cmd.print(map[string][]*pipeline.SignedRelease{"releases": {signed}}, func(w io.Writer) {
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

// addSignFlags adds the flags of a command that signs, and returns a function that reads them.
func addSignFlags(cmd *command) func() pipeline.SignOptions {
	options := pipeline.SignOptions{Version: cli.Version()}
	options.Password = func(key string) ([]byte, error) { return keyPassword(cmd.Command, key) }
	flags := cmd.Flags()
	flags.StringArrayVar(&options.Keys, "key", nil, "sign with the private key in this `file` or env://VARIABLE (may repeat)")
	newFormat := flags.Bool("new-bundle-format", false,
		"write Sigstore bundles, as cosign 3 does, instead of the older format that every verifier reads")
	flags.StringVar(&options.Source.Revision, "source-revision", "",
		"the `commit` that the provenance names (default for build: from Git or the CI system)")
	flags.StringVar(&options.Source.URI, "source-uri", "",
		"the `URL` of the source that the provenance names (default for build: from Git or the CI system)")
	return func() pipeline.SignOptions {
		if *newFormat {
			options.Format = signature.SigstoreBundle
		}
		return options
	}
}

package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/cmd/internal/cli"
	"github.com/waybill-dev/waybill/pipeline"
)

func newKeygen() *cobra.Command {
	var (
		common clientFlags
		output cli.Output
		out    string
	)
	cmd := &cobra.Command{
		Use:   "keygen",
		Short: "Make a key pair for signing releases",
		Long: `Keygen writes a private key to cosign.key and its public key to cosign.pub, in cosign's
format. The private key is encrypted with the password in COSIGN_PASSWORD. If that is not
set, keygen asks for one. It never replaces an existing file.`,
		Example: `  # Make a pair in this folder
  waybill keygen

  # Make the next pair, for a rotation
  waybill keygen --out keys/next`,
		Args: cobra.NoArgs,
	}
	cmd.Flags().StringVar(&out, "out", ".", "the `folder` to write into")
	output.AddTo(cmd)
	return common.run(cmd, func(client pipeline.Client, _ []string) error {
		pair, err := client.Keygen(cmd.Context(), out, func() ([]byte, error) { return newPassword(cmd) })
		if err != nil {
			return err
		}
		return output.Print(cmd.OutOrStdout(), pair, func(w io.Writer) {
			fmt.Fprintf(w, "private key\t%s\npublic key\t%s\nfingerprint\t%s\n", pair.Private, pair.Public, pair.Fingerprint)
		})
	})
}

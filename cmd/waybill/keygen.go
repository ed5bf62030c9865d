package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"
)

func newKeygen() *cobra.Command {
	cmd := newCommand(&cobra.Command{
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
	}, outputFlag)
	out := cmd.Flags().String("out", ".", "the `folder` to write into")
	return cmd.run(func(_ []string) error {
		pair, err := cmd.client.Keygen(cmd.Context(), *out, func() ([]byte, error) { return newPassword(cmd.Command) })
		if err != nil {
			return err
		}
		return cmd.print(pair, func(w io.Writer) {
			fmt.Fprintf(w, "private key\t%s\npublic key\t%s\nfingerprint\t%s\n", pair.Private, pair.Public, pair.Fingerprint)
		})
	})
}

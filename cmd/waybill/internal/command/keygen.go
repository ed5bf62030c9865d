package command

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
		Long: `Write cosign.key, the private key, and cosign.pub, as cosign does. The private key is
encrypted with the password in COSIGN_PASSWORD, or with one that is asked for.
No file is ever replaced.`,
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

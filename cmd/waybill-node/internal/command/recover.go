package command

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/node"
)

func newRecover() *cobra.Command {
	var (
		host    hostFlags
		options node.RecoverOptions
	)
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Finish or undo a change that was cut off",
		Long:  "Finish or undo a change that was cut off, with no network. A host runs this by itself at each boot.",
		Example: `  # After the connection dropped in the middle of an apply
  waybill-node recover

  # From a rescue system, on the host's mounted disk; its next boot does the rest
  waybill-node recover --root /mnt/host --files-only`,
		Args: cobra.NoArgs,
		RunE: host.withAgent(func(cmd *cobra.Command, agent *node.Node, _ string) error {
			names, err := agent.Recover(cmd.Context(), options)
			if err != nil {
				return err
			}
			return host.output.Print(cmd.OutOrStdout(), map[string][]string{"releases": names}, func(w io.Writer) {
				switch {
				case len(names) == 0:
					fmt.Fprintln(w, "Nothing was interrupted.")
				case options.FilesOnly:
					fmt.Fprintf(w, "The files of %s are in order; restarts are pending.\n", strings.Join(names, ", "))
				default:
					fmt.Fprintf(w, "Recovered %s; `waybill-node status` says where the host is.\n", strings.Join(names, ", "))
				}
			})
		}),
	}
	cmd.Flags().BoolVar(&options.FilesOnly, "files-only", false, "put the files in order, and leave the restarts pending")
	host.addTo(cmd)
	host.addTimeoutTo(cmd)
	return cmd
}

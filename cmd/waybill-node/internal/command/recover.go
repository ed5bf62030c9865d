package command

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/agent"
)

func newRecover() *cobra.Command {
	var (
		host      hostFlags
		filesOnly bool
	)
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Finish or undo an interrupted change",
		Long:  "Finish or undo an interrupted change, with no network. A host runs this by itself at each boot.",
		Example: `  # After the connection dropped in the middle of an apply
  waybill-node recover

  # From a rescue system, on the host's mounted disk; its next boot does the rest
  waybill-node recover --root /mnt/host --files-only`,
		Args: cobra.NoArgs,
		RunE: host.withAgent(func(cmd *cobra.Command, a *agent.Agent, _ string) error {
			names, err := a.Recover(cmd.Context(), filesOnly)
			if err != nil {
				return err
			}
			return host.output.Print(cmd.OutOrStdout(), map[string][]string{"releases": names}, func(w io.Writer) {
				switch {
				case len(names) == 0:
					fmt.Fprintln(w, "Nothing was interrupted.")
				case filesOnly:
					fmt.Fprintf(w, "The files of %s are in order; restarts are pending.\n", strings.Join(names, ", "))
				default:
					fmt.Fprintf(w, "Recovered %s; `waybill-node status` shows what the host runs.\n", strings.Join(names, ", "))
				}
			})
		}),
	}
	cmd.Flags().BoolVar(&filesOnly, "files-only", false, "write only the files, and leave the restarts pending")
	host.addTo(cmd)
	host.addTimeoutTo(cmd)
	return cmd
}

package command

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/agent"
	"github.com/waybill-dev/waybill/node"
)

func newUninstall() *cobra.Command {
	var (
		host    hostFlags
		options node.ChangeOptions
	)
	cmd := &cobra.Command{
		Use:   "uninstall [RELEASE]",
		Short: "Remove a release's files, and put back what it adopted",
		Long:  "Remove a release's files and generations, and put back what it adopted. Certificates and data stay.",
		Example: `  # See what it would remove, then do it
  waybill-node uninstall --dry-run
  waybill-node uninstall

  # On a host with several releases
  waybill-node uninstall monitoring`,
		Args: cobra.MaximumNArgs(1),
		RunE: host.withAgent(func(cmd *cobra.Command, a *agent.Agent, name string) error {
			options.Name = name
			result, err := a.Uninstall(cmd.Context(), options)
			if err != nil {
				return err
			}
			if result.Name == "" {
				return host.output.Print(cmd.OutOrStdout(), result, func(w io.Writer) { fmt.Fprintln(w, "Nothing is left to uninstall.") })
			}
			return host.printResult(cmd, result)
		}),
	}
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, dryRunUsage)
	cmd.Flags().BoolVar(&options.Force, "force", false, forceUsage)
	host.addTo(cmd)
	host.addTimeoutTo(cmd)
	return cmd
}

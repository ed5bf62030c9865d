package command

import (
	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/agent"
	"github.com/waybill-dev/waybill/node"
)

func newRollback() *cobra.Command {
	var (
		host    hostFlags
		options node.ChangeOptions
	)
	cmd := &cobra.Command{
		Use:   "rollback [RELEASE]",
		Short: "Go back to the generation before the current one",
		Long:  "Go back to the generation before the current one, with no network. Run it again to go further back.",
		Example: `  # See what it would change, then do it
  waybill-node rollback --dry-run
  waybill-node rollback

  # On a host with several releases
  waybill-node rollback platform`,
		Args: cobra.MaximumNArgs(1),
		RunE: host.withAgent(func(cmd *cobra.Command, a *agent.Agent, name string) error {
			options.Name = name
			result, err := a.Rollback(cmd.Context(), options)
			if err != nil {
				return err
			}
			return host.printResult(cmd, result)
		}),
	}
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, dryRunUsage)
	cmd.Flags().BoolVar(&options.Adopt, "adopt", false, adoptUsage)
	cmd.Flags().BoolVar(&options.Force, "force", false, forceUsage)
	host.addTo(cmd)
	host.addTimeoutTo(cmd)
	return cmd
}

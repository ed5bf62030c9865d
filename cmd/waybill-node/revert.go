package main

import (
	"fmt"
	"io"
	"strings"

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
			result, err := a.Rollback(cmd.Context(), name, options)
			if err != nil {
				return err
			}
			return host.printResult(cmd, result)
		}),
	}
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, dryRunUsage)
	cmd.Flags().BoolVar(&options.Adopt, "adopt", false, adoptUsage)
	cmd.Flags().BoolVar(&options.Force, "force", false, forceUsage)
	return host.addWithTimeoutTo(cmd)
}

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
			result, err := a.Uninstall(cmd.Context(), name, options)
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
	return host.addWithTimeoutTo(cmd)
}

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
			names, err := a.Node.Recover(cmd.Context(), filesOnly)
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
	return host.addWithTimeoutTo(cmd)
}

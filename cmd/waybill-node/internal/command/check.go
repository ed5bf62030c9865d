package command

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/agent"
	"github.com/waybill-dev/waybill/node"
	"github.com/waybill-dev/waybill/problem"
)

func newCheck() *cobra.Command {
	var (
		host    hostFlags
		options node.ChangeOptions
		repair  bool
	)
	cmd := &cobra.Command{
		Use:   "check [RELEASE]",
		Short: "Find files that differ from what was applied",
		Long:  "Find files that differ from what was applied, with no network. Drift exits with 3.",
		Example: `  waybill-node check

  # Repair the files, or finish an interrupted apply
  waybill-node check --repair`,
		Args: cobra.MaximumNArgs(1),
		RunE: host.withAgent(func(cmd *cobra.Command, a *agent.Agent, name string) error {
			options.Name = name
			var (
				reports []node.Report
				err     error
			)
			if repair {
				reports, err = a.Repair(cmd.Context(), options)
			} else {
				reports, err = a.Check(cmd.Context(), name)
			}
			if err != nil {
				return err
			}
			err = host.output.Print(cmd.OutOrStdout(), map[string][]node.Report{"releases": reports}, func(w io.Writer) {
				if len(reports) == 0 {
					fmt.Fprintln(w, "No release is applied.")
				}
				for _, report := range reports {
					host.writeReport(w, report)
				}
			})
			if !repair && slices.ContainsFunc(reports, func(r node.Report) bool { return len(r.Drift) > 0 }) {
				return problem.Refusedf("the host has drifted; --repair restores the files")
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&repair, "repair", false, "restore the files that have drifted, keeping a copy of what was changed by hand")
	cmd.Flags().BoolVar(&options.Adopt, "adopt", false, "with --repair, switch off drop-ins that no release owns")
	host.addTo(cmd)
	host.addTimeoutTo(cmd)
	return cmd
}

func (f *hostFlags) writeReport(w io.Writer, report node.Report) {
	switch {
	case report.Repair != nil:
		f.writeResult(w, report.Repair)
	case len(report.Drift) == 0:
		fmt.Fprintf(w, "%s %s is as it was applied.\n", report.Name, report.Version)
	default:
		fmt.Fprintf(w, "%s %s has drifted:\n", report.Name, report.Version)
		for _, drift := range report.Drift {
			fmt.Fprintf(w, "  %s\t%s\n", cmp.Or(drift.Path, drift.Service, report.Name), drift.Message)
		}
	}
}

package command

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/pipeline"
	"github.com/waybill-dev/waybill/problem"
)

func newLock() *cobra.Command {
	var (
		input      inputFlags
		connection connectionFlags
		options    pipeline.LockOptions
	)
	cmd := &cobra.Command{
		Use:   "lock FILE...",
		Short: "Pin a release's images, charts and components by digest",
		Long: `Lock resolves what the lock beside each FILE lacks, and drops what no FILE needs.
What is pinned already stays as it is, unless you pass --update.`,
		Example: `  # Write or complete platform.lock
  waybill lock platform.yaml

  # Follow tags that have moved upstream
  waybill lock platform.yaml --update

  # One lock for several releases, with their remote charts kept beside it
  waybill lock clusters/*.yaml --lock clusters/all.lock --vendor`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, files []string) error {
			if err := mistakenFiles(files).Err(); err != nil {
				return err
			}
			b, err := newBuilder(&connection)
			if err != nil {
				return err
			}
			options.Warn = func(problems problem.List) { printProblems(cmd, problems) }
			report, err := pipeline.Lock(cmd.Context(), b, input.inputs(cmd, files), options)
			if err != nil {
				return err
			}
			if len(report.Written) == 0 {
				fmt.Fprintln(cmd.ErrOrStderr(), "the lock is up to date")
			}
			printLocks(cmd, report)
			return nil
		},
	}
	cmd.Flags().BoolVar(&options.Update, "update", false, "resolve everything again")
	cmd.Flags().BoolVar(&options.Vendor, "vendor", false, "keep remote charts in a folder beside the lock")
	input.addTo(cmd)
	input.addLockTo(cmd)
	connection.addTo(cmd)
	connection.addUpstreamTo(cmd)
	return cmd
}

func printLocks(cmd *cobra.Command, report *pipeline.Report) {
	for _, path := range report.Written {
		fmt.Fprintln(cmd.ErrOrStderr(), "wrote", path)
	}
	for _, path := range report.Removed {
		fmt.Fprintln(cmd.ErrOrStderr(), "removed", path)
	}
}

package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/pipeline"
)

func newLock() *cobra.Command {
	var options builder.LockOptions
	cmd := newCommand(&cobra.Command{
		Use:   "lock FILE...",
		Short: "Pin a release's images, charts and components by digest",
		Long: `Lock pins the images and charts that are missing from the lock beside each FILE, and removes
the pins that no FILE needs. Existing pins do not change, unless you pass --update.`,
		Example: `  # Write or complete platform.lock
  waybill lock platform.yaml

  # Follow tags that have moved upstream
  waybill lock platform.yaml --update

  # One lock for several releases, with copies of their remote charts beside it
  waybill lock clusters/*.yaml --lock clusters/all.lock --vendor`,
		Args: cobra.MinimumNArgs(1),
	}, registryFlags, upstreamFlags, inputFlags, lockFlag)
	cmd.Flags().BoolVar(&options.Update, "update", false, "resolve every tag and chart version again")
	cmd.Flags().BoolVar(&options.Vendor, "vendor", false, "keep copies of remote charts in a folder beside the lock")
	return cmd.run(func(args []string) error {
		report, err := cmd.client.Lock(cmd.Context(), cmd.inputs(args), options)
		if err != nil {
			return err
		}
		if len(report.Written) == 0 {
			fmt.Fprintln(cmd.ErrOrStderr(), "the lock is up to date")
		}
		printLocks(cmd.Command, report)
		return nil
	})
}

func printLocks(cmd *cobra.Command, report *pipeline.BuildReport) {
	for _, path := range report.Written {
		fmt.Fprintln(cmd.ErrOrStderr(), "wrote", path)
	}
	for _, path := range report.Removed {
		fmt.Fprintln(cmd.ErrOrStderr(), "removed", path)
	}
}

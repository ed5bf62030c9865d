package command

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/cmd/internal/cli"
	"github.com/waybill-dev/waybill/pipeline"
	"github.com/waybill-dev/waybill/problem"
)

func newBuild() *cobra.Command {
	var (
		input      inputFlags
		connection connectionFlags
		output     cli.Output
		signer     signFlags
		options    pipeline.BuildOptions
		pinning    pinningFlags
	)
	cmd := &cobra.Command{
		Use:   "build FILE...",
		Short: "Build a bundle and a chart from each release file",
		Long: `Build writes OUT/NAME-VERSION/, an OCI layout with the bundle and the chart, and
the chart again as OUT/NAME-VERSION.tgz. It adds to the lock what the lock lacks.
The same labels and lock always give the same digest.

An earlier output with that digest keeps its signatures. One that is signed is not
replaced by a build that is not, unless you pass --force.`,
		Example: `  # Build, and pin what is not pinned yet
  waybill build platform.yaml

  # In CI: use the reviewed lock and no network
  waybill build --locked platform.yaml edge.yaml

  # Build and sign in one step
  waybill build --locked platform.yaml --key env://COSIGN_KEY

  # Try a change quickly, as a draft whose images go by tag
  waybill build platform.yaml --unpinned --set auto_healing_enabled=true

  # Resolve images through the site's pull-through cache
  waybill build platform.yaml --images-from oci://cache.example.com/upstream`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, files []string) error {
			if err := mistakenFiles(files).Err(); err != nil {
				return err
			}
			if err := signer.load(cmd); err != nil {
				return err
			}
			b, err := newBuilder(&connection)
			if err != nil {
				return err
			}
			options.Pinning, options.Signer = pinning.value(), signer.Signer
			options.Warn = func(problems problem.List) { printProblems(cmd, problems) }
			report, err := pipeline.Build(cmd.Context(), b, input.inputs(cmd, files), options)
			if err != nil {
				return err
			}
			for _, r := range report.Releases {
				warnOfHiddenSignatures(cmd, r.Name, r.Version, r.Signatures)
			}
			printLocks(cmd, report)
			return output.Print(cmd.OutOrStdout(), map[string][]pipeline.BuiltRelease{"releases": report.Releases}, func(w io.Writer) {
				for _, r := range report.Releases {
					fmt.Fprintf(w, "%s\t%s\n", r.Path, r.Digest)
				}
			})
		},
	}
	cmd.Flags().StringVar(&options.Out, "out", "dist", "the `folder` to write into")
	cmd.Flags().BoolVar(&options.Force, "force", false, "replace an earlier output even if its signatures or images are lost")
	pinning.addTo(cmd)
	input.addTo(cmd)
	input.addLockTo(cmd)
	signer.addTo(cmd)
	connection.addTo(cmd)
	connection.addUpstreamTo(cmd)
	output.AddTo(cmd)
	return cmd
}

package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/cmd/internal/cli"
	"github.com/waybill-dev/waybill/problem"
)

func newDiff() *cobra.Command {
	cmd := newCommand(&cobra.Command{
		Use:   "diff OLD NEW",
		Short: "Show what changes between two releases",
		Long: `Diff compares the labels, components, objects, images and host files of two releases. It
also shows what the change would cause: which services restart in each node group, whether
nodes drain, which immutable fields change, which steps cannot be undone, and how many
bytes must cross an air gap.

OLD and NEW are each a bundle or a release file. A release file is built temporarily, and
its lock is not changed. --labels, --set and --version apply only to NEW.`,
		Example: `  # What would this label do?
  waybill diff platform.yaml platform.yaml --set kube_tag=v1.35.8

  # Compare the published release with the next one, for a pull request
  waybill diff oci://registry.example.com/k8s/platform-bundle:1.4.0 platform.yaml --locked -o markdown

  # Fail a pipeline if a rebuild differs from the release
  waybill diff dist/platform-1.4.0 platform.yaml --exit-code`,
		Args: cobra.ExactArgs(2),
	}, registryFlags, upstreamFlags, inputFlags, lockFlag)
	format := cmd.Flags().StringP("output", "o", "text", "print text, markdown or json")
	exitCode := cmd.Flags().Bool("exit-code", false, "exit with 3 if the releases differ")
	noSize := cmd.Flags().Bool("no-size", false, "do not read image manifests to count the bytes that must cross an air gap")
	cli.Offer(cmd.Command, "output", "text", "markdown", "json")
	pinning := addPinningFlags(cmd)
	return cmd.run(func(args []string) error {
		if !slices.Contains([]string{"text", "markdown", "json"}, *format) {
			return problem.BadInputf("-o takes text, markdown or json, not %q", *format)
		}
		inputs := cmd.inputs(args)
		before, after := inputs[0], inputs[1]
		before.Labels, before.Set, before.Version, before.Strict = nil, nil, "", false
		report, size, err := cmd.client.Diff(cmd.Context(), before, after, pinning(), *noSize)
		if err != nil {
			return err
		}
		w, view := cmd.OutOrStdout(), diffView{report, size}
		switch *format {
		case "json":
			err = cli.PrintJSON(w, view)
		case "markdown":
			_, err = fmt.Fprint(w, view.markdown())
		default:
			_, err = fmt.Fprint(cli.Unescaped(w), view.text(cli.UsesColour(w)))
		}
		if err == nil && *exitCode && report.Changed {
			return problem.Refusedf("the releases differ")
		}
		return err
	})
}

package main

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/cmd/internal/cli"
	"github.com/waybill-dev/waybill/pipeline"
	"github.com/waybill-dev/waybill/problem"
)

func newDiff() *cobra.Command {
	var (
		common   clientFlags
		input    inputFlags
		pinning  pinningFlags
		options  pipeline.DiffOptions
		format   string
		exitCode bool
	)
	cmd := &cobra.Command{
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
	}
	cmd.Flags().StringVarP(&format, "output", "o", "text", "print text, markdown or json")
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "exit with 3 if the releases differ")
	cmd.Flags().BoolVar(&options.NoSize, "no-size", false, "do not read image manifests to count the bytes that must cross an air gap")
	cli.Offer(cmd, "output", "text", "markdown", "json")
	pinning.addTo(cmd)
	input.addTo(cmd)
	input.addLockTo(cmd)
	common.addRegistryFlags(cmd)
	common.addUpstreamFlags(cmd)
	return common.run(cmd, func(client pipeline.Client, args []string) error {
		if !slices.Contains([]string{"text", "markdown", "json"}, format) {
			return problem.BadInputf("-o takes text, markdown or json, not %q", format)
		}
		inputs := input.inputs(cmd, args)
		before, after := inputs[0], inputs[1]
		before.Labels, before.Set, before.Version, before.Strict = nil, nil, "", false
		options.Pinning = pinning.value()
		report, err := client.Diff(cmd.Context(), before, after, options)
		if err != nil {
			return err
		}
		err = printDiff(cmd.OutOrStdout(), report, format)
		if err == nil && exitCode && report.Changed {
			return problem.Refusedf("the releases differ")
		}
		return err
	})
}

func printDiff(w io.Writer, report *pipeline.DiffReport, format string) (err error) {
	switch format {
	case "json":
		err = cli.PrintJSON(w, report)
	case "markdown":
		_, err = fmt.Fprint(w, diffView{report}.markdown())
	default:
		_, err = fmt.Fprint(cli.Unescaped(w), diffView{report}.text(cli.UsesColour(w)))
	}
	return err
}

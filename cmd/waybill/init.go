package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/pipeline"
)

func newInit() *cobra.Command {
	var (
		common        clientFlags
		name, kubeTag string
	)
	cmd := &cobra.Command{
		Use:   "init [FILE]",
		Short: "Write a commented release file to start from",
		Long: `Init writes a release file to FILE, or to standard output if FILE is -. The default FILE
is NAME.yaml. The release is named after FILE, unless you pass --name. Init never replaces
an existing file.`,
		Example: `  # Write platform.yaml, and build a draft of it
  waybill init && waybill build platform.yaml --unpinned

  # Choose the name and the Kubernetes version
  waybill init --name edge --kube-tag v1.35.8`,
		Args: cobra.MaximumNArgs(1),
	}
	cmd.Flags().StringVar(&name, "name", "", "the release's name (default: named after FILE, or else platform)")
	cmd.Flags().StringVar(&kubeTag, "kube-tag", pipeline.DefaultKubeTag, "the Kubernetes version")
	return common.run(cmd, func(client pipeline.Client, args []string) error {
		in := builder.Input{Name: name, Origins: flagOrigins()}
		if len(args) > 0 {
			in.File = args[0]
		}
		path, text, err := client.Init(cmd.Context(), in, kubeTag)
		if err != nil {
			return err
		}
		if path == "-" {
			_, err = fmt.Fprint(cmd.OutOrStdout(), text)
			return err
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "wrote %s; next: waybill labels %[1]s\n", path)
		return nil
	})
}

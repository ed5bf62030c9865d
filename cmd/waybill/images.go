package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/cmd/internal/cli"
	"github.com/waybill-dev/waybill/pipeline"
	"github.com/waybill-dev/waybill/problem"
)

func newImages() *cobra.Command {
	var (
		common clientFlags
		input  inputFlags
		trial  pipeline.Trial
		output cli.Output
	)
	cmd := &cobra.Command{
		Use:   "images FILE|BUNDLE",
		Short: "List a release's images, with their sources and the objects that use them",
		Long: `Images lists every image that a release's objects and host files name, with the fields
that name it. Then it lists what the release refers to but does not include. For a release
file, digests come from the lock, and the network is needed only for a remote chart.

With --kubeconfig or --context, it instead lists the images that a trial cluster's pods
run and the release lacks, and exits with 3 if there are any. This finds images whose
names are compiled into an operator.`,
		Example: `  # Where will each upstream image go under this prefix?
  waybill images platform.yaml --set container_infra_prefix=registry.example.com/k8s/

  # The pinned references of a published release, for a scanner
  waybill images oci://registry.example.com/k8s/platform-bundle:1.4.0 -o json | jq -r '.images[].reference'

  # Does a cluster that runs the release need anything else?
  waybill images dist/platform-1.4.0 --kubeconfig trial.kubeconfig`,
		Args: cobra.ExactArgs(1),
	}
	flags := cmd.Flags()
	flags.StringVar(&trial.Cluster.Kubeconfig, "kubeconfig", "", "compare with the pods of the trial cluster in this kubeconfig `file`")
	flags.StringVar(&trial.Cluster.Context, "context", "", "compare with the pods of the kubeconfig context with this `name`")
	flags.StringVar(&trial.ImagePrefix, "image-prefix", "", "the `HOST/PREFIX` that the trial cluster pulls the release's images from")
	flags.StringArrayVar(&trial.Namespaces, "namespace", nil, "compare only with the pods in this `namespace` (may repeat)")
	input.addTo(cmd)
	input.addLockTo(cmd)
	common.addRegistryFlags(cmd)
	common.addUpstreamFlags(cmd)
	output.AddTo(cmd)
	return common.run(cmd, func(client pipeline.Client, args []string) error {
		var compared *pipeline.Trial
		if flags.Changed("kubeconfig") || flags.Changed("context") {
			compared = &trial
		} else if trial.ImagePrefix != "" || trial.Namespaces != nil {
			return problem.BadInputf("--image-prefix and --namespace describe a trial cluster; name it with --kubeconfig or --context")
		}
		list, missing, err := client.Images(cmd.Context(), input.inputs(cmd, args)[0], compared)
		if err != nil {
			return err
		}
		if compared != nil {
			return printMissing(cmd, &output, list, missing)
		}
		return output.Print(cmd.OutOrStdout(), list, func(w io.Writer) { printImages(w, list) })
	})
}

func printImages(w io.Writer, list *builder.ImageList) {
	for _, image := range list.Images {
		fmt.Fprintf(w, "%s\n  -> %s\n", image.Source, image.Reference)
		for _, use := range image.Uses {
			user := strings.TrimPrefix(use.Component+": "+use.Object, ": ")
			if use.Field != "" {
				user += " at " + use.Field
			}
			fmt.Fprintf(w, "     used by %s\n", oneLine(user))
		}
	}
	printLeftBehind(w, list.LeftBehind)
}

func printLeftBehind(w io.Writer, omissions []bundle.Omission) {
	printSection(w, "Left behind, for the site to get in another way", omissions, func(o bundle.Omission) string {
		return omissionText(o) + "\t" + oneLine(strings.Join(o.UsedBy, ", "))
	})
}

func omissionText(o bundle.Omission) string {
	if o.Kind == "chart" {
		return "the chart and images of " + oneLine(o.Name)
	}
	return oneLine(o.Kind + " " + o.Name)
}

func printMissing(cmd *cobra.Command, output *cli.Output, list *builder.ImageList, missing []pipeline.MissingImage) error {
	report := struct {
		*builder.ImageList
		Missing []pipeline.MissingImage `json:"missing"`
	}{list, missing}
	err := output.Print(cmd.OutOrStdout(), report, func(w io.Writer) {
		for _, image := range missing {
			fmt.Fprintln(w, oneLine(image.Image))
			for _, pod := range image.Pods {
				fmt.Fprintf(w, "     run by %s\n", oneLine(pod))
			}
		}
	})
	switch {
	case err != nil:
		return err
	case len(missing) > 0:
		return problem.Refusedf("the trial cluster runs %s that the release lacks\n"+
			"    fix: list them under `images` in the release file, or set the chart's value that names them",
			counted(len(missing), "image"))
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "The release has every image that the trial cluster's pods run.")
	return nil
}

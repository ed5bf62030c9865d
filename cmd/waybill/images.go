package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/pipeline"
	"github.com/waybill-dev/waybill/problem"
)

func newImages() *cobra.Command {
	cmd := newCommand(&cobra.Command{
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
	}, registryFlags, upstreamFlags, inputFlags, lockFlag, outputFlag)
	flags := cmd.Flags()
	flags.StringVar(&cmd.cluster.Kubeconfig, "kubeconfig", "", "compare with the pods of the trial cluster in this kubeconfig `file`")
	flags.StringVar(&cmd.cluster.Context, "context", "", "compare with the pods of the kubeconfig context with this `name`")
	prefix := flags.String("image-prefix", "", "the `HOST/PREFIX` that the trial cluster pulls the release's images from")
	namespaces := flags.StringArray("namespace", nil, "compare only with the pods in this `namespace` (may repeat)")
	return cmd.run(func(args []string) error {
		hasTrial := flags.Changed("kubeconfig") || flags.Changed("context")
		if !hasTrial && (*prefix != "" || len(*namespaces) > 0) {
			return problem.BadInputf("--image-prefix and --namespace describe a trial cluster; name it with --kubeconfig or --context")
		}
		list, err := cmd.client.Images(cmd.Context(), cmd.inputs(args)[0])
		if err != nil {
			return err
		}
		if hasTrial {
			return printMissing(cmd, list, *prefix, *namespaces)
		}
		return cmd.print(list, func(w io.Writer) { printImages(w, list) })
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

func printMissing(cmd *command, list *builder.ImageList, prefix string, namespaces []string) error {
	missing, err := cmd.cluster.MissingImages(cmd.Context(), list, prefix, namespaces...)
	if err != nil {
		return err
	}
	report := struct {
		*builder.ImageList
		Missing []pipeline.MissingImage `json:"missing"`
	}{list, missing}
	err = cmd.print(report, func(w io.Writer) {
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

package main

import (
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/pipeline"
)

func newImport() *cobra.Command {
	var (
		common  clientFlags
		input   inputFlags
		kubeTag string
	)
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Convert a Magnum label set into a release file",
		Long: `Import converts an OpenStack Magnum label set into a release file, and prints it. It
reports on standard error what it changed.

FILE may hold name=value lines, an "openstack coe ... create" command, the output of
"openstack coe ... show", Ansible, Terraform or heat-params. Use - for standard input.
The result describes a new cluster; it cannot upgrade a running Magnum cluster.`,
		Example: `  # Convert a cluster template without changing its versions
  openstack coe cluster template show prod -f json | waybill import - > prod.yaml

  # Describe the same cluster on a current Kubernetes, without stale tags and removed flags
  waybill import main.tf --template prod --kube-tag v1.34.3 > prod.yaml`,
		Args: cobra.ExactArgs(1),
	}
	input.addTo(cmd)
	cmd.Flags().StringVar(&kubeTag, "kube-tag", "", "update the labels for this Kubernetes `version`, such as v1.34.3")
	return common.run(cmd, func(client pipeline.Client, args []string) error {
		tree, err := client.Import(input.inputs(cmd, args)[0], kubeTag)
		if err != nil {
			return err
		}
		file, err := fs.ReadFile(tree, "release.yaml")
		if err != nil {
			return err
		}
		_, err = cmd.OutOrStdout().Write(file)
		return err
	})
}

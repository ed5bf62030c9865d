package main

import (
	"io/fs"

	"github.com/spf13/cobra"
)

func newImport() *cobra.Command {
	cmd := newCommand(&cobra.Command{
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
	}, inputFlags)
	kubeTag := cmd.Flags().String("kube-tag", "", "update the labels for this Kubernetes `version`, such as v1.34.3")
	return cmd.run(func(args []string) error {
		tree, err := cmd.client.Import(cmd.inputs(args)[0], *kubeTag)
		if err != nil {
			return err
		}
		return cmd.write(fs.ReadFile(tree, "release.yaml"))
	})
}

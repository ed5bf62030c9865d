package command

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
		Short: "Print a Magnum label set as a release file",
		Long: `Print a Magnum label set as a release file, and say on standard error what changed.

FILE, or - for standard input, holds name=value lines, an "openstack coe ... create"
command, the output of "show", Ansible, Terraform or heat-params. The result describes
a new cluster. It is no upgrade path for a running one.`,
		Example: `  # Take a template as it is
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

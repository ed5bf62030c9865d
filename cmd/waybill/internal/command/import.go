package command

import (
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/builder"
)

func newImport() *cobra.Command {
	var (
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
		RunE: func(cmd *cobra.Command, files []string) error {
			if err := mistakenFiles(files).Err(); err != nil {
				return err
			}
			tree, problems := builder.New(builder.Options{}).Import(input.inputs(cmd, files)[0], kubeTag)
			if err := problems.Err(); err != nil {
				return err
			}
			printProblems(cmd, problems)
			file, err := fs.ReadFile(tree, "release.yaml")
			if err != nil {
				return err
			}
			_, err = cmd.OutOrStdout().Write(file)
			return err
		},
	}
	input.addTo(cmd)
	cmd.Flags().StringVar(&kubeTag, "kube-tag", "", "modernise the labels for this Kubernetes `version`, such as v1.34.3")
	return cmd
}

package command

import (
	"fmt"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/waybill-dev/waybill/cmd/internal/cli"
	"github.com/waybill-dev/waybill/internal/textfile"
	"github.com/waybill-dev/waybill/pipeline"
	"github.com/waybill-dev/waybill/problem"
)

func newSecrets() *cobra.Command {
	var (
		connection connectionFlags
		keys       keyFlags
		from       string
		prefix     string
	)
	cmd := &cobra.Command{
		Use:   "secrets BUNDLE",
		Short: "Make the Secrets that a release's charts generate, and print them",
		Long: `A bundle holds no password or key, so those that a chart generates are made at
the site. Secrets prints them after their Namespaces, with new values each time.
For an upgrade, pass the site's Secrets as --from: their values are kept, and new
ones agree with them. waybill apply does all this by itself.`,
		Example: `  # A new site that Flux or Argo CD syncs
  waybill secrets platform.tar | sops encrypt --encrypted-regex '^data$' --filename-override secrets.yaml > secrets.yaml

  # The same, straight into the cluster; create overwrites nothing
  waybill secrets platform.tar | kubectl create -f -

  # The next release, which may have more Secrets
  kubectl get secrets --all-namespaces -o yaml | waybill secrets platform.tar --from - | kubectl apply --server-side -f -`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			existing, err := readSecrets(cmd, from)
			if err != nil {
				return err
			}
			release, err := keys.open(cmd, &connection, args[0])
			if err != nil {
				return err
			}
			defer release.Close()
			text, err := pipeline.Secrets(cmd.Context(), release.Bundle, pipeline.SecretsOptions{
				Existing: existing, ImagePrefix: prefix, Observe: cli.Observer(cmd),
			})
			if err != nil {
				return err
			}
			if text == nil {
				fmt.Fprintf(cmd.ErrOrStderr(), "note: no chart of %s generates a Secret\n", release.Name)
			}
			_, err = cmd.OutOrStdout().Write(text)
			return err
		},
	}
	cmd.Flags().StringVar(&from, "from", "", "keep the values of the Secrets in this `file`, or in standard input for -")
	cmd.Flags().StringVar(&prefix, "image-prefix", "", "move the images that the Secrets name under the `HOST/PREFIX` that the release was mirrored to")
	keys.addTo(cmd)
	connection.addTo(cmd)
	return cmd
}

// readSecrets reads the Secrets in the file that a flag names, if it names one.
func readSecrets(cmd *cobra.Command, file string) ([]corev1.Secret, error) {
	switch file {
	case "":
		return nil, nil
	case "-":
		return pipeline.ReadSecrets("stdin", cmd.InOrStdin())
	}
	f, err := textfile.Open(file)
	if err != nil {
		return nil, problem.BadInputf("reading the Secrets: %w", err)
	}
	defer f.Close()
	return pipeline.ReadSecrets(file, f)
}

package command

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/pipeline"
)

func newRolloutStart() *cobra.Command {
	var (
		common  clientFlags
		cluster pipeline.Cluster
		options pipeline.RolloutOptions
		watch   bool
	)
	cmd := &cobra.Command{
		Use:   "start BUNDLE",
		Short: "Make a release the one that nodes should run",
		Long: `Make a release the one that nodes should run, in place of any rollout under way.

The control plane goes first, one node at a time; then each group, within its
budget. A release of another name or of a lower version than nodes run is refused.
To go back, start the earlier release with --allow-downgrade. Where Flux or Argo CD
syncs the desired state, change it in Git instead: waybill gitops prints it.`,
		Example: `  # A tenth of each group at a time, and stay to watch
  waybill rollout start oci://registry.example.com/k8s/platform-bundle:1.4.0 --max-unavailable 10% --watch

  # Canaries first, then five workers at a time
  waybill rollout start oci://registry.example.com/k8s/platform-bundle:1.4.0 --groups canary,worker=5

  # Back to the release before
  waybill rollout start oci://registry.example.com/k8s/platform-bundle:1.3.0 --allow-downgrade

  # Nodes reach the registry by another name
  waybill rollout start dist/platform-1.4.0 --registry oci://registry.site.example/k8s`,
		Args: cobra.ExactArgs(1),
	}
	flags := cmd.Flags()
	flags.StringVar(&options.MirroredTo, "registry", "",
		"the `oci://HOST/PREFIX` that nodes fetch the bundle from, as given to mirror --to (default: where BUNDLE is)")
	flags.BoolVar(&options.Force, "force", false, "write the desired state even if Flux or Argo CD manages it")
	flags.BoolVarP(&watch, "watch", "w", false, rolloutWatchUsage)
	addPolicyFlags(cmd, &options.Policy)
	addClusterFlags(cmd, &cluster)
	common.addTrustFlags(cmd)
	common.addRegistryFlags(cmd)
	return common.run(cmd, func(client pipeline.Client, args []string) error {
		if err := checkPolicyFlags(options.Policy); err != nil {
			return err
		}
		nodes, err := cluster.Rollout()
		if err != nil {
			return err
		}
		b, err := client.StartRollout(cmd.Context(), nodes, args[0], options)
		if err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Nodes should now run %s %s, %s\n", b.Name, b.Version, b.Digest)
		if watch {
			return watchRollout(cmd, nodes, printRolloutChanges(cmd.OutOrStdout()))
		}
		status, err := nodes.Status(cmd.Context())
		if err == nil {
			status.Message = withAdvice(cmd, status.Message, status.Hints)
			fmt.Fprintln(cmd.OutOrStdout(), rolloutSummary(status))
		}
		return err
	})
}

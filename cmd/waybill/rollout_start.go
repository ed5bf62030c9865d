package main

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
		Long: `Start makes a release the one that nodes should run. It replaces any rollout in progress.

The control plane is updated first, one node at a time. Then each node group is updated,
with no more nodes down than its budget allows. A release is refused if it has another name
or a lower version than the one that the nodes run. To go back, start the earlier release
with --allow-downgrade. If Flux or Argo CD manages the desired state, change it in Git
instead, with waybill gitops.`,
		Example: `  # A tenth of each group at a time, and wait for the result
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

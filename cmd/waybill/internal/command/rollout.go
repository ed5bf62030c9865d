package command

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/pipeline"
	"github.com/waybill-dev/waybill/rollout"
)

func newRollout() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollout",
		Short: "Move a cluster's nodes to a release, a few at a time",
		Long: `Move a cluster's nodes to a release, a few at a time.

The work is done by waybill-node watch on each node, so it goes on when these
commands have ended. Build the release with rollout_enabled=true to install it.`,
		Args: cobra.NoArgs,
	}
	cmd.AddCommand(newRolloutStart(), newRolloutStatus(), newRolloutPause(), newRolloutResume(), newRolloutRetry(), newRolloutRelease())
	return cmd
}

// withRollout gives a command the flags that name a cluster, and a body that gets its rollout.
func withRollout(cmd *cobra.Command, body func(client *rollout.Client, args []string) error) *cobra.Command {
	var cluster pipeline.Cluster
	addClusterFlags(cmd, &cluster)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		client, err := cluster.Rollout()
		if err != nil {
			return err
		}
		return body(client, args)
	}
	return cmd
}

func newRolloutPause() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pause",
		Short: "Let no more nodes start; those under way finish",
		Long: `Let no more nodes start; those under way finish, and the others still fetch.

The pause is kept apart from the desired state, so Flux and Argo CD do not undo
it, and it holds for later digests too.`,
		Example: "  waybill rollout pause",
		Args:    cobra.NoArgs,
	}
	return withRollout(cmd, func(client *rollout.Client, _ []string) error {
		if err := client.Pause(cmd.Context()); err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), "Paused. Nodes that are under way will finish.")
		return nil
	})
}

func newRolloutResume() *cobra.Command {
	cmd := &cobra.Command{Use: "resume", Short: "End a pause", Example: "  waybill rollout resume", Args: cobra.NoArgs}
	return withRollout(cmd, func(client *rollout.Client, _ []string) error {
		if err := client.Resume(cmd.Context()); err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), "Resumed.")
		return nil
	})
}

func newRolloutRetry() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retry [NODE...]",
		Short: "Let failed nodes try the same digest again",
		Example: `  # All that have failed
  waybill rollout retry

  # One whose disk was full
  waybill rollout retry worker-7`,
	}
	return withRollout(cmd, func(client *rollout.Client, names []string) error {
		retried, err := client.Retry(cmd.Context(), names...)
		if len(retried) > 0 {
			fmt.Fprintf(cmd.OutOrStdout(), "Trying again: %s\n", strings.Join(retried, ", "))
		} else if err == nil {
			fmt.Fprintln(cmd.OutOrStdout(), "No node has failed.")
		}
		return err
	})
}

func newRolloutRelease() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release NODE",
		Short: "Free a node's slot, and go on without the node",
		Long: `Free a node's slot, and go on without the node.

It no longer counts against the budget, holds up later groups or halts the
rollout, so first make sure that the release is not what broke it. It stays
cordoned. If its agent returns, it asks for a new slot; if it has failed, it
waits for waybill rollout retry.`,
		Example: "  waybill rollout release worker-7",
		Args:    cobra.ExactArgs(1),
	}
	return withRollout(cmd, func(client *rollout.Client, args []string) error {
		if err := client.ReleaseNode(cmd.Context(), args[0]); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Released %s. The rollout goes on without it.\n", args[0])
		return nil
	})
}

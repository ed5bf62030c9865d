package main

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

These commands only set and read the rollout's state. The work is done by waybill-node watch
on each node, and continues after they exit. To install that agent, build the release with
rollout_enabled=true.`,
		Args: cobra.NoArgs,
	}
	cmd.AddCommand(newRolloutStart(), newRolloutStatus(), newRolloutPause(), newRolloutResume(), newRolloutRetry(), newRolloutRelease())
	return cmd
}

// withRollout gives a command the flags that name a cluster, and a body that receives the client for that cluster's rollout.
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
		Short: "Stop more nodes from starting to update",
		Long: `Pause stops more nodes from starting to update. Nodes that have already started finish, and
the others still download the release.

The pause is stored separately from the desired state, so Flux and Argo CD do not undo it.
It also applies to later releases, until you run waybill rollout resume.`,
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
	cmd := &cobra.Command{
		Use:     "resume",
		Short:   "Continue a paused rollout",
		Example: "  waybill rollout resume",
		Args:    cobra.NoArgs,
	}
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
		Example: `  # Every node that has failed
  waybill rollout retry

  # One node whose disk was full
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
		Short: "Continue the rollout without a node that is stuck",
		Long: `Release frees the slot that a node holds, so that the rollout continues without the node.
Here "release" is a verb: the command does not change which release the nodes run.

The node no longer counts against its group's budget, holds up later groups or halts the
rollout. So first make sure that the update is not what broke it. The node stays cordoned.
If its agent comes back, it asks for a new slot. If the node has failed, it waits for
waybill rollout retry.`,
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

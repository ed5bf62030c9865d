package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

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

// withRollout gives a command a body that receives the client for the rollout of the cluster that its flags name.
func withRollout(cmd *command, body func(client *rollout.Client, args []string) error) *cobra.Command {
	return cmd.run(func(args []string) error {
		client, err := cmd.cluster.Rollout()
		if err != nil {
			return err
		}
		return body(client, args)
	})
}

// confirm prints a line on standard output, unless the action that it reports ended in an error.
func confirm(cmd *command, err error, line string) error {
	if err == nil {
		fmt.Fprintln(cmd.OutOrStdout(), line)
	}
	return err
}

func newRolloutPause() *cobra.Command {
	cmd := newCommand(&cobra.Command{
		Use:   "pause",
		Short: "Stop more nodes from starting to update",
		Long: `Pause stops more nodes from starting to update. Nodes that have already started finish, and
the others still download the release.

The pause is stored separately from the desired state, so Flux and Argo CD do not undo it.
It also applies to later releases, until you run waybill rollout resume.`,
		Example: "  waybill rollout pause",
		Args:    cobra.NoArgs,
	}, clusterFlags)
	return withRollout(cmd, func(client *rollout.Client, _ []string) error {
		return confirm(cmd, client.Pause(cmd.Context()), "Paused. Nodes that are under way will finish.")
	})
}

func newRolloutResume() *cobra.Command {
	cmd := newCommand(&cobra.Command{
		Use:     "resume",
		Short:   "Continue a paused rollout",
		Example: "  waybill rollout resume",
		Args:    cobra.NoArgs,
	}, clusterFlags)
	return withRollout(cmd, func(client *rollout.Client, _ []string) error {
		return confirm(cmd, client.Resume(cmd.Context()), "Resumed.")
	})
}

func newRolloutRetry() *cobra.Command {
	cmd := newCommand(&cobra.Command{
		Use:   "retry [NODE...]",
		Short: "Let failed nodes try the same digest again",
		Example: `  # Every node that has failed
  waybill rollout retry

  # One node whose disk was full
  waybill rollout retry worker-7`,
	}, clusterFlags)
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
	cmd := newCommand(&cobra.Command{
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
	}, clusterFlags)
	return withRollout(cmd, func(client *rollout.Client, args []string) error {
		return confirm(cmd, client.ReleaseNode(cmd.Context(), args[0]), "Released "+args[0]+". The rollout goes on without it.")
	})
}

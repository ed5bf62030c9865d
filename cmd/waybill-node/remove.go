package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/agent"
)

func newRemove() *cobra.Command {
	var (
		host    hostFlags
		options agent.RemoveOptions
	)
	cmd := &cobra.Command{
		Use:   "remove NODE",
		Short: "Take another node out of this node's cluster, with its etcd member",
		Long: `Remove a node's etcd member, if it has one, and delete its Node. Run this on another
control-plane node. The node itself may be dead. NODE may also be the address of an
etcd member, since one that never started has no name.

A removal after which etcd would have no healthy quorum is always refused. So is that
of a live node that has not been drained, or that may be the workers' only way to the
API, unless you pass --force.`,
		Example: `  # Give up a control-plane node whose machine is gone
  waybill-node remove cp-3`,
		Args: cobra.ExactArgs(1),
		RunE: host.withAgent(func(cmd *cobra.Command, a *agent.Agent, name string) error {
			removal, err := a.Remove(cmd.Context(), name, options)
			if err != nil {
				return err
			}
			return host.output.Print(cmd.OutOrStdout(), removal, func(w io.Writer) { writeRemoval(w, removal) })
		}),
	}
	cmd.Flags().BoolVar(&options.Force, "force", false, "remove a node that still runs pods, or that the workers depend on")
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "check, and change nothing")
	return host.addWithClusterTimeoutTo(cmd)
}

func writeRemoval(w io.Writer, removal *agent.Removal) {
	verb := "Removed"
	if removal.DryRun {
		verb = "Would remove"
	}
	if removal.EtcdMember {
		fmt.Fprintf(w, "%s the etcd member %s\n", verb, removal.Name)
	}
	if removal.Node {
		fmt.Fprintf(w, "%s the Node %s\n", verb, removal.Name)
	}
	if removal.Node && !removal.DryRun {
		fmt.Fprintln(w, "If the machine still runs, run waybill-node uninstall there, or its kubelet registers again at its next start.")
	}
}

package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/agent"
	"github.com/waybill-dev/waybill/node"
)

func newSnapshot() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "snapshot",
		Short: "Save, list and restore snapshots of etcd",
		Example: `  waybill-node snapshot save
  waybill-node snapshot list`,
	}
	cmd.AddCommand(newSnapshotSave(), newSnapshotList(), newSnapshotRestore())
	return cmd
}

func newSnapshotSave() *cobra.Command {
	var host hostFlags
	cmd := &cobra.Command{
		Use:   "save",
		Short: "Take a snapshot of etcd now",
		Long:  "Take a snapshot of this node's etcd member, and print its path. It stays until you remove it.",
		Example: `  # Take one, and copy it off the host
  scp "$(waybill-node snapshot save)" backup.example.com:`,
		Args: cobra.NoArgs,
		RunE: host.withAgent(func(cmd *cobra.Command, a *agent.Agent, _ string) error {
			snapshot, err := a.Node.SaveSnapshot(cmd.Context())
			if err != nil {
				return err
			}
			return host.output.Print(cmd.OutOrStdout(), snapshot, func(w io.Writer) { fmt.Fprintln(w, snapshot.Path) })
		}),
	}
	return host.addTo(cmd)
}

func newSnapshotList() *cobra.Command {
	var host hostFlags
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the snapshots on this host, the oldest first",
		Example: `  # The newest one
  waybill-node snapshot list -o json | jq -r '.snapshots[-1].path'`,
		Args: cobra.NoArgs,
		RunE: host.withAgent(func(cmd *cobra.Command, a *agent.Agent, _ string) error {
			snapshots, err := a.Node.Snapshots()
			if err != nil {
				return err
			}
			return host.output.Print(cmd.OutOrStdout(), map[string][]node.Snapshot{"snapshots": snapshots}, func(w io.Writer) {
				if len(snapshots) == 0 {
					fmt.Fprintln(w, "The host has no snapshot.")
				}
				for _, s := range snapshots {
					fmt.Fprintf(w, "%s\t%s\t%s\n", s.Time.Format(time.RFC3339), humanize.IBytes(uint64(s.Size)), s.Path)
				}
			})
		}),
	}
	return host.addTo(cmd)
}

func newSnapshotRestore() *cobra.Command {
	var (
		host    hostFlags
		options node.RestoreOptions
	)
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Put the cluster back to a snapshot of etcd",
		Long: `Put the cluster back to a snapshot of etcd. This stops the node's control plane,
replaces etcd's data, and starts it again. The old data is kept beside the new.

With several control-plane nodes, run it on each of them, at the same time and
with the same file. If it is interrupted, run it again.`,
		Example: `  waybill-node snapshot restore /var/lib/etcd-snapshots/scheduled-20270104T120000Z.db

  # The other control-plane nodes are gone for good
  waybill-node snapshot restore backup.db --members cp-1=192.0.2.1`,
		Args: cobra.ExactArgs(1),
		RunE: host.withAgent(func(cmd *cobra.Command, a *agent.Agent, file string) error {
			options.Snapshot = file
			result, err := a.Node.Restore(cmd.Context(), options)
			if err != nil {
				return err
			}
			return host.output.Print(cmd.OutOrStdout(), result, func(w io.Writer) {
				fmt.Fprintf(w, "Restored %s.\n", result.Snapshot)
				if options.NoStart {
					host.writeRestarts(w, &node.Result{Stops: result.Restarts})
				} else {
					host.writeRestarts(w, &node.Result{Restarts: result.Restarts})
				}
				if len(result.Members) > 1 {
					fmt.Fprintf(w, "Each of %s must restore the same file.\n", strings.Join(result.Members, ", "))
				}
				if result.OldData != "" {
					fmt.Fprintf(w, "The old data is in %s.\n", result.OldData)
				}
			})
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Members, "members", "", "the restored cluster's members, as `NAME=ADDRESS,...` (default: the snapshot's)")
	flags.Int64Var(&options.BumpRevision, "bump-revision", 0, "add `N` to the snapshot's revision, the same on each (default: a billion)")
	flags.StringVar(&options.Etcdutl, "etcdutl", "", "the etcdutl `FILE` to run (default: the one in /opt/bin, or on PATH)")
	flags.BoolVar(&options.NoStart, "no-start", false, "leave the control plane stopped, for a rollback to start an older etcd")
	return host.addWithTimeoutTo(cmd)
}

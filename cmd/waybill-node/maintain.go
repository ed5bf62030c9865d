package main

import (
	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/agent"
	"github.com/waybill-dev/waybill/node"
)

func newMaintain() *cobra.Command {
	var (
		host    hostFlags
		options agent.MaintainOptions
	)
	cmd := &cobra.Command{
		Use:   "maintain",
		Short: "Renew the certificates and take the etcd snapshot that are due",
		Long: `Renew the certificates that are due and restart what uses them, approve other
nodes' requests for theirs, and take an etcd snapshot if one is due. With
--kubeconfig, also tell the node's API proxy of the control-plane nodes that have
joined or been removed.

A release runs this from waybill-maintain.timer, unless it was built with
maintenance_enabled=false. It prints nothing when there is nothing to do.`,
		Example: `  # Do now what the timer would do
  waybill-node maintain`,
		Args: cobra.NoArgs,
		RunE: host.withAgent(func(cmd *cobra.Command, a *agent.Agent, _ string) error {
			return a.Maintain(cmd.Context(), options)
		}),
	}
	flags := cmd.Flags()
	flags.BoolVar(&options.InTurns, "in-turns", false, "leave restarts to waybill-node watch, until 30 days before they are too late")
	flags.StringVar(&options.Kubeconfig, "kubeconfig", "", "keep the fact api_servers up to date, with the node's credentials in `FILE`")
	flags.StringVar(&host.options.Root, "root", "", "work on the tree under `DIR`, and start no service")
	flags.DurationVar(&host.options.Timeout, "timeout", node.DefaultTimeout, "how long services get to come up")
	return cmd
}

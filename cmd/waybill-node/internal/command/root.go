// Package command holds the commands of waybill-node: their flags and what they print.
package command

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/cmd/internal/cli"
	"github.com/waybill-dev/waybill/node"
	"github.com/waybill-dev/waybill/problem"
)

// New returns the root command.
func New() *cobra.Command {
	root := &cobra.Command{
		Use:   "waybill-node",
		Short: "Take a host from one release to the next, or leave it on the old one",
	}
	root.AddCommand(newApply(), newStatus(), newCheck(), newRollback(), newUninstall(), newRecover(), newWatch())
	return root
}

// hostFlags are the flags that every command has.
type hostFlags struct {
	root    string
	timeout time.Duration
	output  cli.Output
}

func (f *hostFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.root, "root", "", "work on the tree under `DIR`, and start no service")
	f.output.AddTo(cmd)
}

// addTimeoutTo adds the flag of a command that may restart services.
func (f *hostFlags) addTimeoutTo(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&f.timeout, "timeout", node.DefaultTimeout, "how long services get to come up")
}

// withAgent returns a command's body, which gets the agent for the host and the optional argument.
func (f *hostFlags) withAgent(body func(cmd *cobra.Command, agent *node.Node, arg string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if f.root == "" && cmd.Flags().Changed("root") {
			// An unset shell variable must not turn a build of an image onto the machine that runs it.
			return problem.BadInputf("--root is empty; name a folder, or leave the flag out to manage the running system")
		}
		if f.timeout <= 0 && cmd.Flags().Changed("timeout") {
			return problem.BadInputf("--timeout must be more than zero, such as 10m")
		}
		agent, err := node.New(node.Options{Root: f.root, Timeout: f.timeout, Log: cmd.ErrOrStderr()})
		if err != nil {
			return err
		}
		defer agent.Close()
		if len(args) == 0 {
			return body(cmd, agent, "")
		}
		return body(cmd, agent, args[0])
	}
}

const (
	adoptUsage  = "take over files and drop-ins that no release owns, keeping the originals"
	dryRunUsage = "show the diffs and restarts, and write nothing"
	forceUsage  = "start a service on data that it may not be able to read, as after restoring a backup"
)

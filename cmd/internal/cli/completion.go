package cli

import "github.com/spf13/cobra"

// Offer makes the shell complete a flag of cmd with these values.
func Offer(cmd *cobra.Command, flag string, values ...string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}

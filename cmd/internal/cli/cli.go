// Package cli holds what both programs share: running a command and choosing its exit code, printing errors and hints,
// the version, and the -o flag.
package cli

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/problem"
)

// Run runs root until it ends or is interrupted, prints its error, and returns the exit code.
func Run(root *cobra.Command) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// After the first signal, a second one ends the program at once.
	context.AfterFunc(ctx, stop)

	root.SetOut(Escaped(root.OutOrStdout()))
	root.SetErr(Escaped(root.ErrOrStderr()))
	// Helm and kustomize log warnings that quote their input.
	log.SetOutput(root.ErrOrStderr())

	root.SilenceErrors, root.SilenceUsage = true, true
	root.Version = Version()
	started := false
	root.SetFlagErrorFunc(suggestFlag)
	root.InitDefaultCompletionCmd()
	checkHelpTopics(root)
	walk(root, func(cmd *cobra.Command) {
		explainArguments(cmd)
		// An error from before a command begins its work comes from cobra, and is about usage.
		if run := cmd.RunE; run != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				started = true
				return run(cmd, args)
			}
		}
	})
	cmd, err := root.ExecuteContextC(ctx)
	stderr := root.ErrOrStderr()
	if list, ok := errors.AsType[problem.List](err); ok {
		fmt.Fprintln(stderr, Advise(cmd, list...).Report())
	} else if err != nil {
		fmt.Fprintf(stderr, "%s: %v\n", root.Name(), err)
	}
	for _, hint := range problem.Hints(err) {
		if text := advice(cmd, hint); text != "" {
			fmt.Fprintln(stderr, "    fix:", text)
		}
	}
	if err != nil && !started {
		if !cmd.HasSubCommands() {
			fmt.Fprintln(stderr, "Usage:", cmd.UseLine())
		}
		fmt.Fprintf(stderr, "Run '%s --help' for more.\n", cmd.CommandPath())
		return exitCode(problem.ErrBadInput)
	}
	return exitCode(err)
}

func exitCode(err error) int {
	switch {
	case err == nil:
		return 0
	case errors.Is(err, problem.ErrRefused):
		return 3
	case errors.Is(err, problem.ErrBadInput):
		return 2
	}
	return 1
}

func walk(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		walk(sub, visit)
	}
}

// Version returns the version that the Go toolchain recorded in the program.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/waybill-dev/waybill/internal/typo"
)

// explainArguments makes cmd say which argument is missing or extra. Cobra only counts them.
func explainArguments(cmd *cobra.Command) {
	check := cmd.Args
	if check == nil {
		return
	}
	if !cmd.Runnable() {
		// Cobra would answer a mistyped subcommand with the help, and succeed.
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if check(cmd, args) == nil {
			return nil
		}
		if cmd.HasSubCommands() {
			return unknownCommand(cmd, args[0])
		}
		names := argumentNames(cmd)
		if len(args) < len(names) {
			return fmt.Errorf("%s needs %s", cmd.Name(), strings.Join(names[len(args):], " and "))
		}
		// Extra arguments are not quoted, since one may be a secret whose flag was forgotten.
		hint := ""
		if slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, "=") }) {
			hint = "; each NAME=VALUE needs a flag of its own before it"
		}
		if len(names) == 0 {
			return fmt.Errorf("%s takes no argument%s", cmd.Name(), hint)
		}
		return fmt.Errorf("%s takes only %s, but got %d arguments%s", cmd.Name(), strings.Join(names, " and "), len(args), hint)
	}
}

// checkHelpTopics makes `help` fail for a command that does not exist. Cobra would show the usage and succeed.
func checkHelpTopics(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"}) // it has just been added
	help.PreRunE = func(_ *cobra.Command, args []string) error {
		if topic, rest, _ := root.Find(args); len(rest) > 0 && topic.HasSubCommands() {
			return unknownCommand(topic, rest[0])
		}
		return nil
	}
}

// argumentNames returns the words between the name and the first flag in a command's Use.
func argumentNames(cmd *cobra.Command) []string {
	use, _, _ := strings.Cut(cmd.Use, " --")
	return strings.Fields(strings.NewReplacer("...", "", "[", "", "]", "", "|", "/").Replace(use))[1:]
}

func unknownCommand(parent *cobra.Command, name string) error {
	var names []string
	for _, sub := range parent.Commands() {
		names = append(names, sub.Name())
	}
	if nearest := typo.Nearest(name, names); nearest != "" {
		return fmt.Errorf("%s has no command %q; did you mean %s?", parent.Name(), name, nearest)
	}
	return fmt.Errorf("%s has no command %q, only %s", parent.Name(), name, strings.Join(names, ", "))
}

// suggestFlag adds the flag that was most likely meant to an error about an unknown one.
func suggestFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	// With one dash, as in -key, the word is read as a row of short flags.
	typed, _, _ := strings.Cut(unknown.GetSpecifiedShortnames(), "=")
	if typed == "" {
		typed = unknown.GetSpecifiedName()
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	nearest := typo.Nearest(typed, names)
	i := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(name, typed) || strings.HasPrefix(typed, name) })
	if i >= 0 && nearest == "" {
		nearest = names[i]
	}
	// Any two very short words are close to each other, so no suggestion is made for one.
	if len(typed) < 3 || nearest == "" || nearest[0] != typed[0] {
		return err
	}
	return fmt.Errorf("%w; did you mean --%s?", err, nearest)
}

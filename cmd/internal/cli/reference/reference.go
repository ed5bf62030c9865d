// Package reference keeps a program's page in docs/ equal to its help.
package reference

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// Check fails the test if a command has no example or the page is stale. With update, it writes the page first.
func Check(t *testing.T, root *cobra.Command, page string, update bool) {
	t.Helper()
	var index, sections strings.Builder
	for _, cmd := range leaves(root) {
		path := cmd.CommandPath()
		if !strings.Contains(cmd.Example, path) {
			t.Errorf("%s has no example", path)
		}
		fmt.Fprintf(&index, "| [`%s`](#%s) | %s |\n", path, strings.ReplaceAll(path, " ", "-"), cmd.Short)
		parts := []string{cmd.UseLine(), cmd.Long, cmd.Example, cmd.LocalFlags().FlagUsages() + cmd.InheritedFlags().FlagUsages()}
		parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
		fmt.Fprintf(&sections, "\n## %s\n\n%s.\n\n```text\n%s\n```\n",
			path, cmd.Short, strings.TrimRight(strings.Join(parts, "\n\n"), "\n"))
	}
	want := fmt.Sprintf("# Commands of %s\n\n<!-- Generated from the help by `make generate`. -->\n\n"+
		"Results go to stdout, and progress and warnings to stderr. The exit code is 0 when done, 1 when the work failed, 2 for bad\n"+
		"input or usage, and 3 when a check said no. `%[1]s completion SHELL` prints shell completion.\n\n"+
		"| Command | Does |\n|---|---|\n%s%s",
		root.Name(), &index, &sections)
	if update {
		if err := os.WriteFile(page, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(page); err != nil || string(got) != want {
		t.Errorf("%s is stale; run `make generate`", page)
	}
}

func leaves(cmd *cobra.Command) []*cobra.Command {
	if !cmd.HasSubCommands() {
		return []*cobra.Command{cmd}
	}
	var found []*cobra.Command
	for _, sub := range cmd.Commands() {
		if !sub.Hidden {
			found = append(found, leaves(sub)...)
		}
	}
	return found
}

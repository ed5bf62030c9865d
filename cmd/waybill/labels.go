package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/cmd/internal/cli"
	"github.com/waybill-dev/waybill/pipeline"
	"github.com/waybill-dev/waybill/problem"
)

type labelReport[T any] struct {
	Labels   []T               `json:"labels"`
	Problems []problem.Problem `json:"problems"`
}

func newLabels() *cobra.Command {
	cmd := newCommand(&cobra.Command{
		Use:   "labels [FILE]",
		Short: "Print each label's value, origin and status",
		Long: `Labels prints each label's value, where the value was set, and whether a component uses it.
FILE is a release file, a Magnum label set, or - for standard input. Without FILE, it
prints all the built-in labels.`,
		Example: `  # Which values does this release have, and where was each one set?
  waybill labels platform.yaml

  # Check a change in CI, failing on any warning
  waybill labels platform.yaml --set kube_tag=v1.35.8 --strict -o json

  # Which labels are there?
  waybill labels`,
		Args: cobra.MaximumNArgs(1),
	}, inputFlags, outputFlag)
	return cmd.run(func(args []string) error {
		if len(args) == 0 {
			return printCatalogue(cmd)
		}
		labels, problems := cmd.client.Labels(cmd.inputs(args)[0])
		report := labelReport[builder.Label]{labels, cli.Advise(cmd.Command, problems...)}
		err := cmd.print(report, func(w io.Writer) { printLabels(w, labels) })
		if !problems.Failed() {
			printProblems(cmd.Command, problems)
		}
		return cmp.Or(problems.Err(), err)
	})
}

func printLabels(w io.Writer, labels []builder.Label) {
	if len(labels) == 0 {
		return
	}
	// The labels that were set come before the defaults.
	isDefault := func(l builder.Label) bool { return l.Origin == "default" }
	set := slices.DeleteFunc(slices.Clone(labels), isDefault)
	defaults := slices.DeleteFunc(slices.Clone(labels), func(l builder.Label) bool { return !isDefault(l) })
	fmt.Fprintln(w, "LABEL\tVALUE\tORIGIN\tSTATUS")
	for _, l := range slices.Concat(set, defaults) {
		name, status := oneLine(l.Name), l.Status
		if l.NodeGroup != "" {
			name += " (" + l.NodeGroup + ")"
		}
		if strings.HasPrefix(l.Detail, "by ") {
			status += " " + l.Detail
		} else if l.Detail != "" {
			status += ": " + l.Detail
		}
		first, rest := fold(oneLine(l.Value))
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", name, first, l.Origin, status)
		for _, line := range rest {
			fmt.Fprintf(w, "\t%s\t\t\n", line)
		}
	}
}

// fold breaks a long list or command line after its commas and spaces, so that it does not widen every row.
func fold(value string) (first string, rest []string) {
	const width = 48
	var lines []string
	for len(value) > width {
		i := strings.LastIndexAny(value[:width], ", ")
		if i < 0 {
			// A checksum or a URL is more useful unbroken.
			i = strings.IndexAny(value, ", ")
			if i < 0 && len(value) <= 2*width {
				break
			}
		}
		if i < 0 || i > 2*width {
			i = len(strings.ToValidUTF8(value[:width], "")) - 1
		}
		lines, value = append(lines, strings.TrimSpace(value[:i+1])), value[i+1:]
	}
	lines = append(lines, value)
	return lines[0], lines[1:]
}

func printCatalogue(cmd *command) error {
	if in := cmd.input; in.Labels != nil || in.Set != nil || in.Template != "" {
		return problem.BadInputf("--labels, --set and --template add to a FILE; name one, or - for standard input")
	}
	definitions, err := cmd.client.Catalogue()
	if err != nil {
		return err
	}
	// A label of the catalogue has no detail, so its JSON has no such field.
	type definition struct {
		builder.Label
		Detail string `json:"detail,omitempty"`
	}
	report := labelReport[definition]{Problems: []problem.Problem{}}
	for _, d := range definitions {
		report.Labels = append(report.Labels, definition{Label: d})
	}
	return cmd.print(report, func(w io.Writer) {
		fmt.Fprintln(w, "LABEL\tTYPE\tDEFAULT\tCOMPONENT OR STATUS\tMEANING")
		for _, d := range definitions {
			meaning := oneLine(d.Description)
			if d.Values != nil {
				meaning += " One of: " + strings.Join(d.Values, ", ") + "."
			}
			if d.Instead != "" {
				meaning += " Instead: " + d.Instead + "."
			}
			fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", d.Name, d.Type, oneLine(d.Value), cmp.Or(d.Component, d.Status), meaning)
		}
	})
}

// completeLabel completes the name of a label that a component uses, and after the = its values.
func completeLabel(_ *cobra.Command, files []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	definitions, err := pipeline.Client{}.Catalogue()
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	definitions = append(definitions, ownLabels(files, definitions)...)
	// The value of --labels may begin with other labels.
	cut := strings.LastIndex(typed, ",") + 1
	name, _, hasValue := strings.Cut(typed[cut:], "=")
	var completions []cobra.Completion
	for _, d := range definitions {
		assignment := typed[:cut] + d.Name + "="
		switch {
		case d.Status != "used":
		case !hasValue && strings.HasPrefix(d.Name, name):
			completions = append(completions, cobra.CompletionWithDesc(assignment, d.Description))
		case d.Name == name && d.Type == "bool":
			completions = append(completions, assignment+"true", assignment+"false")
		case d.Name == name:
			for _, value := range d.Values {
				completions = append(completions, assignment+value)
			}
		}
	}
	if hasValue {
		return completions, cobra.ShellCompDirectiveNoFileComp
	}
	return completions, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}

// ownLabels returns the labels that the last file's own components use.
func ownLabels(files []string, known []builder.Label) []builder.Label {
	if len(files) == 0 {
		return nil
	}
	file := files[len(files)-1]
	// Reading a pipe would hang the shell.
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || file == "-" {
		return nil
	}
	labels, _ := pipeline.Client{}.Labels(builder.Input{File: file}) // a file with mistakes still has labels
	var own []builder.Label
	for _, l := range labels {
		if l.NodeGroup == "" && !slices.ContainsFunc(known, func(d builder.Label) bool { return d.Name == l.Name }) {
			own = append(own, builder.Label{Name: l.Name, Status: l.Status, Description: "Used " + l.Detail + "."})
		}
	}
	return own
}

package main

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/pipeline"
)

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
func ownLabels(files []string, known []builder.Definition) []builder.Definition {
	if len(files) == 0 {
		return nil
	}
	file := files[len(files)-1]
	// Reading a pipe would hang the shell.
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || file == "-" {
		return nil
	}
	labels, _ := pipeline.Client{}.Labels(builder.Input{File: file}) // a file with mistakes still has labels
	var own []builder.Definition
	for _, l := range labels {
		if l.NodeGroup == "" && !slices.ContainsFunc(known, func(d builder.Definition) bool { return d.Name == l.Name }) {
			own = append(own, builder.Definition{Name: l.Name, Status: l.Status, Description: "Used " + l.Detail + "."})
		}
	}
	return own
}

package cli

import (
	_ "embed"
	"strings"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/problem"
)

// spellings has a line for each Use of a problem.Hint: the Use, and then its flag or its command.
//
//go:embed hints.txt
var spellings string

func spelling(use string) string {
	_, rest, _ := strings.Cut("\n"+spellings, "\n"+use+" ")
	line, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(line)
}

// advice returns a hint in the terms of a command, or "" if the command has no such flag.
func advice(cmd *cobra.Command, hint problem.Hint) string {
	spelled := spelling(hint.Use)
	if strings.HasPrefix(spelled, "waybill") {
		return strings.TrimSpace("to " + hint.To + ", run " + spelled + " " + hint.Value)
	}
	if name, _, _ := strings.Cut(strings.TrimPrefix(spelled, "--"), "="); cmd.Flags().Lookup(name) != nil {
		return strings.TrimSpace("to " + hint.To + ", pass " + spelled + " " + hint.Value)
	}
	return ""
}

// Advise returns the problems with their hints added to their fixes, as flags and commands.
func Advise(cmd *cobra.Command, problems ...problem.Problem) problem.List {
	advised := make(problem.List, len(problems))
	for i, p := range problems {
		if text := advice(cmd, p.Hint); text != "" && p.Fix != "" {
			p.Fix += "; " + text
		} else if text != "" {
			p.Fix = text
		}
		p.Hint = problem.Hint{}
		advised[i] = p
	}
	return advised
}

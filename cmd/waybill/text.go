package main

import (
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/cmd/internal/cli"
	"github.com/waybill-dev/waybill/problem"
)

func printProblems(cmd *cobra.Command, problems problem.List) {
	if len(problems) > 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), cli.Advise(cmd, problems...).Report())
	}
}

// withAdvice appends hints to a message, spelled as flags and commands.
func withAdvice(cmd *cobra.Command, message string, hints []problem.Hint) string {
	for _, hint := range hints {
		message = cli.Advise(cmd, problem.Problem{Fix: message, Hint: hint})[0].Fix
	}
	return message
}

// printSection prints a title and a line for each item, unless there are no items. It leaves out repeated lines.
func printSection[T any](w io.Writer, title string, items []T, line func(T) string) {
	if len(items) > 0 {
		fmt.Fprintf(w, "\n%s\n", title)
	}
	printed := map[string]bool{}
	for _, item := range items {
		if text := line(item); !printed[text] {
			printed[text] = true
			fmt.Fprintf(w, "  %s\n", text)
		}
	}
}

// row joins the cells of a table's row.
func row(cells ...string) string {
	for i := range cells {
		cells[i] = oneLine(cells[i])
	}
	return strings.Join(cells, "\t")
}

// oneLine collapses white space and control characters, so that a user's text cannot break a table or control a terminal.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func bytesText(n int64) string { return humanize.Bytes(uint64(n)) }

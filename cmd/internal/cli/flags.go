package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/problem"
)

// Output is the -o flag of a command that prints text or JSON.
type Output struct{ format string }

// AddTo adds the flag to cmd.
func (o *Output) AddTo(cmd *cobra.Command) {
	cmd.Flags().VarP(o, "output", "o", "print text or json")
	Offer(cmd, "output", "text", "json")
}

// Print writes result as JSON, or else calls text with a writer that aligns tab-separated columns.
func (o *Output) Print(w io.Writer, result any, text func(w io.Writer)) error {
	if o.format == "json" {
		return PrintJSON(w, result)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	text(Escaped(table)) // before the columns are measured
	return table.Flush()
}

// PrintJSON writes a command's result.
func PrintJSON(w io.Writer, result any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}

// Set implements pflag.Value.
func (o *Output) Set(format string) error {
	if format != "text" && format != "json" {
		return errors.New("want text or json")
	}
	o.format = format
	return nil
}

// Type implements pflag.Value.
func (*Output) Type() string { return "format" }

func (o *Output) String() string { return cmp.Or(o.format, "text") }

// Offer makes the shell complete a flag of cmd with these values.
func Offer(cmd *cobra.Command, flag string, values ...string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}

// ParseFacts reads the values of --fact. Its problems never quote a value, since it may be a secret.
func ParseFacts(flags []string) (map[string]string, problem.List) {
	var problems problem.List
	facts := map[string]string{}
	for i, flag := range flags {
		name, value, ok := strings.Cut(flag, "=")
		name = strings.TrimSpace(name)
		if earlier, repeated := facts[name]; !ok || name == "" {
			problems.Add(problem.Errorf("--fact", "number %d is not NAME=VALUE", i+1).
				WithFix("write it like --fact node_name=worker-1"))
		} else if repeated && earlier != value {
			problems.Add(problem.Errorf("--fact", "%q has two values", name).WithFix("keep one"))
		} else {
			facts[name] = value
		}
	}
	return facts, problems
}

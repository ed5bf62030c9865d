package command

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/cmd/internal/cli"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry"
	"github.com/waybill-dev/waybill/registry/signature"
)

// inputFlags are the flags of every command that reads a label set.
type inputFlags struct{ input builder.Input }

func (f *inputFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.input.Name, "name", "", "the release's name, instead of the file's")
	flags.StringVar(&f.input.Version, "version", "", "the release's version, instead of the file's")
	flags.StringVar(&f.input.Template, "template", "", "the `name` of the one to read, where a Magnum file holds several templates")
	flags.StringArrayVar(&f.input.Labels, "labels", nil, "more labels in Magnum's spelling, `K=V,K=V`; repeatable")
	flags.StringArrayVar(&f.input.Set, "set", nil, "one label, `K=V`, which is never split and wins over all; repeatable")
	flags.BoolVar(&f.input.Strict, "strict", false, "treat warnings as errors")
	for _, flag := range []string{"labels", "set"} {
		_ = cmd.RegisterFlagCompletionFunc(flag, completeLabel) // the flag exists
	}
}

func (f *inputFlags) addLockTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.input.Lock, "lock", "", "the lock `file` (default: FILE with the extension .lock)")
}

func (f *inputFlags) inputs(cmd *cobra.Command, files []string) []builder.Input {
	inputs := make([]builder.Input, len(files))
	for i, file := range files {
		inputs[i] = f.input
		inputs[i].Origins = map[string]string{
			"Name": "--name", "Version": "--version", "Labels": "--labels", "Set": "--set", "KubeTag": "--kube-tag",
		}
		inputs[i].File, inputs[i].Stdin = file, cmd.InOrStdin()
	}
	return inputs
}

// checkNotBuilt refuses labels on the command line for an argument that is a bundle.
func (f *inputFlags) checkNotBuilt(arg string) error {
	if registry.IsLocation(arg) && (f.input.Labels != nil || f.input.Set != nil) {
		return problem.BadInputf("%s is built already, so --labels and --set cannot change it; name its release file", arg)
	}
	return nil
}

// newBuilder returns a builder that reaches registries as the flags say.
func newBuilder(connection *connectionFlags) (*builder.Builder, error) {
	client, err := connection.client()
	if err != nil {
		return nil, err
	}
	options := builder.Options{Source: client, Verifier: signature.Upstream{Client: client}}
	if dir, err := os.UserCacheDir(); err == nil {
		options.CacheDir = filepath.Join(dir, "waybill", "charts")
	}
	return builder.New(options), nil
}

func printProblems(cmd *cobra.Command, problems problem.List) {
	if len(problems) > 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), cli.Advise(cmd, problems...).Report())
	}
}

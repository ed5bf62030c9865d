package main

import (
	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/builder"
)

// inputFlags are the flags of every command that reads a release file or a Magnum label set.
type inputFlags struct{ input builder.Input }

// flagOrigins returns the flag that problems name for each of an input's overrides.
func flagOrigins() map[string]string {
	return map[string]string{"Name": "--name", "Version": "--version", "Labels": "--labels", "Set": "--set", "KubeTag": "--kube-tag"}
}

func (f *inputFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.input.Name, "name", "", "override the release's name")
	flags.StringVar(&f.input.Version, "version", "", "override the release's version")
	flags.StringVar(&f.input.Template, "template", "", "the `name` of the cluster template to read, if a Magnum file holds several")
	flags.StringArrayVar(&f.input.Labels, "labels", nil, "set labels with Magnum's syntax, `K=V,K=V` (may repeat)")
	flags.StringArrayVar(&f.input.Set, "set", nil,
		"set one label as `K=V`, overriding the file and --labels; commas stay in V (may repeat)")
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
		inputs[i].File, inputs[i].Stdin, inputs[i].Origins = file, cmd.InOrStdin(), flagOrigins()
	}
	return inputs
}

// pinningFlags say where a build gets its digests.
type pinningFlags struct{ locked, unpinned bool }

func (f *pinningFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.locked, "locked", false, "use only the lock, and fail if it does not match the release file")
	cmd.Flags().BoolVar(&f.unpinned, "unpinned", false,
		"build a draft whose images have only tags; it cannot be signed, mirrored or applied")
	cmd.MarkFlagsMutuallyExclusive("locked", "unpinned")
}

func (f *pinningFlags) value() builder.Pinning {
	switch {
	case f.locked:
		return builder.Locked
	case f.unpinned:
		return builder.Unpinned
	}
	return builder.Resolve
}

package command

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/internal/staging"
	"github.com/waybill-dev/waybill/problem"
)

//go:embed init.yaml
var initialRelease string

const initialKubeTag = "v1.34.3"

func newInit() *cobra.Command {
	var name, kubeTag string
	cmd := &cobra.Command{
		Use:   "init [FILE]",
		Short: "Write a commented release file to start from",
		Long: `Init writes FILE, by default NAME.yaml, or with - to standard output. It replaces no file.
The release is named after FILE, unless you pass --name.`,
		Example: `  # Write platform.yaml, and build a draft of it
  waybill init && waybill build platform.yaml --unpinned

  # Choose the name and the Kubernetes version
  waybill init --name edge --kube-tag v1.35.8`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			file := name + ".yaml"
			if len(args) > 0 {
				file = args[0]
				if file != "-" && filepath.Ext(file) == "" {
					file += ".yaml"
				}
				if !cmd.Flags().Changed("name") {
					name = cmp.Or(nameAfter(file), name)
				}
			}
			text := strings.NewReplacer("NAME", strconv.Quote(name), "KUBE_TAG", strconv.Quote(kubeTag)).Replace(initialRelease)
			if err := checkInitial(cmd, text, name, kubeTag); err != nil {
				return err
			}
			if file == "-" {
				_, err := fmt.Fprint(cmd.OutOrStdout(), text)
				return err
			}
			err := writeNew(cmd.Context(), file, []byte(text))
			switch {
			case errors.Is(err, fs.ErrExist):
				return problem.BadInputf("%s exists; name another file", file)
			case errors.Is(err, fs.ErrNotExist):
				return problem.BadInputf("there is no folder %s; make it first", filepath.Dir(file))
			case err != nil:
				return err
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "wrote %s; next: waybill labels %[1]s\n", file)
			return nil
		},
	}
	cmd.Flags().StringVar(&name, "name", "platform", "the release's name")
	cmd.Flags().StringVar(&kubeTag, "kube-tag", initialKubeTag, "the Kubernetes version")
	return cmd
}

// writeNew writes the whole of a file or none of it, into a folder that exists. It replaces no file.
func writeNew(ctx context.Context, file string, content []byte) error {
	if _, err := os.Stat(filepath.Dir(file)); err != nil {
		return err
	}
	var stage staging.Stage
	defer stage.Discard()
	if err := stage.Lock(ctx, nil, filepath.Dir(file)); err != nil {
		return err
	}
	if err := stage.NewFile(file, content, 0o644); err != nil {
		return err
	}
	return stage.Commit()
}

// nameAfter makes a release's name of a file's.
func nameAfter(file string) string {
	stem := strings.ToLower(strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)))
	return strings.Join(strings.FieldsFunc(stem, func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }), "-")
}

// checkInitial renders the text, and lays its problems at the flags that they come from.
func checkInitial(cmd *cobra.Command, text, name, kubeTag string) error {
	_, _, err := builder.New(builder.Options{}).Images(cmd.Context(), builder.Input{
		File: "-", Stdin: strings.NewReader(text), Name: name, Set: []string{"kube_tag=" + kubeTag},
		Origins: map[string]string{"Name": "--name", "Set": "--set"},
	})
	problems, _ := errors.AsType[problem.List](err)
	for i := range problems {
		if problems[i].Origin == "--set" {
			problems[i].Origin, problems[i].Fix = "--kube-tag", "write all three numbers of a current version, as in "+initialKubeTag
		}
	}
	return err
}

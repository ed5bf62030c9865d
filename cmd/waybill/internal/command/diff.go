package command

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/Masterminds/semver/v3"
	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/bundle/diff"
	"github.com/waybill-dev/waybill/cmd/internal/cli"
	"github.com/waybill-dev/waybill/cmd/waybill/internal/difftext"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry"
)

func newDiff() *cobra.Command {
	var (
		d                differ
		format           string
		exitCode, noSize bool
	)
	cmd := &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "Show what going from one release to another changes",
		Long: `Diff compares two releases: labels, components, objects, images and host files, the
services that restart in each node group, whether nodes drain, fields that cannot
be changed in place, steps that cannot be undone, and the bytes that must cross an
air gap. Each side is a bundle, or a release file, which is built in memory.
--labels, --set and --version change only NEW.`,
		Example: `  # What would this label do?
  waybill diff platform.yaml platform.yaml --set kube_tag=v1.35.8

  # What is published against what is about to be, for a pull request
  waybill diff oci://registry.example.com/k8s/platform-bundle:1.4.0 platform.yaml --locked -o markdown

  # Fail a pipeline if a rebuild differs from the release
  waybill diff dist/platform-1.4.0 platform.yaml --exit-code`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !slices.Contains([]string{"text", "markdown", "json"}, format) {
				return problem.BadInputf("-o takes text, markdown or json, not %q", format)
			}
			report, err := d.compare(cmd, args[0], args[1], !noSize)
			if err != nil {
				return err
			}
			switch out := cmd.OutOrStdout(); format {
			case "json":
				err = cli.PrintJSON(out, report)
			case "markdown":
				_, err = fmt.Fprint(out, report.Markdown())
			default:
				_, err = fmt.Fprint(cli.Unescaped(out), report.Text(cli.UsesColour(out)))
			}
			if err == nil && exitCode && report.Changed {
				return problem.Refusedf("the releases differ")
			}
			return err
		},
	}
	cmd.Flags().StringVarP(&format, "output", "o", "text", "print text, markdown or json")
	cmd.Flags().BoolVar(&exitCode, "exit-code", false, "exit 3 if the releases differ")
	cmd.Flags().BoolVar(&noSize, "no-size", false, "do not read image manifests to count the bytes that must cross an air gap")
	cli.Offer(cmd, "output", "text", "markdown", "json")
	d.pinning.addTo(cmd)
	d.input.addTo(cmd)
	d.input.addLockTo(cmd)
	d.connection.addTo(cmd)
	d.connection.addUpstreamTo(cmd)
	return cmd
}

type differ struct {
	input      inputFlags
	pinning    pinningFlags
	connection connectionFlags

	client  *registry.Client
	builder *builder.Builder
	// scratch holds releases that were built from files, so that they can be measured like any other.
	scratch string
}

func isOlder(version, than string) bool {
	a, errA := semver.NewVersion(version)
	b, errB := semver.NewVersion(than)
	return errA == nil && errB == nil && a.LessThan(b)
}

func (d *differ) compare(cmd *cobra.Command, oldArg, newArg string, measure bool) (report *difftext.Report, err error) {
	if d.client, err = d.connection.client(); err != nil {
		return nil, err
	}
	if d.scratch, err = os.MkdirTemp("", "waybill-diff-"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(d.scratch)
	if d.builder, err = newBuilder(&d.connection); err != nil {
		return nil, err
	}

	inputs := d.input.inputs(cmd, []string{oldArg, newArg})
	if err := d.input.checkNotBuilt(newArg); err != nil {
		return nil, err
	}
	inputs[0].Labels, inputs[0].Set, inputs[0].Version, inputs[0].Strict = nil, nil, "", false
	from, err := d.open(cmd, inputs[0], "old")
	if err != nil {
		return nil, err
	}
	defer from.Close()
	to, err := d.open(cmd, inputs[1], "new")
	if err != nil {
		return nil, err
	}
	defer to.Close()

	if from.Name == to.Name && isOlder(to.Version, from.Version) {
		fmt.Fprintf(cmd.ErrOrStderr(), "note: this is the way back, from %s to %s; OLD comes first\n", from.Version, to.Version)
	}
	report = &difftext.Report{}
	if report.Report, err = diff.Compare(from.Bundle, to.Bundle); err != nil {
		return nil, err
	}
	if measure && !from.Unpinned && !to.Unpinned {
		if report.TransferBytes, err = d.measure(cmd.Context(), from, to); err != nil {
			fmt.Fprintf(cmd.ErrOrStderr(), "warning: the bytes to transfer are not known: %v\n    fix: pass --images-from, or --no-size\n", err)
		}
	}
	return report, cmd.Context().Err()
}

func (d *differ) open(cmd *cobra.Command, in builder.Input, side string) (*registry.Release, error) {
	if registry.IsLocation(in.File) {
		return d.client.Open(cmd.Context(), in.File)
	}
	in.NameOptional = true
	result, err := d.builder.Build(cmd.Context(), []builder.Input{in}, d.pinning.value())
	if err != nil {
		return nil, err
	}
	if side == "new" {
		printProblems(cmd, result.Problems)
	}
	dir := filepath.Join(d.scratch, side)
	if err := registry.WriteFolder(cmd.Context(), dir, result.Releases[0].Bundle, result.Releases[0].Chart); err != nil {
		return nil, err
	}
	return d.client.Open(cmd.Context(), dir)
}

// measure returns the bytes of the blobs that `mirror --since` would put into an archive.
func (d *differ) measure(ctx context.Context, from, to *registry.Release) (*int64, error) {
	if from.Digest == to.Digest {
		return new(int64(0)), nil
	}
	// The rest of the report should not wait long for a registry.
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	hasNewImage := slices.ContainsFunc(to.Images, func(image bundle.Image) bool {
		return !slices.ContainsFunc(from.Images, func(old bundle.Image) bool { return old.Digest == image.Digest })
	})
	options := registry.MirrorOptions{DryRun: true, NoImages: !hasNewImage, Since: []*registry.Release{from}}
	plan, err := d.client.Mirror(ctx, []*registry.Release{to}, filepath.Join(d.scratch, "delta.tar"), options)
	if err != nil {
		return nil, err
	}
	return &plan.Bytes, nil
}

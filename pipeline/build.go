package pipeline

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/staging"
	"github.com/waybill-dev/waybill/problem"
)

// BuildOptions configures Build.
type BuildOptions struct {
	// Pinning says where the digests of images and charts come from.
	Pinning builder.Pinning
	// Out is the folder into which NAME-VERSION/ and NAME-VERSION.tgz are written for each release.
	Out string
	// Sign signs each release, if it has any keys.
	Sign SignOptions
	// Force replaces an earlier output even if that loses signatures, images or other releases.
	Force bool
}

// A BuildReport says what Build or Lock wrote.
type BuildReport struct {
	Releases []BuiltRelease
	// Written holds the paths of the locks that changed and of the charts that were vendored beside them.
	Written []string
	// Removed holds the paths of the vendored charts that no lock names any more.
	Removed []string
}

// A BuiltRelease is a release that Build wrote.
type BuiltRelease struct {
	bundle.Release
	// Path is the folder, an OCI image layout, that holds the bundle and the chart. It is the release's location.
	Path string `json:"path"`
	// Chart is the path of the chart's .tgz file.
	Chart string `json:"chart"`
}

// Build builds the inputs, and writes either all of their releases and locks or none of them.
// It waits for other runs that write the same files, and keeps the pins that those runs added to a lock.
func (c Client) Build(ctx context.Context, inputs []builder.Input, options BuildOptions) (*BuildReport, error) {
	if err := checkWritable(inputs); err != nil {
		return nil, err
	}
	if options.Pinning == builder.Unpinned && len(options.Sign.Keys) > 0 {
		return nil, problem.WithHints(problem.BadInputf("a draft is never signed; either leave out the key, or pin the images"),
			problem.Hint{To: "pin them", Use: "PinnedBuild"})
	}
	signer, err := options.Sign.load(c.Observe)
	if err != nil {
		return nil, err
	}
	b, err := c.builder()
	if err != nil {
		return nil, err
	}
	result, err := b.Build(ctx, inputs, options.Pinning)
	if err != nil {
		return nil, err
	}
	w := c.newWriter(result)
	defer w.stage.Discard()
	var (
		outputs []*output
		folders []string
	)
	for _, r := range result.Releases {
		dir := filepath.Join(options.Out, r.Metadata.Name+"-"+r.Metadata.Version)
		o := &output{writer: w, signer: signer, force: options.Force, release: r, dir: dir}
		if err := o.checkReplaceable(); err != nil {
			return nil, err
		}
		outputs, folders = append(outputs, o), append(folders, o.dir, staging.FolderOf(o.chartFile()))
	}
	if err := w.begin(ctx, folders...); err != nil {
		return nil, err
	}
	for _, o := range outputs {
		built, err := o.write(ctx)
		if err != nil {
			return nil, fmt.Errorf("writing %s: %w", o.dir, err)
		}
		w.report.Releases = append(w.report.Releases, built)
	}
	return w.commit(inputs)
}

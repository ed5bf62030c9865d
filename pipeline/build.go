package pipeline

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/internal/staging"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/registry/signing"
)

// BuildOptions configures Build.
type BuildOptions struct {
	Pinning builder.Pinning
	// Out is the folder that gets NAME-VERSION/ and NAME-VERSION.tgz for each release.
	Out string
	// Signer signs each release, if it has any keys.
	Signer Signer
	// Force replaces an earlier output even if signatures, images or other releases go with it.
	Force bool
	// Warn, if set, gets the build's warnings and notes, and then any that come up while writing.
	Warn func(problem.List)
}

// A Report says what Build or Lock wrote.
type Report struct {
	Releases []BuiltRelease
	// Written holds the locks that changed and the charts kept beside them. Removed holds the charts that no lock names any more.
	Written, Removed []string
}

// A BuiltRelease is a release that Build wrote.
type BuiltRelease struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Digest  string `json:"digest"`
	// Path is an OCI layout with the bundle and the chart. Chart is the chart's .tgz.
	Path  string `json:"path"`
	Chart string `json:"chart"`
	// Signatures has a report for each of the Signer's keys.
	Signatures []*signing.Report `json:"-"`
}

// Build builds the inputs, and writes all of their releases and locks, or none.
// It waits for other runs that write the same files, and keeps the pins that they added to a lock.
func Build(ctx context.Context, b *builder.Builder, inputs []builder.Input, options BuildOptions) (*Report, error) {
	if options.Pinning == builder.Unpinned && len(options.Signer.Keys) > 0 {
		return nil, problem.BadInputf("a draft is never signed; leave out --unpinned or --key")
	}
	if err := options.Signer.check(); err != nil {
		return nil, err
	}
	result, err := b.Build(ctx, inputs, options.Pinning)
	if err != nil {
		return nil, err
	}
	w := newWriter(result, options.Warn)
	defer w.stage.Discard()
	var (
		outputs []*output
		folders []string
	)
	for _, r := range result.Releases {
		o := &output{writer: w, options: options, release: r, dir: filepath.Join(options.Out, r.Metadata.Name+"-"+r.Metadata.Version)}
		if err := o.checkOnlyOurs(); err != nil {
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

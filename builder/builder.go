// Package builder turns a release file and its lock into a bundle and a Helm chart.
//
// A build runs these stages in order: read the input and resolve its labels, gather the charts, render them with Helm, apply
// overlays with kustomize, check the result, pin its images, and pack it. Each stage takes a value and returns one.
//
// Image digests and remote charts come from a Source. The builder writes nothing but its cache of charts; the caller writes the results.
package builder

import (
	"context"
	"sync"

	"github.com/waybill-dev/waybill/builder/internal/component"
	"github.com/waybill-dev/waybill/charts"
	"github.com/waybill-dev/waybill/problem"
)

// A Source looks up the images and charts that a lock lacks. If one does not exist, the error matches fs.ErrNotExist.
type Source interface {
	// ResolveImage returns the digest of an image, and the digest of its manifest for each platform.
	ResolveImage(ctx context.Context, reference string) (digest string, platforms map[string]string, err error)
	// FetchChart returns a chart's archive. version may be a range.
	FetchChart(ctx context.Context, source, version string) ([]byte, error)
}

// Options configure a Builder.
type Options struct {
	// Source may be nil if the locks lack nothing.
	Source Source
	// Verifier may be nil if no release has signedImages.
	Verifier ImageVerifier
	// CacheDir is a folder in which remote charts are kept by digest. If it is empty, they are not cached.
	CacheDir string
}

// A Builder builds releases. It parses the built-in components only once, and is safe for concurrent use.
type Builder struct {
	options  Options
	builtin  func() ([]*component.Component, problem.List)
	external func() (component.External, problem.List)
}

// New returns a Builder with the built-in components.
func New(options Options) *Builder {
	return &Builder{
		options:  options,
		builtin:  sync.OnceValues(func() ([]*component.Component, problem.List) { return component.LoadBuiltin(charts.FS()) }),
		external: sync.OnceValues(func() (component.External, problem.List) { return component.LoadExternal(charts.FS()) }),
	}
}

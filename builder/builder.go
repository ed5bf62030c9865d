// Package builder turns a label set and its lock into a bundle and a chart.
//
// The stages run one way: read, resolve, render (Helm), overlay (kustomize), pin,
// check, pack. Digests and remote charts come through a Source, and results are
// returned for the caller to write.
package builder

import (
	"context"
	"io"
	"sync"

	"github.com/waybill-dev/waybill/builder/internal/component"
	"github.com/waybill-dev/waybill/charts"
	"github.com/waybill-dev/waybill/problem"
)

// A Source answers what a lock lacks. For something that does not exist, its errors match fs.ErrNotExist.
type Source interface {
	// ResolveImage returns the digest of an image, and that of each platform's own manifest.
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
	// CacheDir keeps remote charts by digest. With none, they are not cached.
	CacheDir string
}

// An Input is a release file, or a label set in one of Magnum's forms, with what the command line adds.
type Input struct {
	// File is a path, or "-" for Stdin.
	File  string
	Stdin io.Reader
	// Template picks by name among the templates of a file in one of Magnum's forms.
	Template string
	// Name and Version replace the file's.
	Name, Version string
	// NameOptional calls a release that has no name or version draft 0.0.0, as Unpinned does.
	NameOptional bool
	// Labels holds strings such as k=v,k=v. Set holds one k=v each, and comes last.
	Labels, Set []string
	// Lock is the lock's path. The default is File with the extension .lock.
	Lock string
	// Strict makes warnings errors.
	Strict bool
}

// A Builder parses the built-in components once, and shares its look-ups between the inputs of one call. It is safe for concurrent use.
type Builder struct {
	source   *sharedSource
	verifier ImageVerifier
	cacheDir string
	builtin  func() ([]*component.Component, problem.List)
}

// New returns a Builder with the built-in components.
func New(options Options) *Builder {
	return &Builder{
		source:   &sharedSource{source: options.Source},
		verifier: options.Verifier,
		cacheDir: options.CacheDir,
		builtin:  sync.OnceValues(func() ([]*component.Component, problem.List) { return component.LoadBuiltin(charts.FS()) }),
	}
}

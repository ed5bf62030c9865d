// Package builder turns a label set and its lock into a bundle and a chart.
//
// The stages run one way: read, resolve, render (Helm), overlay (kustomize), pin,
// check, pack. Digests and remote charts come through a Source, and results are
// returned for the caller to write.
package builder

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"sync"

	"github.com/waybill-dev/waybill/builder/internal/component"
	"github.com/waybill-dev/waybill/builder/internal/inputfs"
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

// An Input is a release file, or a label set in one of Magnum's forms, together with the caller's overrides.
type Input struct {
	// FS holds File, the files that it names, and the lock. If it is nil, they are read from the operating system.
	// An absolute path starts at the root of FS, and no path leads out of it.
	FS fs.FS
	// File is a path, or "-" to read Stdin.
	File  string
	Stdin io.Reader
	// Lock is the lock's path. The default is File with the extension .lock. Inputs that have the same path share one lock.
	Lock string
	// Template picks a cluster template by name, if File is in one of Magnum's forms and holds several.
	Template string

	// Name and Version replace the file's.
	Name, Version string
	// NameOptional lets a release without a name or a version build as draft 0.0.0. Unpinned implies it.
	NameOptional bool
	// Labels holds lists such as k=v,k=v, which override the file's labels. Set holds one k=v each, and overrides both.
	Labels, Set []string
	// Origins says what problems and reports call the source of an override. Its keys are "Name", "Version", "Labels", "Set"
	// and, for Import's argument, "KubeTag". The default is the key itself.
	Origins map[string]string

	// Strict makes warnings errors.
	Strict bool
}

func (in Input) files() inputfs.FS { return inputfs.New(in.FS) }

func (in Input) origin(override string) string { return cmp.Or(in.Origins[override], override) }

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

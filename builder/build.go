package builder

import (
	"context"

	"github.com/waybill-dev/waybill/builder/internal/lock"
	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/problem"
)

// Pinning says where a build gets its digests.
type Pinning int

const (
	// Resolve takes digests from the lock, and looks up and adds those that it lacks.
	Resolve Pinning = iota
	// Locked takes digests only from the lock. If the lock does not fit the release, that is bad input.
	Locked
	// Unpinned builds a draft, which names its images by tag.
	Unpinned
)

// A Release is a built release.
type Release struct {
	Metadata bundle.Metadata
	// Bundle's digest identifies the release. Chart's layer is the chart's .tgz.
	Bundle, Chart bundle.Artifact
	// File and Lock are the paths that it was built from.
	File, Lock string
}

// A Result is what Build or Lock made. Nothing has been written.
type Result struct {
	// Releases has one entry for each input of Build.
	Releases []Release
	// Files holds the locks that changed and the charts to vendor beside them, by their path in Input.FS.
	Files map[string][]byte
	// Obsolete holds the paths of vendored charts that no lock names any more.
	Obsolete []string
	// Problems holds warnings and notes.
	Problems problem.List

	// locks holds the locks in Files.
	locks []*lock.File
}

// Build builds the inputs in parallel. If any of them is bad, the error is a problem.List with the problems of all.
func (b *Builder) Build(ctx context.Context, inputs []Input, pinning Pinning) (*Result, error) {
	outputs, problems, err := b.runAll(ctx, inputs, pinning, true)
	if err != nil {
		return nil, err
	}
	result := &Result{Files: map[string][]byte{}, Problems: problems}
	files := map[string]string{}
	for i, out := range outputs {
		name, file := out.release.Metadata.Name+"-"+out.release.Metadata.Version, inputs[i].displayName()
		if other, twice := files[name]; twice {
			result.Problems.Add(problem.Errorf(file, "it builds %s, as %s does", name, other).
				WithFix("give one of them another name or version"))
		}
		files[name] = file
		out.release.File, out.release.Lock = inputs[i].File, out.lock.Path
		result.Releases = append(result.Releases, out.release)
	}
	if err := result.Problems.Err(); err != nil || pinning != Resolve {
		return result, err
	}
	result.addVendored(outputs, false)
	return result, result.addLocks(outputs, problem.Warning)
}

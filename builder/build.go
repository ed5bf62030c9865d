package builder

import (
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/waybill-dev/waybill/builder/internal/lock"
	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/problem"
)

// Pinning says where a build gets its digests.
type Pinning int

const (
	// Resolve takes them from the lock, and adds what it lacks.
	Resolve Pinning = iota
	// Locked takes them from the lock alone. A lock that does not fit is bad input.
	Locked
	// Unpinned makes a draft whose images go by tag.
	Unpinned

	// update resolves everything again.
	update
	// asFarAsLocked pins the images that the lock has, and leaves the rest by tag.
	asFarAsLocked
)

// A Release is a built release.
type Release struct {
	Metadata bundle.Metadata
	// Bundle's digest names the release. Chart's layer is the chart's .tgz.
	Bundle, Chart bundle.Artifact
	// File and Lock are the paths that it was built from.
	File, Lock string
}

// A Result is what a run made. Nothing has been written.
type Result struct {
	// Releases has one entry for each input of Build.
	Releases []Release
	// Files holds, by path, the locks that changed and the charts to keep beside them.
	Files map[string][]byte
	// Obsolete holds the paths of kept charts that no lock names any more.
	Obsolete []string
	// Problems holds warnings and notes.
	Problems problem.List

	// locks holds those in Files.
	locks []*lock.File
}

// An outcome is a Result while it is gathered.
type outcome struct {
	Result
	problems problem.List
}

func (o *outcome) export(err error) (*Result, error) {
	o.Problems = o.problems
	return &o.Result, err
}

// Build builds the inputs on every core. If any is at fault, the error is a problem.List with the problems of all.
func (b *Builder) Build(ctx context.Context, inputs []Input, pinning Pinning) (*Result, error) {
	jobs, result, err := b.run(ctx, inputs, pinning, true)
	if err != nil {
		return nil, err
	}
	built := map[string]string{}
	for _, j := range jobs {
		name := j.built.Metadata.Name + "-" + j.built.Metadata.Version
		if other, twice := built[name]; twice {
			result.problems.Add(problem.Errorf(j.release.File, "it builds %s, as %s does", name, other).WithFix("give one of them another name or version"))
		}
		built[name] = j.release.File
		j.built.File, j.built.Lock = j.in.File, j.lock.Path
		result.Releases = append(result.Releases, j.built)
	}
	if err := result.problems.Err(); err != nil || pinning != Resolve {
		return result.export(err)
	}
	result.addVendored(jobs, false, false)
	return result.export(result.addLocks(jobs, false))
}

func (b *Builder) run(ctx context.Context, inputs []Input, pinning Pinning, pack bool) ([]*job, *outcome, error) {
	b = b.forOneRun()
	result := &outcome{Result: Result{Files: map[string][]byte{}}}
	jobs := make([]*job, len(inputs))
	locks := map[string]*lock.File{}
	for i, in := range inputs {
		path := lockPath(in)
		// Two spellings of one path must share a lock.
		_, key := in.files().Split(path)
		var problems problem.List
		if locks[key] == nil {
			locks[key], problems = lock.Read(in.files(), path)
		}
		jobs[i] = &job{builder: b, in: in, pinning: pinning, pack: pack, lock: locks[key], problems: problems}
	}
	group, ctx := errgroup.WithContext(ctx)
	// More than the cores, as a job also waits for registries.
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	for _, j := range jobs {
		group.Go(func() error { return j.run(ctx) })
	}
	if err := group.Wait(); err != nil {
		return nil, nil, err
	}
	for _, j := range jobs {
		result.problems.Add(settle(j.problems, j.in)...)
	}
	result.problems = result.problems.Unique()
	return jobs, result, result.problems.Err()
}

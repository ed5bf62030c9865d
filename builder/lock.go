package builder

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/waybill-dev/waybill/builder/internal/helm"
	"github.com/waybill-dev/waybill/builder/internal/lock"
	"github.com/waybill-dev/waybill/problem"
)

// LockOptions configure Lock.
type LockOptions struct {
	// Update looks everything up again, not only what the lock lacks.
	Update bool
	// Vendor keeps remote charts in a folder beside the lock, where builds look first.
	// Once that folder exists, it is kept up to date even without this option.
	Vendor bool
}

// Lock brings the inputs' locks up to date, and drops the entries that no input needs.
func (b *Builder) Lock(ctx context.Context, inputs []Input, options LockOptions) (*Result, error) {
	pinning := Resolve
	if options.Update {
		pinning = update
	}
	outputs, problems, err := b.runAll(ctx, inputs, pinning, false)
	if err != nil {
		return nil, err
	}
	result := &Result{Files: map[string][]byte{}, Problems: problems}
	needed := result.addVendored(outputs, options.Vendor)
	for _, out := range outputs {
		out.lock.Prune()
		for _, path := range helm.ListArchives(out.lock.FS, out.lock.VendorDir()) {
			if !needed[path] && !slices.Contains(result.Obsolete, path) {
				result.Obsolete = append(result.Obsolete, path)
			}
		}
	}
	return result, result.addLocks(outputs, problem.Error)
}

// MergeLocks reads each lock in Files again, and adds what other processes have written to it since it was first read.
// Call it just before writing Files, while other writers are kept out. It fails if two processes disagree about a pin.
func (r *Result) MergeLocks() error {
	for _, ours := range r.locks {
		now, problems := lock.Read(ours.FS, ours.Path)
		if err := problems.Err(); err != nil {
			return err
		}
		if err := ours.Merge(now); err != nil {
			return err
		}
		text, err := ours.Marshal()
		if err != nil {
			return err
		}
		r.Files[ours.Path] = text
	}
	return nil
}

// addLocks adds the locks that changed to Files. ifNoPath is the severity of a lock that cannot be written because it has no path.
func (r *Result) addLocks(outputs []output, ifNoPath problem.Severity) error {
	for _, out := range outputs {
		if _, done := r.Files[out.lock.Path]; done || !out.lock.Changed() {
			continue
		}
		if out.lock.Path == "" {
			r.Problems.Add(problem.Problem{
				Severity: ifNoPath, Origin: stdinName, Message: "there is no file to keep the lock beside",
				Hint: problem.Hint{To: "name the lock", Use: "Input.Lock", Value: "FILE"},
			})
			continue
		}
		text, err := out.lock.Marshal()
		if err != nil {
			return err
		}
		r.Files[out.lock.Path], r.locks = text, append(r.locks, out.lock)
	}
	return r.Problems.Err()
}

// addVendored adds the charts that the vendor folders lack to Files, and returns the paths of all the charts that are needed.
// It leaves out a folder that does not exist, unless create is set.
func (r *Result) addVendored(outputs []output, create bool) map[string]bool {
	needed := map[string]bool{}
	for _, out := range outputs {
		fsys, dir := out.lock.FS, out.lock.VendorDir()
		for _, archive := range out.archives {
			digest := helm.ArchiveDigest(archive)
			path := filepath.Join(dir, helm.ArchiveName(digest))
			needed[path] = true
			if (create || fsys.Exists(dir)) && helm.FindArchive(fsys, dir, digest) == nil {
				r.Files[path] = archive
			}
		}
	}
	return needed
}

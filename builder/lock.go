package builder

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/waybill-dev/waybill/builder/internal/component"
	"github.com/waybill-dev/waybill/builder/internal/lock"
	"github.com/waybill-dev/waybill/builder/internal/release"
	"github.com/waybill-dev/waybill/problem"
)

// LockOptions configure Lock.
type LockOptions struct {
	// Update resolves everything again, not only what the lock lacks.
	Update bool
	// Vendor keeps remote charts in a folder beside the lock, where builds look first.
	// Once that folder exists, it is kept up to date without being asked.
	Vendor bool
}

// Lock brings the inputs' locks up to date, and drops the entries that none of them needs.
func (b *Builder) Lock(ctx context.Context, inputs []Input, options LockOptions) (*Result, error) {
	pinning := Resolve
	if options.Update {
		pinning = update
	}
	jobs, result, err := b.run(ctx, inputs, pinning, false)
	if err != nil {
		return nil, err
	}
	result.addVendored(jobs, options.Vendor, true)
	return result.export(result.addLocks(jobs, true))
}

// lockPath returns "" for standard input with no lock named.
func lockPath(in Input) string {
	if in.Lock != "" {
		return filepath.Clean(in.Lock)
	}
	if in.File == release.Stdin {
		return ""
	}
	extension := filepath.Ext(in.File)
	// In prod-1.34 the number is no extension.
	if extension == ".lock" || strings.Trim(extension, ".0123456789") == "" {
		extension = ""
	}
	return filepath.Clean(strings.TrimSuffix(in.File, extension) + ".lock")
}

func (o *outcome) addLocks(jobs []*job, prune bool) error {
	for _, j := range jobs {
		if prune {
			j.lock.Prune()
		}
		if _, done := o.Files[j.lock.Path]; done || !j.lock.Changed() {
			continue
		}
		if j.lock.Path == "" {
			severity := problem.Warning
			if prune {
				severity = problem.Error
			}
			o.problems.Add(problem.Problem{Severity: severity, Origin: "stdin", Message: "there is no file to keep the lock beside", Fix: "pass --lock FILE"})
			continue
		}
		text, err := j.lock.Marshal()
		if err != nil {
			return err
		}
		o.Files[j.lock.Path], o.locks = text, append(o.locks, j.lock)
	}
	return o.problems.Err()
}

// lockComponents compares the built-in components with the lock, so that a newer Waybill changes nothing unnoticed.
func (j *job) lockComponents() {
	for _, c := range j.plan.Components {
		if c.Source != component.Builtin || j.pinning == Unpinned || j.pinning == asFarAsLocked {
			continue
		}
		locked, ok := j.lock.Components.Get(c.Name)
		switch {
		case locked.Digest == c.Digest:
			continue
		case j.pinning == Locked && ok:
			j.problems.Add(problem.Errorf(locked.Origin, "this Waybill's component %s is not the one that was locked", c.Name).
				WithFix("use the Waybill that made the lock, or run `waybill lock %s` and review the change", j.in.File))
		case j.pinning == Locked:
			j.problems.Add(j.notLocked("the component " + c.Name))
		case ok && j.pack:
			j.problems.Add(problem.Warnf(locked.Origin, "this Waybill's component %s is not the one that was locked, so the lock changes", c.Name).
				WithFix("review the change to the release"))
		}
		if j.pinning != Locked {
			j.lock.Components.Put(lock.Component{Name: c.Name, Digest: c.Digest})
		}
	}
}

func (j *job) notLocked(what string) problem.Problem {
	return problem.Errorf(j.lock.Path, "it lacks %s, and --locked resolves nothing", what).WithFix("run `waybill lock %s`", j.in.File)
}

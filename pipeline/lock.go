package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/event"
	"github.com/waybill-dev/waybill/internal/staging"
	"github.com/waybill-dev/waybill/problem"
)

// LockOptions configures Lock.
type LockOptions struct {
	builder.LockOptions
	// Warn, if set, gets the warnings and notes.
	Warn func(problem.List)
}

// Lock brings the inputs' locks up to date, and writes all of them or none.
// It waits for other runs that write the same locks, and keeps the pins that they added.
func Lock(ctx context.Context, b *builder.Builder, inputs []builder.Input, options LockOptions) (*Report, error) {
	result, err := b.Lock(ctx, inputs, options.LockOptions)
	if err != nil {
		return nil, err
	}
	w := newWriter(result, options.Warn)
	defer w.stage.Discard()
	if err := w.begin(ctx); err != nil {
		return nil, err
	}
	return w.commit(inputs)
}

// A writer writes what the builder returned.
type writer struct {
	result *builder.Result
	stage  staging.Stage
	report Report
	// problems is never nil.
	problems func(problem.List)
}

// newWriter passes the result's problems on at once, since writing may fail.
func newWriter(result *builder.Result, problems func(problem.List)) *writer {
	if problems == nil {
		problems = func(problem.List) {}
	}
	problems(result.Problems)
	return &writer{result: result, problems: problems}
}

func (w *writer) warn(origin, message, fix string) {
	w.problems(problem.List{{Severity: problem.Warning, Origin: origin, Message: message, Fix: fix}})
}

// begin locks the folders of the result's files, and any others, and stages those files.
// They go first, so that no release is left without its pins.
func (w *writer) begin(ctx context.Context, folders ...string) error {
	w.report.Written = slices.Sorted(maps.Keys(w.result.Files))
	for _, path := range w.report.Written {
		folders = append(folders, staging.FolderOf(path))
	}
	if err := w.stage.Lock(ctx, func(e event.Event) { w.warn("", e.String(), "") }, folders...); err != nil {
		return err
	}
	if err := w.result.MergeLocks(); err != nil {
		return err
	}
	for _, path := range w.report.Written {
		if err := w.stage.File(path, w.result.Files[path]); err != nil {
			return fmt.Errorf("writing %s: %w", path, err)
		}
	}
	return nil
}

func (w *writer) commit(inputs []builder.Input) (*Report, error) {
	if err := w.stage.Commit(); err != nil {
		return nil, err
	}
	for _, path := range w.result.Obsolete {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	// A run that was killed just after it wrote a lock leaves this one nothing to write there.
	for _, in := range inputs {
		staging.Tidy(staging.FolderOf(cmp.Or(in.Lock, in.File)))
	}
	w.report.Removed = w.result.Obsolete
	return &w.report, nil
}

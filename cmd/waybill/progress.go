package main

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/waybill-dev/waybill/cmd/internal/cli"
	"github.com/waybill-dev/waybill/registry"
)

const progressLineEvery = 5 * time.Second

// A progressView shows a bar on a terminal, and prints a line every few seconds on any other output.
// Text that is written to it appears above the bar.
type progressView struct {
	out io.Writer

	mu                sync.Mutex
	latest            registry.Progress
	started, lastLine time.Time
	bars              *mpb.Progress
	bar               *mpb.Bar
}

// showProgress draws the client's progress on standard error, until the function that it returns is called.
func showProgress(cmd *command) (stop func()) {
	view := &progressView{out: cmd.ErrOrStderr()}
	cmd.SetErr(view)
	intercept(&cmd.client, view.update)
	return func() {
		view.stop()
		cmd.SetErr(view.out)
	}
}

func (v *progressView) update(p registry.Progress) {
	v.mu.Lock()
	// Verify counts from zero again for each release.
	isNewCount := v.started.IsZero() || p.Done < v.latest.Done
	v.mu.Unlock()
	if isNewCount {
		v.stop()
	}
	v.mu.Lock()
	now := time.Now()
	v.latest = p
	if isNewCount {
		v.started, v.lastLine = now, now
		if cli.UsesColour(v.out) {
			v.startBar(p.Total)
		}
	}
	bar := v.bar
	if bar == nil && now.Sub(v.lastLine) >= progressLineEvery {
		v.lastLine = now
		fmt.Fprintln(v.out, progressText(p, now.Sub(v.started)))
	}
	v.mu.Unlock()
	// The bar takes the lock to draw itself.
	if bar != nil {
		bar.SetCurrent(p.Done)
	}
}

func (v *progressView) startBar(total int64) {
	v.bars = mpb.New(mpb.WithOutput(cli.Unescaped(v.out)), mpb.WithWidth(30))
	v.bar = v.bars.AddBar(total, mpb.BarRemoveOnComplete(), mpb.AppendDecorators(decor.Any(func(decor.Statistics) string {
		v.mu.Lock()
		defer v.mu.Unlock()
		return progressText(v.latest, time.Since(v.started))
	})))
}

// progressText computes the rate from the bytes that were copied, since blobs that the destination already had took no time.
func progressText(p registry.Progress, elapsed time.Duration) string {
	text := fmt.Sprintf("%s of %s", bytesText(p.Done), bytesText(p.Total))
	if p.Moved == 0 || elapsed <= 0 {
		return text
	}
	rate := float64(p.Moved) / elapsed.Seconds()
	left := time.Duration(min(float64(p.Total-p.Done)/rate, 1e9)) * time.Second
	return fmt.Sprintf("%s, %s/s, %s left", text, bytesText(int64(rate)), left)
}

func (v *progressView) Write(line []byte) (int, error) {
	v.mu.Lock()
	bars := v.bars
	if bars == nil {
		defer v.mu.Unlock()
		return v.out.Write(line)
	}
	v.mu.Unlock()
	return cli.Escaped(bars).Write(line)
}

// stop removes the bar. It may be called more than once.
func (v *progressView) stop() {
	v.mu.Lock()
	bars, bar := v.bars, v.bar
	v.bars, v.bar = nil, nil
	v.mu.Unlock()
	if bars != nil {
		bar.Abort(true)
		bars.Wait()
	}
}

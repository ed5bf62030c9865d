package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"
)

var errStalled = errors.New("stalled")

// A watchdog cancels a request that waits too long for its host.
// Time that the request spends waiting for this program does not count.
type watchdog struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	stall  time.Duration
	timer  *time.Timer

	mu       sync.Mutex
	answered bool
}

func newWatchdog(ctx context.Context, stall time.Duration) (context.Context, *watchdog) {
	w := &watchdog{stall: stall}
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	w.timer = time.AfterFunc(stall, func() { w.cancel(fmt.Errorf("%w: nothing moved for %s", errStalled, stall)) })
	return w.ctx, w
}

func (w *watchdog) end() {
	w.timer.Stop()
	w.cancel(nil)
}

// explain returns the stall error in place of the cancellation that a stall caused.
func (w *watchdog) explain(err error) error {
	if cause := context.Cause(w.ctx); errors.Is(cause, errStalled) {
		return cause
	}
	return err
}

type watchedUpload struct {
	io.ReadCloser
	watch      *watchdog
	size, sent int64
}

func (u *watchedUpload) Read(p []byte) (int, error) {
	u.whileUnanswered(func() { u.watch.timer.Stop() })
	n, err := u.ReadCloser.Read(p)
	patience := u.watch.stall
	u.sent += int64(n)
	if u.sent >= u.size {
		// Buffers still have to drain, and a registry may copy the whole blob before it answers.
		patience += u.watch.stall * time.Duration(1+u.size>>28)
	}
	u.whileUnanswered(func() { u.watch.timer.Reset(patience) })
	return n, err
}

func (u *watchedUpload) whileUnanswered(f func()) {
	u.watch.mu.Lock()
	defer u.watch.mu.Unlock()
	if !u.watch.answered {
		f()
	}
}

func (w *watchdog) download(body io.ReadCloser, wrap func(error) error) io.ReadCloser {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.answered = true
	w.timer.Stop()
	return &watchedDownload{body: body, watch: w, wrap: wrap}
}

type watchedDownload struct {
	body  io.ReadCloser
	watch *watchdog
	wrap  func(error) error
}

func (d *watchedDownload) Read(p []byte) (int, error) {
	d.watch.timer.Reset(d.watch.stall)
	n, err := d.body.Read(p)
	d.watch.timer.Stop()
	if err != nil && !errors.Is(err, io.EOF) {
		err = d.wrap(d.watch.explain(err))
	}
	return n, err
}

func (d *watchedDownload) Close() error {
	defer d.watch.end()
	return d.body.Close()
}

package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/waybill-dev/waybill/test/bench/internal/report"
)

type lab struct {
	ctx            context.Context
	tools, waybill string
	waybillFlags   []string
	runs           int
	targets        report.Targets
	// dir holds the registries' storage and all other files.
	dir      string
	requests atomic.Int64
	// certificate and key name the PEM files of the registries that speak TLS.
	certificate, key string
}

func (l *lab) within(parent string, measure func() error) (err error) {
	l.dir, err = os.MkdirTemp(parent, "waybill-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(l.dir)
	if err := l.writeCertificate(); err != nil {
		return err
	}
	return measure()
}

// A cost is what some commands took.
type cost struct {
	seconds, cpu, requests float64
	// mebibytes is the largest resident size of any one of them.
	mebibytes float64
}

func (c cost) then(next cost) cost {
	return cost{c.seconds + next.seconds, c.cpu + next.cpu, c.requests + next.requests, max(c.mebibytes, next.mebibytes)}
}

// measure runs commands at once, with an empty home, so that no cache outlives a run.
func (l *lab) measure(commands ...[]string) (cost, error) {
	home, err := os.MkdirTemp(l.dir, "home-")
	if err != nil {
		return cost{}, err
	}
	defer os.RemoveAll(home)
	var (
		total cost
		mu    sync.Mutex
		group sync.WaitGroup
	)
	l.requests.Store(0)
	started := time.Now()
	for _, args := range commands {
		group.Go(func() {
			cmd := exec.CommandContext(l.ctx, args[0], args[1:]...)
			// The last variable keeps skopeo's cache in the home even for root.
			cmd.Env = []string{
				"HOME=" + home, "TMPDIR=" + home, "XDG_RUNTIME_DIR=" + home, "SSL_CERT_FILE=" + l.certificate, "_CONTAINERS_ROOTLESS_UID=1",
			}
			spent, runErr := runWatched(cmd, len(commands) == 1)
			mu.Lock()
			defer mu.Unlock()
			total, err = total.then(spent), cmp.Or(err, runErr)
		})
	}
	group.Wait()
	total.seconds, total.requests = time.Since(started).Seconds(), float64(l.requests.Load())
	return total, err
}

// runWatched reads the peak of memory from /proc, since rusage would count this program's, too.
func runWatched(cmd *exec.Cmd, watch bool) (cost, error) {
	var output bytes.Buffer
	cmd.Stderr = &output
	if err := cmd.Start(); err != nil {
		return cost{}, err
	}
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	var (
		ticks     <-chan time.Time
		kibibytes float64
	)
	if watch {
		ticks = time.Tick(25 * time.Millisecond)
	}
	for {
		select {
		case <-ticks:
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)) // it may just have ended
			if _, peak, ok := bytes.Cut(status, []byte("VmHWM:")); ok {
				_, _ = fmt.Sscan(string(peak), &kibibytes)
			}
		case err := <-ended:
			if err != nil {
				return cost{}, fmt.Errorf("%s: %w\n%s", cmd, err, &output)
			}
			return cost{cpu: (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), mebibytes: kibibytes / 1024}, nil
		}
	}
}

// median takes the median of each figure, except memory, of which it takes the peak.
func median(costs []cost) (m cost) {
	of := func(figure func(cost) float64) float64 {
		values := make([]float64, len(costs))
		for i, c := range costs {
			values[i], m.mebibytes = figure(c), max(m.mebibytes, c.mebibytes)
		}
		slices.Sort(values)
		return values[len(values)/2]
	}
	if len(costs) > 0 {
		m.seconds = of(func(c cost) float64 { return c.seconds })
		m.cpu = of(func(c cost) float64 { return c.cpu })
		m.requests = of(func(c cost) float64 { return c.requests })
	}
	return m
}

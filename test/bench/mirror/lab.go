package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/waybill-dev/waybill/test/bench/internal/report"
	"github.com/waybill-dev/waybill/test/standin/badlink"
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
}

func (l *lab) within(parent string, measure func() error) (err error) {
	if l.dir, err = os.MkdirTemp(parent, "waybill-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(l.dir)
	return measure()
}

// A registry is the reference registry, at an address of its own and behind a far link.
type registry struct {
	near, far string
	stop      func()
}

func (l *lab) startRegistry() (*registry, error) {
	dir, err := os.MkdirTemp(l.dir, "registry-")
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	address := listener.Addr().String()
	// The proxy starts while the port is held, or it might get that port and pass requests to itself.
	far := badlink.Far(50*time.Millisecond, 20e6, badlink.Proxy(address))
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		l.requests.Add(1)
		far.ServeHTTP(w, r)
	}))
	listener.Close()
	config := filepath.Join(dir, "config.yaml")
	if err := os.WriteFile(config, fmt.Appendf(nil, `version: 0.1
log: {level: error, accesslog: {disabled: true}}
storage: {filesystem: {rootdirectory: %q}}
http: {addr: %q, secret: bench}
`, dir, address), 0o644); err != nil {
		proxy.Close()
		return nil, err
	}
	cmd := exec.CommandContext(l.ctx, "docker-registry", "serve", config)
	if err := cmd.Start(); err != nil {
		proxy.Close()
		return nil, fmt.Errorf("%w; run `make tools`", err)
	}
	r := &registry{near: address, far: proxy.Listener.Addr().String(), stop: func() {
		_, _ = cmd.Process.Kill(), cmd.Wait() // it has no other way to end
		proxy.Close()
		os.RemoveAll(dir)
	}}
	for range 1000 {
		if conn, err := net.Dial("tcp", address); err == nil {
			return r, conn.Close()
		}
		time.Sleep(20 * time.Millisecond)
	}
	r.stop()
	return nil, errors.New("the reference registry did not start")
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
			// The last keeps skopeo's cache in the home even for root.
			cmd.Env = []string{"HOME=" + home, "TMPDIR=" + home, "XDG_RUNTIME_DIR=" + home, "_CONTAINERS_ROOTLESS_UID=1"}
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

// median takes the median of each figure, but the peak of memory.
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

package system

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/waybill-dev/waybill/bundle"
)

// maxStarts is how often a service may start, while all the services before it are healthy, before it counts as crash-looping.
const maxStarts = 3

// An observation is the state of a service at one moment.
type observation struct {
	// run identifies one start of the service. It may be empty while the service is down.
	run string
	// fault is nil if the service is healthy.
	fault error
	// final is true if nothing will start the service again.
	final bool
}

// A watch follows the health of one service.
type watch struct {
	bundle.Service
	last observation
	// since is when the current run became healthy.
	since time.Time
	// starts holds the runs that were seen since all the services before this one became healthy.
	starts map[string]bool
}

// WaitHealthy implements Host.
func (l *Live) WaitHealthy(ctx context.Context, services []bundle.Service) error {
	if len(services) == 0 {
		return nil
	}
	l.log.Info("Waiting for them to stay up for " + l.minUptime.String())
	watches := make([]watch, len(services))
	for i, service := range services {
		watches[i] = watch{Service: service, starts: map[string]bool{}}
	}
	for deadline := time.Now().Add(l.timeout); ; {
		start := time.Now()
		unhealthy, stable := l.observeAll(ctx, watches)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case stable:
			return nil
		case unhealthy == nil:
			// All services are up. The timeout does not apply while they show that they stay up.
		case unhealthy.last.final:
			return l.failure(ctx, unhealthy, "has stopped")
		case len(unhealthy.starts) > maxStarts:
			return l.failure(ctx, unhealthy, "keeps failing")
		case time.Now().After(deadline):
			return l.failure(ctx, unhealthy, fmt.Sprintf("has not stayed up within %s", l.timeout))
		}
		if err := l.pause(ctx, start); err != nil {
			return err
		}
	}
}

// observeAll returns the first unhealthy service, and whether all have been healthy for long enough. The services after an unhealthy one
// may only be waiting for it, so they are not checked.
func (l *Live) observeAll(ctx context.Context, watches []watch) (unhealthy *watch, stable bool) {
	stable = true
	for i := range watches {
		w := &watches[i]
		if unhealthy != nil {
			w.since = time.Time{}
			clear(w.starts)
			continue
		}
		observe := l.observeUnit
		if w.Manifest != "" {
			observe = l.observePod
		}
		now := observe(ctx, w.Service)
		if now.fault == nil && !w.since.IsZero() && now.run != w.last.run {
			now.fault = errors.New("it has just started again")
		}
		w.last = now
		if now.run != "" {
			w.starts[now.run] = true
		}
		switch {
		case now.fault != nil:
			w.since, unhealthy, stable = time.Time{}, w, false
		case w.since.IsZero():
			w.since, stable = time.Now(), false
		case time.Since(w.since) < l.minUptime:
			stable = false
		}
	}
	return unhealthy, stable
}

func (l *Live) failure(ctx context.Context, w *watch, how string) error {
	var log string
	if w.Manifest != "" {
		log = l.podLog(ctx, w.Service)
	} else {
		log = l.unitLog(ctx, w.Name)
	}
	return fmt.Errorf("%s %s: %w%s", w.Name, how, w.last.fault, log)
}

// probe asks a service's own health endpoint, if it has one.
func probe(ctx context.Context, address string) error {
	if address == "" {
		return nil
	}
	// Components sign their own serving certificates, and nothing is sent to them.
	_, err := get(ctx, address, &tls.Config{InsecureSkipVerify: true})
	return err
}

// get returns the start of the body of a 200 response. It uses no proxy and follows no redirect, so the response is that host's own.
func get(ctx context.Context, address string, config *tls.Config) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, &url.Error{Op: "asking", URL: address, Err: err}
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %s", address, strings.TrimSpace(response.Status))
	}
	return io.ReadAll(io.LimitReader(response.Body, 64<<10))
}

// Package node takes a host from one release to the next, or leaves it on the
// old one; never in between.
//
// Every operation has the same stages: find the generation that the host should
// be on, plan the way there from what is on the disk, store all that the way
// there and back needs, and carry it out through a journal.
package node

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/waybill-dev/waybill/node/internal/disk"
	"github.com/waybill-dev/waybill/node/internal/facts"
	"github.com/waybill-dev/waybill/node/internal/host"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/problem"
)

// DefaultTimeout is how long services get to come up, unless Options says otherwise.
const DefaultTimeout = 5 * time.Minute

// Options configures an Agent.
type Options struct {
	// Root is the folder that stands for the host's "/". Nothing outside it is
	// written, no service is started, and what the host lacks is a warning.
	// With none, the agent manages the running system.
	Root string
	// Timeout bounds each wait for services. The default is DefaultTimeout.
	Timeout time.Duration
	// OwnUnit names the unit that runs the agent, if a release may own it. A result lists it
	// among the stops or restarts, but it is left running: the caller then ends by itself.
	OwnUnit string
	// Log receives progress and warnings.
	Log io.Writer
}

// An Agent manages the releases on one host.
type Agent struct {
	store state.Store
	host  host.Host
	log   io.Writer

	ownUnit string
	timeout time.Duration

	now     func() time.Time
	address func() (string, error)
}

// New returns an agent, which must be closed. It writes nothing.
func New(options Options) (*Agent, error) {
	if isSystemRoot(options.Root) {
		return nil, problem.BadInputf("--root %s is the running system, whose services would not be told of changes; "+
			"leave --root out to manage it", options.Root)
	}
	d, err := disk.Open(cmp.Or(options.Root, "/"))
	if err != nil {
		return nil, problem.BadInputf("the root: %w", err)
	}
	if options.Log == nil {
		options.Log = io.Discard
	}
	a := &Agent{store: state.Store{Disk: d}, host: host.Folder{}, log: options.Log, now: time.Now, address: facts.RouteAddress}
	a.ownUnit, a.timeout = options.OwnUnit, cmp.Or(options.Timeout, DefaultTimeout)
	if options.Root == "" {
		a.host = host.NewLive(d, a.timeout, a.logf)
	}
	return a, nil
}

// Close releases the root, and the connection to systemd.
func (a *Agent) Close() error {
	if live, ok := a.host.(io.Closer); ok {
		defer live.Close()
	}
	return a.store.Disk.Close()
}

func isSystemRoot(root string) bool {
	given, givenErr := os.Stat(root)
	system, systemErr := os.Stat("/")
	return errors.Join(givenErr, systemErr) == nil && os.SameFile(given, system)
}

func (a *Agent) logf(format string, args ...any) { fmt.Fprintf(a.log, format+"\n", args...) }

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
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/waybill-dev/waybill/node/internal/desired"
	"github.com/waybill-dev/waybill/node/internal/disk"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/node/internal/system"
	"github.com/waybill-dev/waybill/problem"
)

// DefaultTimeout is how long services get to come up, unless Options says otherwise.
const DefaultTimeout = 5 * time.Minute

// Options configures an Node.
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
	// Logger receives progress and warnings. A warning's record has an attribute "problem", which holds a [problem.Problem].
	Logger *slog.Logger
}

// An Node manages the releases on one host.
type Node struct {
	store state.Store
	host  system.Host
	log   *slog.Logger

	ownUnit string
	timeout time.Duration

	now     func() time.Time
	address func() (string, error)
}

// New returns an agent, which must be closed. It writes nothing.
func New(options Options) (*Node, error) {
	if isSystemRoot(options.Root) {
		return nil, problem.BadInputf("%s is the running system, whose services would not be restarted; "+
			"leave the root out to manage it", options.Root)
	}
	d, err := disk.Open(cmp.Or(options.Root, "/"))
	if err != nil {
		return nil, problem.BadInputf("opening the root: %w", err)
	}
	n := &Node{store: state.Store{Disk: d}, host: system.Folder{}, now: time.Now, address: desired.RouteAddress}
	n.log = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	n.ownUnit, n.timeout = options.OwnUnit, cmp.Or(options.Timeout, DefaultTimeout)
	if options.Root == "" {
		n.host = system.NewLive(d, n.timeout, n.log)
	}
	return n, nil
}

// Close releases the root, and the connection to systemd.
func (n *Node) Close() error {
	if live, ok := n.host.(io.Closer); ok {
		defer live.Close()
	}
	return n.store.Disk.Close()
}

func isSystemRoot(root string) bool {
	given, givenErr := os.Stat(root)
	system, systemErr := os.Stat("/")
	return errors.Join(givenErr, systemErr) == nil && os.SameFile(given, system)
}

// Package node installs a release's files on a host and restarts its services. If that fails or is interrupted, the host ends up entirely
// on the old release or entirely on the new one.
//
// A generation is one release as it was applied to the host, with the host's facts filled in. Every operation has the same stages: it
// chooses the target generation, plans the changes from what is on the disk, stores the content needed to make and to undo them, and
// executes the plan through a journal.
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

// Options configures a [Node].
type Options struct {
	// Root is a folder to treat as the host's "/", such as a mounted machine image. Nothing outside it is written, no service is started,
	// and an unmet requirement is only a warning. If Root is empty, the Node manages the running system.
	Root string
	// Timeout bounds each wait for services. The default is DefaultTimeout.
	Timeout time.Duration
	// OwnUnit names the systemd unit that runs the calling program, if a release may own that unit. The unit is never stopped or restarted,
	// but a Result lists it when it should be, so that the caller can exit.
	OwnUnit string
	// Logger receives progress and warnings. A warning's record has an attribute "problem", which holds a [problem.Problem].
	Logger *slog.Logger
}

// A Node manages the releases on one host.
type Node struct {
	store state.Store
	host  system.Host
	log   *slog.Logger

	ownUnit string
	timeout time.Duration

	now     func() time.Time
	address func() (string, error)
}

// New returns a Node, which the caller must close. It writes nothing.
func New(options Options) (*Node, error) {
	if isSystemRoot(options.Root) {
		return nil, problem.BadInputf("%s is the running system, whose services would not be restarted; "+
			"leave the root out to manage it", options.Root)
	}
	d, err := disk.Open(cmp.Or(options.Root, "/"))
	if err != nil {
		return nil, problem.BadInputf("opening the root: %w", err)
	}
	n := &Node{store: state.Store{Disk: d}, host: system.Folder(), now: time.Now, address: desired.RouteAddress}
	n.log = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	n.ownUnit, n.timeout = options.OwnUnit, cmp.Or(options.Timeout, DefaultTimeout)
	if options.Root == "" {
		n.host = system.NewLive(d, n.timeout, n.log)
	}
	return n, nil
}

// Close releases the root folder and the connection to systemd.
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

package rollout

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/rollout/internal/kube"
)

// inspectInterval is how often an agent looks at its host for drift. That takes no request.
const inspectInterval = 15 * time.Minute

// A Host is the machine that an agent upgrades.
type Host interface {
	// Inspect says what the host runs.
	Inspect(ctx context.Context) (Installed, error)
	// Apply takes the host to the bundle oci://…@sha256:…, having checked its signature. Once all is fetched,
	// and only if the host is to change, it calls begin, whose error it returns. If the change fails, it is undone.
	Apply(ctx context.Context, bundle string, begin func(drain bool) error) error
	// Undo takes the host back from the release that it runs to the one before. The Apply may have been an earlier process's.
	Undo(ctx context.Context) error
	// CanLeave is asked of a control-plane node, and says why etcd cannot do without it now.
	CanLeave(ctx context.Context) error
}

// Installed is what a host runs.
type Installed struct {
	Group string `json:"group"`
	// Release is a name and a version. It and Digest are empty before the first apply.
	Release string `json:"release,omitempty"`
	Digest  string `json:"digest,omitempty"`
	// Alongside lists the host's other releases, each written as Release is, between commas.
	Alongside string `json:"alongside,omitempty"`
	// Drift counts the differences between the host and that release.
	Drift int `json:"drift,omitempty"`
}

// AgentOptions configures [RunAgent].
type AgentOptions struct {
	// Config holds the node's own credentials.
	Config *rest.Config
	// Node is the name of the host's Node.
	Node string
	Host Host
	// ReadyTimeout is how long a node gets after an apply to send a heartbeat, and to be ready if it was before.
	// The default is five minutes.
	ReadyTimeout time.Duration
	// Log receives progress and warnings, from several goroutines.
	Log io.Writer
}

type agent struct {
	AgentOptions
	client          *kube.Client
	desired, ledger *kube.Mirror[*kube.ConfigMap]
	self            *kube.Mirror[*member]
	// changed follows the three mirrors, and fleetChanged what a coordinator looks at.
	changed, fleetChanged kube.Signal

	installed Installed
	inspectAt time.Time
	// fetchFailures counts the passing faults in a row, and nextFetch is when to try fetchOf again.
	fetchFailures int
	fetchOf       string
	nextFetch     time.Time
}

// RunAgent keeps a host on the desired release until ctx ends. An apply that has begun by then is finished first.
func RunAgent(ctx context.Context, options AgentOptions) error {
	client, err := kube.New(options.Config)
	if err != nil {
		return problem.BadInputf("the node's credentials: %w", err)
	}
	a := &agent{AgentOptions: options, client: client}
	if a.ReadyTimeout == 0 {
		a.ReadyTimeout = 5 * time.Minute
	}
	if a.Log == nil {
		a.Log = io.Discard
	}
	a.self = kube.NewMirror[*member](client, kube.Query{Path: "nodes", Fields: "metadata.name=" + a.Node}, &a.changed)
	a.desired = kube.NewMirror[*kube.ConfigMap](client, kube.Query{Path: configMaps, Fields: "metadata.name=" + Name}, &a.changed, &a.fleetChanged)
	a.ledger = kube.NewMirror[*kube.ConfigMap](client,
		kube.Query{Path: configMaps, Fields: "metadata.name=" + ledgerName, Labels: noticeLabel(a.Node)}, &a.changed, &a.fleetChanged)

	// The mirrors outlast ctx, for the apply that is being finished.
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	var wg sync.WaitGroup
	defer wg.Wait()
	defer stop()
	wg.Go(func() { a.self.Run(background, a.warn) })
	wg.Go(func() { a.desired.Run(background, a.warn) })
	wg.Go(func() { a.ledger.Run(background, a.warn) })
	wg.Go(func() { a.coordinate(background) })
	if err := a.run(ctx); ctx.Err() == nil {
		return err
	}
	return nil
}

func (a *agent) run(ctx context.Context) error {
	if err := a.changed.Until(ctx, func() bool { return a.self.Synced() && a.desired.Synced() }); err != nil {
		return err
	}
	for ctx.Err() == nil {
		changed := a.changed.Next()
		node := a.self.Get(a.Node)
		if node == nil {
			a.logf("Waiting for the Node %s to be registered", a.Node)
			if err := a.changed.Until(ctx, func() bool { return a.self.Get(a.Node) != nil }); err != nil {
				return err
			}
			continue
		}
		if node.newer {
			return node.unreadable
		}
		if !time.Now().Before(a.inspectAt) {
			a.inspect(ctx)
		}
		wake, err := a.step(ctx, node.report)
		if err != nil && !errors.Is(err, errOvertaken) {
			return err
		}
		if wake.IsZero() || wake.After(a.inspectAt) {
			wake = a.inspectAt
		}
		select {
		case <-changed:
		case <-time.After(time.Until(wake)):
		case <-ctx.Done():
		}
	}
	return nil
}

// step does what is due, and returns when to look again if nothing changes. The zero time is never.
func (a *agent) step(ctx context.Context, r report) (wake time.Time, err error) {
	desired, invalid := a.wanted()
	switch {
	case a.installed.Group == "":
		// The host has yet to be inspected, so its place in the order is not known.
		return wake, nil
	case a.runsUnverified(r) && r.Target != desired.Digest && r.State != Failed:
		return time.Now(), a.verifyAbandoned(ctx, r)
	case desired.Digest == "":
		return wake, a.edit(ctx, func(node *member, r *report, patch *kube.NodePatch) error {
			if r.State != Failed && r.State != Applying {
				r.set("", Idle, invalid)
				r.Open = false
				r.Fence.lower(node, patch)
			}
			return nil
		})
	case r.failedOn(desired) && (r.RetryAt.IsZero() || r.Released):
		return wake, a.refresh(ctx)
	case r.failedOn(desired) && time.Now().Before(r.RetryAt):
		return r.RetryAt, a.refresh(ctx)
	case a.fetchOf == desired.bundle() && r.State == Fetching && time.Now().Before(a.nextFetch):
		return a.nextFetch, a.refresh(ctx)
	case a.installed.Digest == desired.Digest && !r.Open && !r.Fence.Up:
		return wake, a.finish(ctx, desired.Digest)
	}
	return time.Now(), a.attempt(ctx, desired)
}

// wanted returns the desired state, which is empty if there is none or it is not valid.
func (a *agent) wanted() (Desired, error) {
	stored := a.desired.Get(Name)
	if stored == nil {
		return Desired{}, nil
	}
	return readDesired(stored)
}

func (d Desired) bundle() string { return d.Reference + "@" + d.Digest }

func (a *agent) isDown() bool {
	node := a.self.Get(a.Node)
	return node != nil && node.Down()
}

func (a *agent) inspect(ctx context.Context) {
	installed, err := a.Host.Inspect(ctx)
	a.inspectAt = time.Now().Add(inspectInterval)
	if err != nil {
		a.warn(fmt.Errorf("inspecting the host: %w", err))
		a.inspectAt = time.Now().Add(10 * time.Second)
	}
	if installed.Group != "" {
		a.installed = installed
	}
}

// refresh reports what the host runs, if that has changed.
func (a *agent) refresh(ctx context.Context) error {
	return a.edit(ctx, func(*member, *report, *kube.NodePatch) error { return nil })
}

// edit changes the agent's own Node, however long the API takes to come back, and announces a new state.
func (a *agent) edit(ctx context.Context, edit nodeEdit) error {
	return a.persist(ctx, func() error {
		before := a.self.Get(a.Node)
		if before == nil {
			return errOvertaken
		}
		after, err := editNode(ctx, a.client, before, func(node *member, r *report, patch *kube.NodePatch) error {
			r.Installed = a.installed
			return edit(node, r, patch)
		})
		if err != nil || after == before {
			return err
		}
		a.self.Put(after)
		if r := after.report; !r.is(before.report.Target, before.report.State) || r.Error != before.report.Error {
			a.announce(ctx, after)
		}
		return nil
	})
}

// persist tries again for as long as it is a request that fails.
func (a *agent) persist(ctx context.Context, try func() error) error {
	for failures := 0; ; failures++ {
		err := try()
		if ctx.Err() != nil && err != nil {
			return context.Cause(ctx)
		}
		if !kube.IsRequestError(err) {
			return err
		}
		a.warn(err)
		if err := kube.Sleep(ctx, kube.Backoff(failures, time.Second, 20*time.Second)); err != nil {
			return err
		}
	}
}

// announce logs a node's state, and records an Event if the node's users would notice it.
func (a *agent) announce(ctx context.Context, node *member) {
	r := node.report
	event := kube.Event{Type: "Normal", Message: string(r.State)}
	if r.Target != "" {
		event.Message = r.Target + ": " + event.Message
	}
	if r.Error != "" {
		event.Type, event.Message = "Warning", event.Message+": "+r.Error
	}
	a.logf("%s", event.Message)
	event.Reason = map[State]string{Draining: "RolloutDraining", Applying: "RolloutApplying", Done: "RolloutDone", Failed: "RolloutFailed"}[r.State]
	if event.Reason == "" {
		return
	}
	if err := a.client.Record(ctx, &node.Node, event); err != nil {
		a.warn(fmt.Errorf("recording an Event: %w", err))
	}
}

func (a *agent) logf(format string, args ...any) { fmt.Fprintf(a.Log, format+"\n", args...) }

func (a *agent) warn(err error) { a.logf("warning: %v", err) }

package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/waybill-dev/waybill/internal/kube"
	"github.com/waybill-dev/waybill/problem"
)

// inspectInterval is how often an agent checks its host for drift. The check makes no API request.
const inspectInterval = 15 * time.Minute

// A Host is the machine that an agent upgrades.
type Host interface {
	// Inspect returns what is installed on the host.
	Inspect(ctx context.Context) (Installed, error)
	// Apply verifies and installs the bundle at the reference oci://…@sha256:…, and undoes its changes if it fails.
	// It refuses a lower version or a release of another name, unless allow.Downgrade or allow.Alongside is set.
	// After it has downloaded everything, and only if the host needs to change, it calls begin and returns any error from that.
	Apply(ctx context.Context, bundle string, allow Allow, begin func(drain bool) error) error
	// Runs reports whether any release on the host has the digest. The agent calls it from begin, while Apply is in progress.
	Runs(digest string) (bool, error)
	// Undo reverts the last Apply, which an earlier process may have made.
	Undo(ctx context.Context) error
	// CheckQuorum returns an error if etcd would lose its quorum without this host, and nil if the host runs no member.
	CheckQuorum(ctx context.Context) error
}

// Installed describes the releases that are installed on a host.
type Installed struct {
	// Group is the host's node group.
	Group string `json:"group"`
	// Release is a name and a version, separated by a space. Release and Digest are empty before the first apply.
	Release string `json:"release,omitempty"`
	Digest  string `json:"digest,omitempty"`
	// Kubernetes is the version of Kubernetes that the host's releases bring, such as v1.34.3.
	Kubernetes string `json:"kubernetes,omitempty"`
	// Alongside lists the host's other releases, in the form of Release and separated by commas.
	Alongside string `json:"alongside,omitempty"`
	// Drift counts the differences between the host and that release.
	Drift int `json:"drift,omitempty"`
	// Warning says what needs an operator's attention although the node works, such as a certificate that is about to expire.
	Warning string `json:"warning,omitempty"`
	// CertificatesEnd is when the first of the host's certificates expires, or zero if it has none.
	CertificatesEnd time.Time `json:"certificatesEnd,omitzero"`
}

// AgentOptions configures [RunAgent].
type AgentOptions struct {
	// Config holds the node's own credentials.
	Config *rest.Config
	// Node is the name of the host's Node.
	Node string
	Host Host
	// Machine, if set, lets an operator reboot the host with [Client.Reboot].
	Machine Machine
	// Tasks is the host's own maintenance.
	Tasks []Task
	// Certificates, if set, supplies the fields CertificatesEnd and Warning of [Installed]. Unlike Host.Inspect, it is called every minute,
	// also while the host is being changed.
	Certificates func() (end time.Time, warning string)
	// Monitor, if set, can read the agent's state while it runs.
	Monitor *Monitor
	// ReadyTimeout is how long a node has after an apply to send a heartbeat, and to become ready if it was ready before. The default is
	// five minutes.
	ReadyTimeout time.Duration
	// Logger receives progress and warnings. If it is nil, they are discarded.
	Logger *slog.Logger
}

type agent struct {
	AgentOptions
	client         *kube.Client
	desired, slots *kube.Informer[*kube.ConfigMap]
	self           *kube.Informer[*nodeInfo]
	// changed fires when any of the three informers sees a change. fleetChanged fires for the changes that a coordinator acts on.
	changed, fleetChanged kube.Signal

	// addons is the addons' ConfigMap as the coordinator last read it, or nil.
	addons atomic.Pointer[kube.ConfigMap]
	// nodes watches all Nodes while the agent is a coordinator, and is nil otherwise.
	nodes atomic.Pointer[kube.Informer[*nodeInfo]]

	installed Installed
	inspectAt time.Time
	// If downloading the bundle fetchOf fails, fetchBackoff gives the delays between tries, and nextFetch is when to try again.
	fetchBackoff func() time.Duration
	fetchOf      string
	nextFetch    time.Time

	// tasksAt is when to ask the tasks again whether they need a turn. taskErr is why some of them could not tell the last time.
	tasksAt time.Time
	taskErr error
}

// RunAgent keeps a host on the desired release until ctx is done. If an apply is changing the host at that moment, RunAgent lets it
// finish first.
func RunAgent(ctx context.Context, options AgentOptions) error {
	client, err := kube.New(options.Config)
	if err != nil {
		return problem.BadInputf("the node's credentials: %w", err)
	}
	options.ReadyTimeout = cmp.Or(options.ReadyTimeout, 5*time.Minute)
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	a := &agent{AgentOptions: options, client: client}
	a.self = kube.NewInformer[*nodeInfo](client, kube.ByName("nodes", a.Node), a.warn, &a.changed)
	a.desired = kube.NewInformer[*kube.ConfigMap](client, kube.ByName(configMaps, desiredName), a.warn, &a.changed, &a.fleetChanged)
	slotsQuery := kube.ByName(configMaps, slotsName)
	slotsQuery.Labels = noticeLabel(a.Node)
	a.slots = kube.NewInformer[*kube.ConfigMap](client, slotsQuery, a.warn, &a.changed, &a.fleetChanged)
	if a.Monitor != nil {
		a.Monitor.agent.Store(a)
	}

	// The informers keep running after ctx is done, because an apply that is still finishing needs them.
	defer kube.InBackground(context.WithoutCancel(ctx), a.self.Run, a.desired.Run, a.slots.Run, a.coordinate, a.reportCertificates)()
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
			a.Logger.Info("waiting for the Node to be registered", "node", a.Node)
			if err := a.changed.Until(ctx, func() bool { return a.self.Get(a.Node) != nil }); err != nil {
				return err
			}
			continue
		}
		if node.hasNewerReport() {
			return node.unreadable
		}
		if !time.Now().Before(a.inspectAt) {
			a.inspect(ctx)
		}
		wake, err := a.step(ctx, node.report)
		if err != nil && !errors.Is(err, errSuperseded) {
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

// step takes the next action, if one is due. It returns when to call it again if nothing changes; the zero time means never.
func (a *agent) step(ctx context.Context, r report) (wake time.Time, err error) {
	desired, invalid := a.desiredState()
	switch {
	case a.installed.Group == "":
		// The host has not been inspected yet, so its node group is unknown.
		return wake, nil
	case a.runsUnverified(r) && r.Target != desired.Digest && r.State != stateFailed:
		return time.Now(), a.verifyAbandoned(ctx, r)
	case r.isPerforming():
		return time.Now(), a.resumeTask(ctx, r, desired)
	case r.failedOn(desired) && (r.RetryAt.IsZero() || r.Released || invalid != nil):
		return wake, a.refresh(ctx)
	case r.failedOn(desired) && time.Now().Before(r.RetryAt):
		return r.RetryAt, a.refresh(ctx)
	case invalid == nil && r.awaitsTask(desired.Digest):
		return time.Now(), a.resumeTask(ctx, r, desired)
	case desired.Digest == "":
		if err := a.idle(ctx, invalid); err != nil || invalid != nil {
			return wake, err
		}
		return a.startTask(ctx, desired)
	case a.fetchOf == desired.bundle() && r.State == stateFetching && time.Now().Before(a.nextFetch):
		return a.nextFetch, a.refresh(ctx)
	case a.installed.Digest == desired.Digest && !r.InTurn && !r.Maintenance.Active:
		if err := a.finish(ctx, desired.Digest); err != nil {
			return wake, err
		}
		return a.startTask(ctx, desired)
	}
	return time.Now(), a.attempt(ctx, desired)
}

// idle reports that there is no valid desired state, and ends a turn that has not changed the host.
func (a *agent) idle(ctx context.Context, invalid error) error {
	return a.edit(ctx, func(node *nodeInfo, r *report, patch *kube.NodePatch) error {
		if r.State != stateFailed && r.State != stateApplying {
			r.set("", stateIdle, cmp.Or(invalid, a.taskErr))
			r.endTurn(node, patch)
		}
		return nil
	})
}

// desiredState returns the desired state. It is empty if the cluster has none, or an invalid one.
func (a *agent) desiredState() (Desired, error) {
	stored := a.desired.Get(desiredName)
	if stored == nil {
		return Desired{}, nil
	}
	return readDesired(stored)
}

func (d Desired) bundle() string { return d.Reference + "@" + d.Digest }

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

// refresh updates the report if what is installed on the host has changed.
func (a *agent) refresh(ctx context.Context) error {
	return a.edit(ctx, func(*nodeInfo, *report, *kube.NodePatch) error { return nil })
}

// edit updates the agent's own Node, retrying for as long as the API is unreachable. It announces any change of state.
func (a *agent) edit(ctx context.Context, edit nodeEdit) error {
	return a.retryRequests(ctx, func() error {
		before := a.self.Get(a.Node)
		if before == nil {
			return errSuperseded
		}
		after, err := editNode(ctx, a.client, before, func(node *nodeInfo, r *report, patch *kube.NodePatch) error {
			r.Installed, r.Tasks = a.installed, a.taskNames()
			a.describeCertificates(r)
			err := edit(node, r, patch)
			desired, _ := a.desiredState() // the default group is the control plane with an invalid one too
			labelMinorVersion(node, *r, desired.isControlPlane(r.Group), patch)
			return err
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

// retryRequests calls try until it succeeds, or fails for a reason other than a failed API request.
func (a *agent) retryRequests(ctx context.Context, try func() error) error {
	return kube.Retry(ctx, kube.Backoff(time.Second, 20*time.Second), func() (bool, error) {
		err := try()
		if err != nil && ctx.Err() != nil {
			return true, context.Cause(ctx)
		}
		if kube.IsRequestError(err) {
			a.warn(err)
			return false, nil
		}
		return true, err
	})
}

// announce logs a node's state, and records an Event for the states that affect the node's workloads.
func (a *agent) announce(ctx context.Context, node *nodeInfo) {
	r := node.report
	eventType, message := "Normal", r.State
	if subject := cmp.Or(r.Task, r.Target); subject != "" {
		message = subject + ": " + message
	}
	if r.Error != "" {
		eventType, message = "Warning", message+": "+r.Error
	}
	a.Logger.Info(message)
	reason := map[string]string{
		stateDraining: "RolloutDraining", stateApplying: "RolloutApplying", stateDone: "RolloutDone", stateFailed: "RolloutFailed",
	}[r.State]
	if reason == "" {
		return
	}
	if err := a.client.Record(ctx, &node.Node, eventType, reason, message); err != nil {
		a.warn(fmt.Errorf("recording an Event: %w", err))
	}
}

func (a *agent) warn(err error) { a.Logger.Warn(err.Error()) }

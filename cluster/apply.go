package cluster

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/cluster/internal/health"
	"github.com/waybill-dev/waybill/cluster/internal/inventory"
	"github.com/waybill-dev/waybill/cluster/internal/live"
	"github.com/waybill-dev/waybill/cluster/internal/plan"
	"github.com/waybill-dev/waybill/event"
	"github.com/waybill-dev/waybill/problem"
)

const (
	// Flux adopts the fields of any manager whose name starts with kubectl, and
	// removes those that it does not want. Any other's would stay for good.
	fieldManagerPrefix = "kubectl-waybill-"
	// releaseLabel names the release that owns an object. Flux removes it as it takes over.
	releaseLabel   = "waybill.dev/release"
	requestTimeout = time.Minute
	defaultTimeout = 10 * time.Minute
)

// ApplyOptions configures Apply. The zero value is ready for use.
type ApplyOptions struct {
	Site
	// Namespace holds the release's inventory and lease. The default is kube-system.
	Namespace string
	// Holder names this machine to another apply that waits for it.
	Holder string
	// Timeout counts from when it is this apply's turn.
	Timeout time.Duration
	// NoWait keeps the order, and waits only for CRDs to be served and for hooks to finish.
	NoWait bool
	// NoHooks runs no hook. They count as done, so a later apply of the same digest runs none either.
	NoHooks bool
	// NoPrune leaves what the release dropped for a later apply to prune.
	NoPrune bool
	// Force deletes and makes again an object whose immutable field changes, unless it holds data.
	Force bool
	// Adopt takes over the objects that Helm, Flux, Argo CD or another release owns. Without it they are an error.
	Adopt bool
	// RenamedFrom is the release's former name. All of that release's objects and settings are taken over.
	RenamedFrom string
	// DeleteClaims names the claims that may be deleted, as NAMESPACE/NAME, and the volumes, as PersistentVolume/NAME.
	DeleteClaims []string
	// ClearImagePrefix and ClearImagePullSecrets forget the setting of the last apply, which is otherwise used where Site has none.
	ClearImagePrefix, ClearImagePullSecrets bool
	// DryRun reports what would change, and changes nothing.
	DryRun bool
	// GenerateSecrets is needed for a release whose charts generate Secrets. pipeline.Apply sets it to builder.GenerateSecrets.
	GenerateSecrets func(ctx context.Context, b *bundle.Bundle, existing []corev1.Secret) ([]corev1.Secret, error)
	// Observe receives a Change for each object, an event.Waiting for each wait, and a problem.Problem for each warning or note.
	Observe event.Observer
}

// An applier is one run of Apply.
type applier struct {
	ApplyOptions
	bundle *bundle.Bundle
	steps  []*plan.Step
	facts  plan.Facts
	// deletable holds the claims and volumes that the user has named, and whether that has mattered.
	deletable map[plan.ID]*atomic.Bool

	client      client.Client
	watcher     client.WithWatch
	reader      live.Reader
	manager     live.FieldManager
	inventories inventory.Store
	leases      coordination.LeasesGetter

	// The survey finds these, and they do not change afterwards.
	surveyed   live.Objects
	surveyedAt time.Time
	owners     ownership
	// unsurveyed holds the schema.GroupKind of each kind that could not be read.
	unsurveyed sync.Map
	generated  []generatedSecret

	// written is set by the first change to an object, after which surveyed may be out of date.
	written     atomic.Bool
	autoscalers autoscalers
	progress    progress

	mu sync.Mutex
	// unawaited holds the objects that need no wait, or that cannot become ready as the cluster is now.
	unawaited map[plan.ID]bool
	tasks     map[plan.ID]*health.Task
	emitted   map[string]bool
}

// Apply puts a release's objects on a cluster by server-side apply, runs its Helm hooks, and prunes
// the objects that it dropped. A component starts when those it needs are healthy. Applies of one
// release take turns. A missing fact, or an object that another owns, is an error before any change.
func Apply(ctx context.Context, config *rest.Config, b *bundle.Bundle, options ApplyOptions) error {
	options.Namespace = cmp.Or(options.Namespace, "kube-system")
	options.Timeout = cmp.Or(options.Timeout, defaultTimeout)
	a := &applier{
		ApplyOptions: options, bundle: b,
		unawaited: map[plan.ID]bool{}, tasks: map[plan.ID]*health.Task{}, emitted: map[string]bool{},
	}
	defer a.stopEvents()
	if err := a.prepare(); err != nil {
		return err
	}
	if err := a.connect(config); err != nil {
		return fmt.Errorf("connecting to %s: %w", config.Host, err)
	}
	if err := a.retryFor(ctx, min(firstContactPatience, a.Timeout), a.preflight); err != nil {
		return err
	}
	if a.DryRun {
		return a.run(ctx)
	}
	return a.leaseOf(b.Name).Hold(ctx, a.run)
}

// prepare does all that needs no cluster.
func (a *applier) prepare() (err error) {
	if validation.IsDNS1123Label(a.Namespace) != nil {
		return problem.BadInputf("%.70q is not a namespace's name", a.Namespace)
	}
	if a.RenamedFrom != "" && (a.RenamedFrom == a.bundle.Name || validation.IsDNS1123Label(a.RenamedFrom) != nil) {
		return problem.WithHints(problem.BadInputf("the former name %.70q is not the name of another release", a.RenamedFrom), renameHint("NAME"))
	}
	if a.deletable, err = parseClaims(a.DeleteClaims); err != nil {
		return err
	}
	if a.steps, err = plan.StepsWithHooks(a.bundle); err != nil {
		return err
	}
	if _, err := plan.NewSite(a.bundle, a.ImagePrefix, a.ImagePullSecrets); err != nil {
		return err
	}
	var problems problem.List
	if a.facts, problems = plan.AssignFacts(a.bundle, a.steps, a.Facts); problems.Failed() {
		return problems
	}
	for _, warning := range problems {
		a.emit(warning)
	}
	return nil
}

func (a *applier) connect(config *rest.Config) error {
	config = rest.CopyConfig(config)
	// The server's own fairness limits us, and each component has only a few requests under way.
	config.QPS = cmp.Or(config.QPS, -1)
	config.Timeout = cmp.Or(config.Timeout, min(requestTimeout, a.Timeout))
	config.WarningHandlerWithContext = serverWarnings{a}
	connection, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	// With no logger of its own, the client may print a stack trace.
	a.watcher, err = client.NewWithWatch(config, client.Options{HTTPClient: connection, Log: logr.New(log.NullLogSink{})})
	if err != nil {
		return err
	}
	leases, err := coordination.NewForConfigAndClient(config, connection)
	if err != nil {
		return err
	}
	a.manager = live.FieldManager(fieldManagerPrefix + a.bundle.Name)
	a.client = client.WithFieldOwner(a.watcher, string(a.manager))
	a.reader = live.Reader{Client: a.client, Labels: client.MatchingLabels{releaseLabel: a.bundle.Name}}
	a.inventories = inventory.Store{Client: a.client, Namespace: a.Namespace}
	a.leases = leases
	return nil
}

func (a *applier) leaseOf(release string) inventory.Lease {
	return inventory.Lease{
		Client: a.leases, Namespace: a.Namespace, Name: "waybill-apply-" + release,
		Holder: cmp.Or(a.Holder, "waybill"), Timeout: a.Timeout + 2*inventory.LeaseDuration,
		Waiting: func(holder string) { a.waitingf("another apply of %s, by %q", release, holder) },
	}
}

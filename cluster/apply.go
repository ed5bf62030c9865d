// Package cluster installs a release's Kubernetes objects on a cluster. [Apply] does so directly. [GitOps] returns the objects that make
// Flux or Argo CD do so.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/bundle/sitefile"
	"github.com/waybill-dev/waybill/cluster/internal/health"
	"github.com/waybill-dev/waybill/cluster/internal/inventory"
	"github.com/waybill-dev/waybill/cluster/internal/live"
	"github.com/waybill-dev/waybill/cluster/internal/plan"
	"github.com/waybill-dev/waybill/event"
	"github.com/waybill-dev/waybill/problem"
)

// A Site holds the settings that differ between the clusters on which a release is installed.
type Site struct {
	// File is the site's file, or nil. The other fields win over it.
	File *sitefile.File
	// Facts holds values by name. A site fact fills the release's slots. A fact that pods read is written to the ConfigMap
	// bundle.FactsConfigMap, in each namespace that needs it.
	Facts map[string]string
	// Confidential names those of the Facts that may be secrets, such as those from a file. The release must declare them.
	Confidential []string
	// ImagePrefix is the registry and path that the release was mirrored to. If it is set, pods pull the same digests from there.
	ImagePrefix string
	// ImagePullSecrets names Secrets to add to every pod.
	ImagePullSecrets []string
}

const (
	// The field manager's name starts with "kubectl" because Flux takes over the fields of such managers, and removes those that its
	// manifests lack. It would leave any other manager's fields in place for ever.
	fieldManagerPrefix = "kubectl-waybill-"
	// releaseLabel names the release that owns an object. Flux removes the label when it takes the object over.
	releaseLabel   = "waybill.dev/release"
	requestTimeout = time.Minute
	defaultTimeout = 10 * time.Minute
)

// ApplyOptions configures Apply. The zero value is ready for use.
type ApplyOptions struct {
	Site
	// Namespace holds the release's inventory, which is a ConfigMap that lists its objects, and its Lease. The default is kube-system.
	Namespace string
	// Timeout limits the apply from the moment it holds the Lease. The default is ten minutes.
	Timeout time.Duration
	// NoWait applies components in order without waiting for their health. Apply still waits for CRDs and for hooks.
	NoWait bool
	// NoHooks skips Helm hooks. They are recorded as done, so a later apply of the same digest does not run them either.
	NoHooks bool
	// NoPrune keeps the objects that are no longer in the release. A later apply prunes them.
	NoPrune bool
	// Force deletes and recreates an object if an immutable field changes, unless the object holds data.
	Force bool
	// Adopt takes over objects that Helm, Flux, Argo CD or another release owns. Without it, such objects are an error.
	Adopt bool
	// An adopted object keeps its images' tags and its checksums until the release changes it, so that its pods do not restart. NoKeep
	// gives it the release's at once.
	NoKeep bool
	// RenamedFrom is the release's former name. Apply takes over all objects and settings that are recorded under that name.
	RenamedFrom string
	// DeleteClaims names the PersistentVolumeClaims that may be deleted, as NAMESPACE/NAME, and the volumes, as PersistentVolume/NAME.
	DeleteClaims []string
	// If Site has no image prefix or no pull secrets, Apply reuses those of the last apply. ClearImagePrefix and ClearImagePullSecrets
	// turn that off.
	ClearImagePrefix, ClearImagePullSecrets bool
	// DryRun reports what would change, and changes nothing.
	DryRun bool
	// GenerateSecrets is required if any of the release's Secrets is made at the site. Package pipeline sets it.
	GenerateSecrets SecretGenerator
	// Observe receives a Change for each object, an event.Waiting for each wait, and a problem.Problem for each warning or note.
	Observe event.Observer
}

// An applier holds the state of one call of Apply.
type applier struct {
	ApplyOptions
	bundle *bundle.Bundle
	steps  []*plan.Step
	// isHandover is set by CheckHandover.
	isHandover bool
	// given holds the facts in the options, and facts those of them that pods read from a ConfigMap.
	given *factSet
	facts plan.Facts
	// slots and secretFacts also have what the cluster remembers. They are set by chooseFacts.
	slots       *plan.Slots
	secretFacts *secretFacts
	// deletable holds the claims and volumes in DeleteClaims. Each value becomes true when the apply needs that permission.
	deletable map[plan.ID]*atomic.Bool

	client      client.Client
	watcher     client.WithWatch
	reader      live.Reader
	manager     live.FieldManager
	inventories inventory.Store
	leases      coordination.LeasesGetter

	// The snapshot holds the live objects as they were before the apply changed anything. These fields are set once, by decide.
	snapshot     live.Objects
	snapshotTime time.Time
	owners       ownership
	kept         map[plan.ID]plan.Kept
	// unreadKinds holds the schema.GroupKind of each kind that could not be read for the snapshot.
	unreadKinds sync.Map
	generated   []generatedSecret

	// written is set by the first change to an object, after which the snapshot may be out of date.
	written     atomic.Bool
	autoscalers autoscalers
	progress    progress

	mu sync.Mutex
	// skipWait holds the objects not to wait for, because they are ready already or cannot become ready on the cluster as it is.
	skipWait map[plan.ID]bool
	tasks    map[plan.ID]*health.Task
	emitted  map[string]bool
}

// Apply installs or upgrades a release on a cluster. It writes the release's objects with server-side apply, runs its Helm hooks, and
// prunes the objects that are no longer in the release. A component is applied once those that it depends on are healthy.
//
// A Lease makes concurrent applies of one release run one after the other. If a fact is missing or an object has another owner, Apply
// returns an error before it changes anything.
func Apply(ctx context.Context, config *rest.Config, b *bundle.Bundle, options ApplyOptions) error {
	return start(ctx, config, b, options, (*applier).run)
}

// start connects to the cluster, and calls run. Unless it is a dry run, it holds the release's Lease meanwhile.
func start(
	ctx context.Context, config *rest.Config, b *bundle.Bundle, options ApplyOptions, run func(*applier, context.Context) error,
) error {
	options.Namespace = cmp.Or(options.Namespace, "kube-system")
	options.Timeout = cmp.Or(options.Timeout, defaultTimeout)
	a := &applier{
		ApplyOptions: options, bundle: b, autoscalers: autoscalers{byNamespace: map[string][]*unstructured.Unstructured{}},
		skipWait: map[plan.ID]bool{}, tasks: map[plan.ID]*health.Task{}, emitted: map[string]bool{},
	}
	defer a.stopEvents()
	if err := a.prepare(); err != nil {
		return err
	}
	if err := a.connect(config); err != nil {
		return fmt.Errorf("connecting to %s: %w", config.Host, err)
	}
	if err := a.retryFor(ctx, min(firstContactTimeout, a.Timeout), a.preflight); err != nil {
		if a.given.problems.Failed() && !errors.Is(err, problem.ErrBadInput) {
			return a.given.problems // they are wrong whatever the cluster remembers
		}
		return err
	}
	if a.DryRun {
		return run(a, ctx)
	}
	return a.leaseOf(b.Name).Hold(ctx, func(ctx context.Context) error { return run(a, ctx) })
}

// prepare checks the options and reads the bundle, without contacting the cluster.
func (a *applier) prepare() error {
	if validation.IsDNS1123Label(a.Namespace) != nil {
		return problem.BadInputf("%.70q is not a valid name for a namespace", a.Namespace)
	}
	if a.RenamedFrom != "" && (a.RenamedFrom == a.bundle.Name || validation.IsDNS1123Label(a.RenamedFrom) != nil) {
		return problem.WithHints(problem.BadInputf("the former name %.70q is not the name of another release", a.RenamedFrom), renameHint())
	}
	var err error
	a.deletable, err = parseClaims(a.DeleteClaims)
	if err != nil {
		return err
	}
	a.steps, err = plan.StepsWithHooks(a.bundle)
	if err != nil {
		return err
	}
	a.useSiteFile()
	if _, err := plan.NewSite(a.bundle, a.ImagePrefix, a.ImagePullSecrets); err != nil {
		return err
	}
	a.given = a.readFacts(a.bundle, true)
	var problems problem.List
	a.facts, problems = plan.AssignFacts(a.bundle, a.steps, a.given.forPods)
	a.given.problems.Add(problems...)
	if len(a.bundle.SiteFacts) > 0 {
		return nil // preflight reports these problems together with the missing facts
	}
	return a.given.problems.Err()
}

func (a *applier) connect(config *rest.Config) error {
	config = rest.CopyConfig(config)
	// The server's priority and fairness is limit enough, because each component has only a few requests in flight.
	config.QPS = cmp.Or(config.QPS, -1)
	config.Timeout = cmp.Or(config.Timeout, min(requestTimeout, a.Timeout))
	config.WarningHandlerWithContext = a
	connection, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	// Without a logger, controller-runtime may print a stack trace.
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
	host, _ := os.Hostname() // the name appears only in messages
	return inventory.Lease{
		Client: a.leases, Namespace: a.Namespace, Name: "waybill-apply-" + release,
		Holder: cmp.Or(host, "waybill"), Timeout: a.Timeout + 2*inventory.LeaseDuration,
		Waiting: func(holder string) { a.waitingf("another apply of %s, by %q", release, holder) },
	}
}

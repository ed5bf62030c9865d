//go:build e2e

// Package cluster tests `waybill apply` against a real API server. No controller
// runs there, so the tests write the status of what they want to be healthy.
package cluster

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr/testr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/waybill-dev/waybill/builder"
	"github.com/waybill-dev/waybill/cluster"
	"github.com/waybill-dev/waybill/event"
	"github.com/waybill-dev/waybill/test/internal/apiserver"
	"github.com/waybill-dev/waybill/test/internal/built"
	"github.com/waybill-dev/waybill/test/internal/transcript"
)

// TestApply shares one server. Each subtest has a release, a namespace and an API group of its own.
func TestApply(t *testing.T) {
	s := start(t)
	s.addNode(t)
	for name, test := range map[string]func(*testing.T, *server){
		"waits in order":          testOrder,
		"gives up, and says why":  testTimeout,
		"skips what cannot start": testNoDeadlock,
		"Jobs":                    testJobs,
		"facts":                   testFacts,
		"missing Secret":          testMissingSecret,
		"prunes":                  testPrune,
		"prunes after a failure":  testPruneAfterFailure,
		"keeps another's object":  testSharedObject,
		"newer inventory":         testNewerInventory,
		"immutable field":         testImmutable,
		"null fields":             testNullFields,
		"dry run":                 testDryRun,
		"many at once":            testManyAtOnce,
		"takes turns":             testTurns,
		"transient errors":        testPassingFaults,
		"no rights":               testNoRights,
		"Flux takes over":         testFluxTakesOver,
	} {
		t.Run(name, func(t *testing.T) { test(t, s) })
	}
}

type server struct {
	*apiserver.Server
	objects client.WithWatch
}

func start(t testing.TB) *server {
	t.Helper()
	s := apiserver.Start(t, apiserver.Options{})
	config := rest.CopyConfig(s.Config)
	config.WarningHandlerWithContext = rest.NoWarnings{}
	objects, err := client.NewWithWatch(config, client.Options{Log: testr.NewWithInterface(t, testr.Options{})})
	check(t, err)
	return &server{s, objects}
}

// addNode adds a node as it is on day 0: not ready, and unknown to the cloud.
func (s *server) addNode(t *testing.T) {
	check(t, s.objects.Create(t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "worker-1"},
		Spec: corev1.NodeSpec{
			Taints: []corev1.Taint{{Key: "node.cloudprovider.kubernetes.io/uninitialized", Effect: corev1.TaintEffectNoSchedule}},
		},
	}))
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(transcript.Error(err), part) {
		t.Fatalf("got %s, want an error with %q", transcript.Error(err), part)
	}
}

// A run is an apply that goes on beside the test.
type run struct {
	ended chan struct{}
	err   error

	mu    sync.Mutex
	lines []string
}

// begin starts an apply, which gets the shop's fact unless options has facts.
func (s *server) begin(ctx context.Context, r *built.Release, options cluster.ApplyOptions) *run {
	run := &run{ended: make(chan struct{})}
	if options.Facts == nil {
		options.Facts = map[string]string{"region": "north"}
	}
	if options.Timeout == 0 {
		options.Timeout = 3 * time.Minute
	}
	options.Observe = func(e event.Event) {
		run.mu.Lock()
		defer run.mu.Unlock()
		run.lines = append(run.lines, transcript.Event(e))
	}
	go func() {
		defer close(run.ended)
		options.GenerateSecrets = builder.GenerateSecrets
		run.err = cluster.Apply(ctx, s.Config, r.Bundle, options)
	}()
	return run
}

func (r *run) wait() error {
	<-r.ended
	return r.err
}

func (r *run) said(part string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.lines, func(line string) bool { return strings.Contains(line, part) })
}

// says waits until the apply has said all of the parts.
func (r *run) says(t testing.TB, parts ...string) {
	t.Helper()
	for _, part := range parts {
		for !r.said(part) {
			select {
			case <-time.After(20 * time.Millisecond):
			case <-r.ended:
				if !r.said(part) {
					t.Fatalf("it ended with %v, and never said %q:\n%s", r.err, part, strings.Join(r.lines, "\n"))
				}
			}
		}
	}
}

// apply applies a release without waiting for health.
func (s *server) apply(t testing.TB, r *built.Release, options cluster.ApplyOptions) *run {
	t.Helper()
	options.NoWait = true
	run := s.begin(t.Context(), r, options)
	check(t, run.wait())
	return run
}

// get returns an object, or nil.
func (s *server) get(t testing.TB, apiVersion, kind, namespace, name string) *unstructured.Unstructured {
	t.Helper()
	o := &unstructured.Unstructured{}
	o.SetAPIVersion(apiVersion)
	o.SetKind(kind)
	err := s.objects.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, o)
	if apierrors.IsNotFound(err) {
		return nil
	}
	check(t, err)
	return o
}

func (s *server) configMap(t testing.TB, namespace, name string) *unstructured.Unstructured {
	t.Helper()
	return s.get(t, "v1", "ConfigMap", namespace, name)
}

func (s *server) deployment(t testing.TB, namespace, name string) *unstructured.Unstructured {
	t.Helper()
	return s.get(t, "apps/v1", "Deployment", namespace, name)
}

func (s *server) makeReady(t testing.TB, namespace, name string) {
	t.Helper()
	var d appsv1.Deployment
	check(t, s.objects.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, &d))
	n := *d.Spec.Replicas
	d.Status = appsv1.DeploymentStatus{
		ObservedGeneration: d.Generation, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n,
		Conditions: []appsv1.DeploymentCondition{
			{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue},
			{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable"},
		},
	}
	check(t, s.objects.Status().Update(t.Context(), &d))
}

// finishJob writes the status that the Job controller would.
func (s *server) finishJob(ctx context.Context, job client.Object, succeeded bool) error {
	now := time.Now().UTC().Format(time.RFC3339)
	status := `"conditions":[{"type":"FailureTarget","status":"True"},{"type":"Failed","status":"True","reason":"BackoffLimitExceeded"}]`
	if succeeded {
		status = `"completionTime":"` + now + `",` +
			`"conditions":[{"type":"SuccessCriteriaMet","status":"True"},{"type":"Complete","status":"True"}]`
	}
	return s.objects.Status().Patch(ctx, job, client.RawPatch(types.MergePatchType,
		[]byte(`{"status":{"startTime":"`+now+`",`+status+`}}`)))
}

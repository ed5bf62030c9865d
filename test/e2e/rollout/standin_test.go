//go:build e2e

package rollout_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/waybill-dev/waybill/rollout"
	"github.com/waybill-dev/waybill/test/internal/apiserver"
)

// A standInHost remembers a digest, and lets a test step in where a folder cannot.
type standInHost struct {
	group            string
	digest, previous string
	// fetch, change and checkQuorum are optional.
	fetch, change, checkQuorum func(context.Context) error
}

func call(ctx context.Context, hook func(context.Context) error) error {
	if hook == nil {
		return nil
	}
	return hook(ctx)
}

func (h *standInHost) Inspect(context.Context) (rollout.Installed, error) {
	return rollout.Installed{Group: h.group, Digest: h.digest}, nil
}

func (h *standInHost) Apply(ctx context.Context, bundle string, _ rollout.Allow, begin func(bool) error) error {
	_, digest, _ := strings.Cut(bundle, "@")
	if digest == h.digest {
		return nil
	}
	err := call(ctx, h.fetch)
	if err == nil {
		err = begin(true)
	}
	if err == nil {
		err = call(ctx, h.change)
	}
	if err == nil {
		h.previous, h.digest = h.digest, digest
	}
	return err
}

func (h *standInHost) Runs(digest string) (bool, error) { return digest == h.digest, nil }

func (h *standInHost) Undo(context.Context) error {
	h.digest = h.previous
	return nil
}

func (h *standInHost) CheckQuorum(ctx context.Context) error { return call(ctx, h.checkQuorum) }

// runAgent runs an agent in this process, and returns what tells it to stop.
func (c *cluster) runAgent(name string, host rollout.Host, wrap func(http.RoundTripper) http.RoundTripper) context.CancelFunc {
	c.addNode(name)
	config := c.Node(c.t, name)
	config.WrapTransport = wrap
	ctx, stop := context.WithCancel(c.t.Context())
	var wg sync.WaitGroup
	wg.Go(func() {
		options := rollout.AgentOptions{Config: config, Node: name, Host: host, ReadyTimeout: 15 * time.Second}
		if err := rollout.RunAgent(ctx, options); err != nil {
			c.t.Error(err)
		}
	})
	c.t.Cleanup(wg.Wait)
	return stop
}

// want starts a rollout of the stand-in digest that repeats one digit.
func (c *cluster) want(digit, budget string) string {
	desired := rollout.Desired{
		Reference: "oci://registry.example.com/stand-in", Digest: "sha256:" + strings.Repeat(digit, 64), MaxUnavailable: budget,
	}
	check(c.t, c.rollout.Start(c.t.Context(), desired, nil, false))
	return desired.Digest
}

func TestWhatAFolderCannotShow(t *testing.T) {
	c := newCluster(t, apiserver.Options{})
	var quorum, registryUp, breaksNode, slow atomic.Bool
	unless := func(flag *atomic.Bool, message string) func(context.Context) error {
		return func(context.Context) error {
			if flag.Load() {
				return nil
			}
			return errors.New(message)
		}
	}
	changing, proceed := make(chan struct{}), make(chan struct{})
	c.runAgent("head", &standInHost{group: "control-plane", checkQuorum: unless(&quorum, "no quorum")}, nil)
	fetch := unless(&registryUp, "no registry")
	stopWorker := c.runAgent("worker", &standInHost{group: "worker", fetch: fetch, change: func(ctx context.Context) error {
		if breaksNode.Load() {
			c.setReady("worker", corev1.ConditionFalse)
			// A real apply waits for its services, which is time enough for the agent to hear of this.
			time.Sleep(5 * time.Second)
		}
		if slow.Load() {
			close(changing)
			<-proceed
		}
		return ctx.Err()
	}}, nil)
	c.awaitCount(2, "idle")

	t.Log("The control plane waits for etcd, and a fetch that fails is tried again.")
	good := c.want("1", "")
	status := c.await("both say why they wait", func(s *rollout.Status) bool {
		return find(s, "head").Error == "no quorum" && find(s, "worker").Error == "no registry"
	})
	equal(t, "phase", status.Phase, "progressing")
	equal(t, "cordoned", find(status, "head").Cordoned, false)
	quorum.Store(true)
	registryUp.Store(true)
	c.awaitPhase(rollout.Complete)

	t.Log("A node that is not ready after its apply goes back.")
	breaksNode.Store(true)
	c.want("2", "")
	failed := find(c.awaitPhase(rollout.Halted), "worker")
	contains(t, failed.Error, "not ready", "undone")
	equal(t, "digest", failed.Digest, good)
	breaksNode.Store(false)
	c.setReady("worker", corev1.ConditionTrue)

	t.Log("A new digest ends the halt, and an agent that is told to stop finishes its apply.")
	slow.Store(true)
	c.want("3", "")
	select {
	case <-changing:
	case <-time.After(patience):
		t.Fatal("the worker does not begin")
	}
	stopWorker()
	time.Sleep(200 * time.Millisecond)
	close(proceed)
	equal(t, "cordoned", find(c.awaitPhase(rollout.Complete), "worker").Cordoned, false)

	t.Log("A node can neither choose the release nor speak for another.")
	node := kubernetes.NewForConfigOrDie(c.Node(t, "worker")).CoreV1()
	patch, configMaps := []byte(`{"metadata":{"annotations":{"a":"b"}}}`), node.ConfigMaps("kube-system")
	for what, err := range map[string]error{
		"change the desired state": second(configMaps.Patch(t.Context(), "waybill-rollout", types.MergePatchType, patch,
			metav1.PatchOptions{})),
		"list ConfigMaps": second(configMaps.List(t.Context(), metav1.ListOptions{})),
		"create a ConfigMap": second(configMaps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "other"}},
			metav1.CreateOptions{})),
		"change another Node": second(node.Nodes().Patch(t.Context(), "head", types.MergePatchType, patch, metav1.PatchOptions{})),
	} {
		if !apierrors.IsForbidden(err) {
			t.Errorf("a node that tries to %s gets %v, want Forbidden", what, err)
		}
	}
}

func second[T any](_ T, err error) error { return err }

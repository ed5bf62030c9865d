// Package fakekubelet stands in for the kubelets of a cluster that has real controllers and a real scheduler.
// It runs no container: it makes pods ready, completes those of Jobs, and records when it did so.
package fakekubelet

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

const period = 200 * time.Millisecond

// A Selector picks pods. An empty field matches every pod.
type Selector struct {
	Namespace string
	// Image is a part of the first container's image.
	Image  string
	Labels map[string]string
}

func (s Selector) matches(pod *corev1.Pod) bool {
	return (s.Namespace == "" || s.Namespace == pod.Namespace) && strings.Contains(pod.Spec.Containers[0].Image, s.Image) &&
		labels.SelectorFromSet(s.Labels).Matches(labels.Set(pod.Labels))
}

// A Pod is the record of a pod. A time is zero until the event has happened.
type Pod struct {
	*corev1.Pod
	// Created and Gone are when the stand-in learned of the pod and of its removal.
	Created, Gone time.Time
	// Ready is just before the pod was reported to be ready or, for a Job's pod, to have succeeded.
	Ready time.Time

	reported bool
}

type rule struct {
	Selector
	delay      time.Duration
	hold, fail bool
}

// A Kubelet serves all the nodes of a cluster.
type Kubelet struct {
	client    kubernetes.Interface
	informers informers.SharedInformerFactory

	mu    sync.Mutex
	pods  []*Pod
	rules []*rule
}

// Start returns a Kubelet that runs until the test ends. It also gives a volume to every claim.
func Start(t testing.TB, client kubernetes.Interface) *Kubelet {
	t.Helper()
	k := &Kubelet{client: client, informers: informers.NewSharedInformerFactory(client, 0)}
	core := k.informers.Core().V1()
	_, err := core.Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(pod any) { k.record(pod, false) },
		UpdateFunc: func(_, pod any) { k.record(pod, false) },
		DeleteFunc: func(pod any) { k.record(pod, true) },
	})
	if err != nil {
		t.Fatal(err)
	}
	nodes, claims := core.Nodes().Lister(), core.PersistentVolumeClaims().Lister()
	ctx := t.Context()
	k.informers.Start(ctx.Done())
	k.informers.WaitForCacheSync(ctx.Done())
	var wg sync.WaitGroup
	// A write that fails is tried again in the next round.
	wg.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(period) {
			k.syncPods(ctx)
			k.sendHeartbeats(ctx, nodes)
			k.provisionVolumes(ctx, claims)
		}
	})
	t.Cleanup(wg.Wait)
	return k
}

// Hold keeps pods from becoming ready, or from completing, until release is called.
func (k *Kubelet) Hold(pods Selector) (release func()) {
	return k.add(&rule{Selector: pods, hold: true})
}

// Delay has each pod take that long to become ready or to complete, until undo is called.
func (k *Kubelet) Delay(pods Selector, delay time.Duration) (undo func()) {
	return k.add(&rule{Selector: pods, delay: delay})
}

// Fail has the pods of Jobs fail and other pods crash, until undo is called.
func (k *Kubelet) Fail(pods Selector) (undo func()) { return k.add(&rule{Selector: pods, fail: true}) }

func (k *Kubelet) add(r *rule) (remove func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.rules = append(k.rules, r)
	return func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.rules = slices.DeleteFunc(k.rules, func(other *rule) bool { return other == r })
	}
}

// Pods returns the matching pods that the cluster has ever had, oldest first.
func (k *Kubelet) Pods(selector Selector) []Pod {
	k.mu.Lock()
	defer k.mu.Unlock()
	var pods []Pod
	for _, pod := range k.pods {
		if selector.matches(pod.Pod) {
			pods = append(pods, *pod)
		}
	}
	return pods
}

func (k *Kubelet) record(object any, gone bool) {
	if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = tombstone.Obj
	}
	pod := object.(*corev1.Pod)
	k.update(pod, func(p *Pod) {
		p.Pod = pod
		if gone {
			p.Gone = time.Now()
		}
	})
}

// update changes the record of a pod, which it adds if there is none.
func (k *Kubelet) update(pod *corev1.Pod, change func(*Pod)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	i := slices.IndexFunc(k.pods, func(p *Pod) bool { return p.UID == pod.UID })
	if i < 0 {
		i = len(k.pods)
		k.pods = append(k.pods, &Pod{Pod: pod, Created: time.Now()})
	}
	change(k.pods[i])
}

// ruleFor returns the sum of the rules that match a pod.
func (k *Kubelet) ruleFor(pod *corev1.Pod) rule {
	k.mu.Lock()
	defer k.mu.Unlock()
	var sum rule
	for _, r := range k.rules {
		if r.matches(pod) {
			sum = rule{delay: sum.delay + r.delay, hold: sum.hold || r.hold, fail: sum.fail || r.fail}
		}
	}
	return sum
}

func (k *Kubelet) syncPods(ctx context.Context) {
	for _, pod := range k.Pods(Selector{}) {
		switch {
		case !pod.Gone.IsZero() || pod.Spec.NodeName == "":
		case pod.DeletionTimestamp != nil:
			_ = k.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
				GracePeriodSeconds: new(int64), Preconditions: metav1.NewUIDPreconditions(string(pod.UID)),
			})
		case !pod.reported:
			k.run(ctx, pod)
		}
	}
}

// run reports a pod's status, unless the pod has to wait.
func (k *Kubelet) run(ctx context.Context, pod Pod) {
	r := k.ruleFor(pod.Pod)
	crashing := r.fail && pod.Status.Phase == corev1.PodRunning
	if r.hold || crashing || time.Since(pod.Created) < r.delay || !k.hasInputs(ctx, pod.Pod) {
		return
	}
	updated := pod.DeepCopy()
	setStatus(updated, r.fail)
	now := time.Now()
	if _, err := k.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, updated, metav1.UpdateOptions{}); err != nil {
		return
	}
	k.update(pod.Pod, func(p *Pod) {
		p.reported = !r.fail || updated.Status.Phase == corev1.PodFailed
		if !r.fail {
			p.Ready = now
		}
	})
}

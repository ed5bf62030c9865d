package inventory

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"
)

// LeaseDuration is how long others must wait for the lease of a holder that was killed.
const LeaseDuration = time.Minute

var errLeaseLost = errors.New("lost")

// IsLeaseLost reports whether the context that Hold gave its work has ended because the lease was lost.
func IsLeaseLost(ctx context.Context) bool { return errors.Is(context.Cause(ctx), errLeaseLost) }

// A Lease is a lock that is stored as a Kubernetes Lease.
type Lease struct {
	Client          coordination.LeasesGetter
	Namespace, Name string
	// Holder identifies this holder to others.
	Holder string
	// Timeout limits the wait for the lease.
	Timeout time.Duration
	// Waiting is called with the name of each other holder that Hold waits for.
	Waiting func(holder string)
}

// Check returns the error that would keep Hold from ever getting the lease. It changes nothing.
func (l Lease) Check(ctx context.Context) error {
	probe := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: l.Name}}
	_, err := l.Client.Leases(l.Namespace).Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("taking %s: %w", l, err)
	}
	return nil
}

func (l Lease) String() string { return "Lease/" + l.Namespace + "/" + l.Name }

// Hold runs work while it holds the lease. If the lease is lost, work's context ends.
func (l Lease) Hold(ctx context.Context, work func(context.Context) error) error {
	identity := l.Holder + "_" + rand.Text()[:8]
	acquired := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: l.Namespace, Name: l.Name},
			Client:     l.Client,
			LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
		},
		LeaseDuration: LeaseDuration, RenewDeadline: LeaseDuration * 3 / 4, RetryPeriod: time.Second, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(held context.Context) { acquired <- held },
			OnStoppedLeading: func() {},
			OnNewLeader: func(holder string) {
				if holder != identity && holder != "" {
					l.Waiting(holder)
				}
			},
		},
	})
	if err != nil {
		return err
	}
	// The election continues after ctx is done, so that an interrupted apply has stopped before it releases the lease.
	election, resign := context.WithCancel(klog.NewContext(context.WithoutCancel(ctx), klog.Logger{}))
	resigned := make(chan struct{})
	go func() {
		defer close(resigned)
		elector.Run(election)
	}()
	defer func() {
		resign()
		<-resigned
	}()

	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(l.Timeout):
		return fmt.Errorf("%s is still held by %q after %s; try again when that apply has ended", l, elector.GetLeader(), l.Timeout)
	case held := <-acquired:
		lost := fmt.Errorf("%w %s, as the API server did not answer; apply again", errLeaseLost, l)
		working, stop := context.WithCancelCause(ctx)
		defer stop(nil)
		defer context.AfterFunc(held, func() { stop(lost) })()
		err := work(working)
		if err != nil && held.Err() != nil {
			return lost
		}
		return err
	}
}

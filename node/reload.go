package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/etcd"
	"github.com/waybill-dev/waybill/node/internal/journal"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/problem"
)

const (
	// restartLock is the key in etcd that a host holds while it restarts its control plane.
	restartLock = "/waybill/restart"
	// lastDay is how long before a loaded certificate expires its services restart, whatever the state of etcd.
	lastDay = 24 * time.Hour
)

// ReloadOptions configures [Node.Reload].
type ReloadOptions struct {
	// Within, unless zero, leaves the services alone while the certificates that they have loaded last longer than that.
	Within time.Duration
	// Force is as in [RenewOptions].
	Force bool
	// BeforeRestart, if set, is called once if there is anything to restart. An error from it is returned as it is.
	// Setting it marks the call as a turn of a rollout, which is offered again and again. Reload then waits for no other process or host,
	// since one of them may be waiting for the caller to end, and leaves the restarts to a later call.
	BeforeRestart func() error
}

// A postponedError means that no service was restarted, because something else is under way.
type postponedError struct{ error }

func (e postponedError) Unwrap() error { return e.error }

// Reload restarts the services whose certificates have changed since they started, waits until they are healthy, and returns their names.
// Hosts that run etcd do that one at a time, and only while etcd can spare them.
//
// Reload does not take the host's lock, which an apply holds for as long as it waits for its turn.
func (n *Node) Reload(ctx context.Context, options ReloadOptions) ([]string, error) {
	restarted, inTurn := []string{}, options.BeforeRestart != nil
	releases, err := n.loadReleases()
	if err != nil {
		return restarted, err
	}
	for _, release := range releases {
		r, err := n.planReload(release, release.Current())
		if err != nil {
			return restarted, err
		}
		if len(r.services) == 0 || (options.Within > 0 && r.until.Sub(n.now()) > options.Within) {
			continue
		}
		if options.BeforeRestart != nil {
			if err := n.checkSettled(release); err != nil {
				return restarted, err
			}
			if err := options.BeforeRestart(); err != nil {
				return restarted, err
			}
			// Once the restarts have begun, they are seen through.
			ctx, options.BeforeRestart = context.WithoutCancel(ctx), nil
		}
		names, err := n.reloadRelease(ctx, release.Name, options.Force || r.until.Sub(n.now()) < lastDay, !inTurn)
		restarted = append(restarted, names...)
		if _, postponed := errors.AsType[postponedError](err); postponed && inTurn {
			n.log.Info("Leaving the restarts for later: " + err.Error())
		} else if err != nil {
			return restarted, err
		}
	}
	return restarted, nil
}

// reloadRelease waits for other processes and hosts only if patient is set. With force, it does not ask etcd.
func (n *Node) reloadRelease(ctx context.Context, name string, force, patient bool) ([]string, error) {
	waiting, stopWaiting := context.WithCancel(ctx)
	defer stopWaiting()
	if !patient {
		stopWaiting()
	}
	lock, err := n.store.LockRestarts(waiting, name)
	if errors.Is(err, context.Canceled) && !patient {
		return nil, postponedError{errors.New("another waybill-node is making them")}
	}
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	release, r, err := n.settledReload(name)
	if err != nil || len(r.services) == 0 {
		return nil, err
	}
	endTurn := func(context.Context) error { return nil }
	if member := release.Current().Etcd; member != nil && !force && n.host.Running() {
		if endTurn, err = n.awaitTurn(ctx, waiting, member); err != nil {
			return nil, problem.WithHints(postponedError{fmt.Errorf("not restarting for the new certificates: %w", err)},
				problem.Hint{To: "restart in spite of that", Use: "RenewOptions.Force"})
		}
		if release, r, err = n.settledReload(name); err != nil {
			return nil, errors.Join(err, endTurn(ctx))
		}
	}
	// Restarts that cannot be recorded, as on a full disk, would be repeated by every run.
	if err := n.store.SaveCertificates(ctx, name, r.record(serviceNames(r.services))); err != nil {
		return nil, errors.Join(fmt.Errorf("not restarting for the new certificates: %w", err), endTurn(ctx))
	}
	restarted, err := n.restartAndWait(ctx, name, r)
	// After a failure the lock in etcd is left to expire, which holds the other hosts back.
	if err == nil {
		if err := endTurn(ctx); err != nil {
			n.log.Info("The lock in etcd is left to expire: " + err.Error())
		}
	}
	return restarted, journal.Redact(err, n.store.Secrets(release))
}

// restartAndWait returns the services that it has restarted, and the caller's own unit if that must restart too.
func (n *Node) restartAndWait(ctx context.Context, release string, r reload) (restarted []string, errs error) {
	var failed []string
	others := slices.DeleteFunc(slices.Clone(r.services), func(s bundle.Service) bool { return s.Name == n.ownUnit })
	for _, service := range others {
		// A service that fails must not keep an expired certificate in those after it.
		if err := n.host.Restart(ctx, service); err != nil {
			failed, errs = append(failed, service.Name), errors.Join(errs, fmt.Errorf("restarting %s: %w", service.Name, err))
		}
	}
	// The record comes before the wait and whatever has failed, or one broken service would have all of them restarted by every run.
	errs = errors.Join(errs, n.store.SaveCertificates(ctx, release, r.record(failed)))
	if errs == nil {
		errs = n.host.WaitHealthy(ctx, others)
	}
	return slices.DeleteFunc(serviceNames(r.services), func(name string) bool { return slices.Contains(failed, name) }), errs
}

// settledReload reads a release again after a wait. It fails if the host is in the middle of a change.
func (n *Node) settledReload(name string) (*state.Release, reload, error) {
	releases, err := n.loadReleases()
	if err != nil {
		return nil, reload{}, err
	}
	current := &run{Node: n, releases: releases}
	release, err := current.pick(name)
	if err != nil {
		return nil, reload{}, err
	}
	if err := n.checkSettled(release); err != nil {
		return nil, reload{}, postponedError{err}
	}
	r, err := n.planReload(release, release.Current())
	return release, r, err
}

func (n *Node) checkSettled(release *state.Release) error {
	if release.Journal != nil {
		return problem.WithHints(fmt.Errorf("the %s of %s is under way or was interrupted", release.Journal.Operation, release.Name),
			problem.Hint{To: "finish an interrupted one", Use: "Repair"})
	}
	return n.unfinishedRestore()
}

// awaitTurn waits until this host has the lock in etcd, and the other members form a quorum. It returns the function that unlocks.
// If waiting is done, it tries only once.
func (n *Node) awaitTurn(ctx, waiting context.Context, member *bundle.Etcd) (unlock func(context.Context) error, err error) {
	access := n.etcdAccess(member)
	client, err := etcd.NewClient(access)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	try := func() error {
		_, self, err := client.Members(ctx)
		if err != nil {
			return err
		}
		// The lock outlasts the restarts and the wait for health, each of which has the timeout.
		if unlock, err = client.TryLock(ctx, restartLock, self, 3*n.timeout); err != nil {
			return err
		}
		if err := etcd.CanSpare(ctx, access); err != nil {
			return errors.Join(err, unlock(ctx))
		}
		return nil
	}
	if err = try(); err != nil && waiting.Err() == nil {
		n.log.Info("Waiting to restart: " + err.Error())
		// After a timeout, err still has the reason.
		_ = wait.PollUntilContextTimeout(waiting, 5*time.Second, n.timeout, false, func(context.Context) (bool, error) {
			err = try()
			return err == nil, nil
		})
	}
	return unlock, err
}

func (n *Node) etcdAccess(member *bundle.Etcd) etcd.Access {
	access := etcd.Access{Endpoint: member.Endpoint, CAFile: member.CAFile, CertFile: member.CertFile, KeyFile: member.KeyFile}
	return access.Under(n.store.Disk.Outside("/"))
}

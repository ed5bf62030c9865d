package agent

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/waybill-dev/waybill/internal/etcd"
	"github.com/waybill-dev/waybill/node"
	"github.com/waybill-dev/waybill/rollout"
)

// rolloutHost implements rollout.Host for the machine that the agent manages.
type rolloutHost struct {
	options node.Options
	watch   WatchOptions
	// stopWatch ends the watch after the current attempt.
	stopWatch func()
	// release is the name of the release that the rollout last applied.
	release string
	// digest is the digest that the host was last seen to run. Undo takes the host off it.
	digest string
	// drift is the number of differences that the last check has found, or nil before the first.
	drift atomic.Pointer[int]
}

// with calls work with a new agent, so that nothing that one attempt has cached about the host affects the next.
func (h *rolloutHost) with(work func(*Agent) error) error {
	a, err := New(h.options)
	if err != nil {
		return err
	}
	defer a.Node.Close()
	err = work(a)
	if err != nil && h.watch.Explain != nil {
		return h.watch.Explain(err)
	}
	return err
}

// Inspect implements rollout.Host. If it fails, it still returns what it has found out.
func (h *rolloutHost) Inspect(ctx context.Context) (installed rollout.Installed, err error) {
	err = h.with(func(a *Agent) error {
		releases, err := a.Node.Status()
		if err != nil {
			return err
		}
		// Unreadable settings must not hide a release that has to be undone, so their error is returned last.
		file, settingsErr := loadSettings(h.options.Root)
		var group string
		if settingsErr == nil {
			group = file.Group
		}
		releases = slices.DeleteFunc(releases, func(s node.Status) bool { return s.Digest == "" })
		if len(releases) == 0 {
			if settingsErr == nil {
				installed.Group = cmp.Or(group, "worker")
			}
			return settingsErr
		}
		current := h.currentRelease(releases)
		h.digest = current.Digest
		installed = rollout.Installed{
			Group: cmp.Or(group, current.Group), Release: current.Name + " " + current.Version, Digest: current.Digest,
			Alongside: describeOthers(releases, current.Name), Kubernetes: current.Kubernetes,
		}
		if i := slices.IndexFunc(releases, func(s node.Status) bool { return s.HasKubelet }); i >= 0 {
			installed.Kubernetes = releases[i].Kubernetes
		}
		reports, err := a.Node.Check(ctx, current.Name)
		for _, report := range reports {
			installed.Drift += len(report.Drift)
		}
		if err == nil {
			h.drift.Store(new(installed.Drift))
		}
		return cmp.Or(settingsErr, err)
	})
	return installed, err
}

// currentRelease returns the release that the rollout last applied, or else the most recently applied one.
func (h *rolloutHost) currentRelease(releases []node.Status) node.Status {
	if i := slices.IndexFunc(releases, func(s node.Status) bool { return s.Name == h.release }); i >= 0 {
		return releases[i]
	}
	return slices.MaxFunc(releases, func(a, b node.Status) int { return a.AppliedAt.Compare(b.AppliedAt) })
}

func describeOthers(releases []node.Status, name string) string {
	var others []string
	for _, release := range releases {
		if release.Name != name {
			others = append(others, release.Name+" "+release.Version)
		}
	}
	return strings.Join(others, ",")
}

func (h *rolloutHost) Apply(ctx context.Context, bundle string, allow rollout.Allow, begin func(drain bool) error) error {
	options := node.ApplyOptions{
		Bundle: bundle, AllowDowngrade: allow.Downgrade, Alongside: allow.Alongside,
		BeforeChange: func(_ context.Context, plan *node.Result) error { return begin(plan.Drain) },
	}
	return h.with(func(a *Agent) error {
		result, err := a.Apply(ctx, ApplyOptions{ApplyOptions: options})
		if err != nil {
			return err
		}
		h.release, h.digest = result.Name, result.Digest
		if h.needsRestart(result) {
			h.options.Logger.Info("The release has changed " + h.options.OwnUnit + " or its kubeconfig, so the watch ends after this turn")
			h.stopWatch()
		}
		return nil
	})
}

// needsRestart reports whether an apply has changed the unit that runs the watch, or its kubeconfig.
func (h *rolloutHost) needsRestart(result *node.Result) bool {
	unit := h.options.OwnUnit
	return unit != "" && (slices.Contains(result.Restarts, unit) || slices.Contains(result.Stops, unit) ||
		slices.ContainsFunc(result.Files, func(f node.FileChange) bool { return f.Path == h.watch.Kubeconfig }))
}

func (h *rolloutHost) Runs(digest string) (runs bool, err error) {
	err = h.with(func(a *Agent) error {
		releases, err := a.Node.Status()
		runs = slices.ContainsFunc(releases, func(s node.Status) bool { return s.Digest == digest })
		return err
	})
	return runs, err
}

func (h *rolloutHost) Undo(ctx context.Context) error {
	return h.with(func(a *Agent) error {
		_, err := a.Node.Undo(ctx, h.digest)
		return err
	})
}

// CheckQuorum implements rollout.Host. A folder runs no etcd member, and neither does a host that has no credentials for one.
func (h *rolloutHost) CheckQuorum(ctx context.Context) error {
	if h.options.Root != "" {
		return nil
	}
	access, found, err := etcd.FindAccess("/etc/kubernetes")
	if !found {
		return err
	}
	return etcd.CanSpare(ctx, access)
}

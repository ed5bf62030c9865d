package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/waybill-dev/waybill/cmd/waybill-node/internal/config"
	"github.com/waybill-dev/waybill/internal/etcd"
	"github.com/waybill-dev/waybill/node"
	"github.com/waybill-dev/waybill/rollout"
)

// etcdAccess is where a control-plane node says how to reach its member of etcd.
const etcdAccess = "/etc/kubernetes/etcdctl.env"

// A watchedHost joins package node to a rollout.
type watchedHost struct {
	options    node.Options
	kubeconfig string
	// restart ends the watch, when the attempt that is under way is over.
	restart func()
	// release names the one that the rollout is about, once an apply has told.
	release string
}

func (h *watchedHost) with(work func(*node.Agent) error) error {
	agent, err := node.New(h.options)
	if err != nil {
		return err
	}
	defer agent.Close()
	return work(agent)
}

// Inspect implements rollout.Host. With an error, it returns as much as it has learnt.
func (h *watchedHost) Inspect(ctx context.Context) (installed rollout.Installed, err error) {
	err = h.with(func(agent *node.Agent) error {
		file, err := config.Load(h.options.Root)
		if err != nil {
			return err
		}
		releases, err := agent.Status()
		if err != nil {
			return err
		}
		releases = slices.DeleteFunc(releases, func(s node.Status) bool { return s.Digest == "" || (h.release != "" && s.Name != h.release) })
		if installed.Group = cmp.Or(file.Group, "worker"); len(releases) == 0 {
			return nil
		}
		last := slices.MaxFunc(releases, func(a, b node.Status) int { return a.AppliedAt.Compare(b.AppliedAt) })
		installed = rollout.Installed{Group: cmp.Or(file.Group, last.Group), Release: last.Name + " " + last.Version, Digest: last.Digest}
		reports, err := agent.Check(ctx, node.CheckOptions{Name: last.Name})
		for _, report := range reports {
			installed.Drift += len(report.Drift)
		}
		return err
	})
	return installed, err
}

// Apply implements rollout.Host.
func (h *watchedHost) Apply(ctx context.Context, bundle string, begin func(drain bool) error) error {
	options, err := h.settings()
	if err != nil {
		return err
	}
	options.Bundle = bundle
	options.BeforeChange = func(_ context.Context, plan *node.Result) error { return begin(plan.Drain) }
	return h.with(func(agent *node.Agent) error {
		result, err := agent.Apply(ctx, options)
		if err != nil {
			return err
		}
		h.release = result.Name
		if unit := h.options.OwnUnit; unit != "" && (slices.Contains(result.Restarts, unit) || slices.Contains(result.Stops, unit) ||
			slices.ContainsFunc(result.Files, func(f node.FileChange) bool { return f.Path == h.kubeconfig })) {
			fmt.Fprintf(h.options.Log, "The release has changed %s or its kubeconfig, so the watch ends after this turn\n", unit)
			h.restart()
		}
		return nil
	})
}

func (h *watchedHost) settings() (options node.ApplyOptions, err error) {
	file, err := config.Load(h.options.Root)
	if err != nil {
		return options, err
	}
	options = node.ApplyOptions{Group: file.Group, Facts: file.Facts, NoVerify: file.NoVerify}
	if !file.NoVerify {
		if options.Keys, err = config.LoadKeys(h.options.Root, nil); err != nil {
			return options, err
		}
	}
	options.Images, err = file.ImageAccess()
	return options, err
}

// Undo implements rollout.Host.
func (h *watchedHost) Undo(ctx context.Context) error {
	return h.with(func(agent *node.Agent) error {
		_, err := agent.Rollback(ctx, node.RollbackOptions{Name: h.release})
		return err
	})
}

// CanLeave implements rollout.Host. No member of etcd runs from a folder, or on a host that names none.
func (h *watchedHost) CanLeave(ctx context.Context) error {
	if h.options.Root != "" {
		return nil
	}
	text, err := os.ReadFile(etcdAccess)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return etcd.CanSpare(ctx, etcd.ParseAccess(string(text)))
}

package command

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/waybill-dev/waybill/cmd/waybill-node/internal/config"
	"github.com/waybill-dev/waybill/internal/etcd"
	"github.com/waybill-dev/waybill/node"
	"github.com/waybill-dev/waybill/rollout"
)

// A watchedHost joins package node to a rollout.
type watchedHost struct {
	options    node.Options
	kubeconfig string
	// restart ends the watch, when the attempt that is under way is over.
	restart func()
	// release names the one that the rollout is about, once an apply has told.
	release string
	// digest is the one that the host was last seen to run, and that Undo leaves.
	digest string
}

var _ rollout.Host = (*watchedHost)(nil)

func (h *watchedHost) with(work func(*node.Node) error) error {
	agent, err := node.New(h.options)
	if err != nil {
		return err
	}
	defer agent.Close()
	return work(agent)
}

// Inspect implements rollout.Host. With an error, it returns as much as it has learnt.
func (h *watchedHost) Inspect(ctx context.Context) (installed rollout.Installed, err error) {
	err = h.with(func(agent *node.Node) error {
		releases, err := agent.Status()
		if err != nil {
			return err
		}
		// Settings that cannot be read must not hide a release that has to be undone.
		file, settingsErr := config.Load(h.options.Root)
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
		last := h.followed(releases)
		h.digest = last.Digest
		installed = rollout.Installed{
			Group: cmp.Or(group, last.Group), Release: last.Name + " " + last.Version, Digest: last.Digest,
			Alongside: describeOthers(releases, last.Name),
		}
		reports, err := agent.Check(ctx, node.CheckOptions{Name: last.Name})
		for _, report := range reports {
			installed.Drift += len(report.Drift)
		}
		return cmp.Or(settingsErr, err)
	})
	return installed, err
}

// followed returns the release that the rollout last applied, or else the one that anybody did.
func (h *watchedHost) followed(releases []node.Status) node.Status {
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

// Apply implements rollout.Host.
func (h *watchedHost) Apply(ctx context.Context, bundle string, allow rollout.Allow, begin func(drain bool) error) error {
	options, err := h.settings()
	if err != nil {
		return err
	}
	options.Bundle, options.AllowDowngrade, options.Alongside = bundle, allow.Downgrade, allow.Alongside
	options.BeforeChange = func(_ context.Context, plan *node.Result) error { return begin(plan.Drain) }
	return h.with(func(agent *node.Node) error {
		result, err := agent.Apply(ctx, options)
		if err != nil {
			return err
		}
		h.release, h.digest = result.Name, result.Digest
		if unit := h.options.OwnUnit; unit != "" && (slices.Contains(result.Restarts, unit) || slices.Contains(result.Stops, unit) ||
			slices.ContainsFunc(result.Files, func(f node.FileChange) bool { return f.Path == h.kubeconfig })) {
			fmt.Fprintf(h.options.Log, "The release has changed %s or its kubeconfig, so the watch ends after this turn\n", unit)
			h.restart()
		}
		return nil
	})
}

// Runs implements rollout.Host.
func (h *watchedHost) Runs(digest string) (runs bool, err error) {
	err = h.with(func(agent *node.Node) error {
		releases, err := agent.Status()
		runs = slices.ContainsFunc(releases, func(s node.Status) bool { return s.Digest == digest })
		return err
	})
	return runs, err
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
	return h.with(func(agent *node.Node) error {
		_, err := agent.Undo(ctx, node.UndoOptions{Digest: h.digest})
		return err
	})
}

// CheckQuorum implements rollout.Host. No member of etcd runs from a folder, or on a host that has no credentials for one.
func (h *watchedHost) CheckQuorum(ctx context.Context) error {
	if h.options.Root != "" {
		return nil
	}
	access, found, err := etcd.FindAccess("/etc/kubernetes")
	if !found {
		return err
	}
	return etcd.CanSpare(ctx, access)
}

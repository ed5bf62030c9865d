//go:build e2e

package gitops

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/waybill-dev/waybill/rollout"
	"github.com/waybill-dev/waybill/test/internal/fakekubelet"
)

// A standInHost is a machine whose files and services take a moment to change.
type standInHost struct {
	group string
	// releases holds what is installed with each digest.
	releases map[string]rollout.Installed

	mu   sync.Mutex
	last hostChange
}

// A hostChange is how a host got to a digest.
type hostChange struct {
	digest       string
	began, ended time.Time
}

func (h *standInHost) lastChange() hostChange {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.last
}

func (h *standInHost) Inspect(context.Context) (rollout.Installed, error) {
	installed := h.releases[h.lastChange().digest]
	installed.Group = h.group
	return installed, nil
}

func (h *standInHost) Apply(_ context.Context, bundle string, _ rollout.Allow, begin func(drain bool) error) error {
	_, digest, _ := strings.Cut(bundle, "@")
	if digest == h.lastChange().digest {
		return nil
	}
	if err := begin(false); err != nil {
		return err
	}
	began := time.Now()
	time.Sleep(4 * time.Second)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.last = hostChange{digest, began, time.Now()}
	return nil
}

func (h *standInHost) Runs(digest string) (bool, error)  { return digest == h.lastChange().digest, nil }
func (h *standInHost) CheckQuorum(context.Context) error { return nil }
func (h *standInHost) Undo(context.Context) error {
	return errors.New("no node should fail in this scenario")
}

// startAgents runs the rollout's agent on every node, with the node's own credentials. The hosts run the first of the releases.
func (s *scenario) startAgents(releases ...release) map[string]*standInHost {
	installed := map[string]rollout.Installed{}
	for _, r := range releases {
		installed[r.digest] = rollout.Installed{Release: s.name + " " + r.version, Digest: r.digest, Kubernetes: r.kubernetes}
	}
	output, err := os.Create(filepath.Join(logFolder(s.T), "agents.log"))
	s.Must(err)
	logger := slog.New(slog.NewTextHandler(output, nil))
	var wg sync.WaitGroup
	hosts := map[string]*standInHost{}
	for name, group := range nodeGroups {
		hosts[name] = &standInHost{group: group, releases: installed, last: hostChange{digest: releases[0].digest}}
		options := rollout.AgentOptions{Config: s.Node(s.T, name), Node: name, Host: hosts[name], Logger: logger.With("node", name)}
		wg.Go(func() {
			if err := rollout.RunAgent(s.Context(), options); err != nil {
				s.Error(err)
			}
		})
	}
	s.Cleanup(func() {
		wg.Wait()
		output.Close()
	})
	return hosts
}

// versionSkew upgrades Kubernetes by a minor version and goes back. At no time may kube-proxy be newer than an API server.
func versionSkew(s *scenario) {
	const oldTag, newTag = "v1.33.4", "v1.34.3"
	addLoad(s.T)
	s.flags = "--fact api_endpoint=https://api.example.com:6443"
	publish := func(version, tag string) release {
		// No pod could answer for the metrics API.
		r := s.publish(s.buildFile(version, "labels: {kube_tag: "+tag+", kube_proxy_runs_as: daemonset, rollout_enabled: true, "+
			"metrics_server_enabled: false, npd_enabled: false}\n"))
		r.kubernetes = tag
		return r
	}
	proxy := func(tag string) fakekubelet.Selector { return fakekubelet.Selector{Image: image("kube-proxy", tag)} }
	older, newer := publish("1.0.0", oldTag), publish("1.1.0", newTag)
	hosts := s.startAgents(older, newer)
	awaitEverything := func(r release, tag, otherTag string) {
		s.awaitRelease(r)
		await(s.T, "every host runs "+r.version, func() error {
			for name, host := range hosts {
				if host.lastChange().digest != r.digest {
					return fmt.Errorf("%s does not", name)
				}
			}
			return nil
		})
		s.OK("waybill rollout status --watch --kubeconfig " + s.Kubeconfig)
		s.awaitLivePods(proxy(otherTag), 0)
		s.awaitLivePods(proxy(tag), len(hosts))
	}
	olderFile := s.file(older)
	s.commit(olderFile)
	awaitEverything(older, oldTag, newTag)

	s.kubelet.Delay(proxy(newTag), 2*time.Second)
	s.commit(s.file(newer))
	awaitEverything(newer, newTag, oldTag)
	firstNewProxy := s.kubelet.Pods(proxy(newTag))[0]
	for name, host := range hosts {
		if host.group == "control-plane" {
			s.inOrder(name+" was upgraded", host.lastChange().ended, "the first new kube-proxy was made", firstNewProxy.Created)
		} else {
			s.inOrder("the first new kube-proxy was ready", firstNewProxy.Ready, name+" began its upgrade", host.lastChange().began)
		}
	}

	s.kubelet.Delay(proxy(oldTag), 2*time.Second)
	s.commit(olderFile)
	awaitEverything(older, oldTag, newTag)
	lastNewProxy := slices.MaxFunc(s.kubelet.Pods(proxy(newTag)), func(a, b fakekubelet.Pod) int { return a.Gone.Compare(b.Gone) })
	for name, host := range hosts {
		if host.group == "control-plane" {
			s.inOrder("the last new kube-proxy was gone", lastNewProxy.Gone, name+" began to go back", host.lastChange().began)
		}
	}
}

//go:build e2e

package rollout_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/waybill-dev/waybill/rollout"
	"github.com/waybill-dev/waybill/test/internal/apiserver"
	"github.com/waybill-dev/waybill/test/internal/tool"
)

// goingBack takes one node through every way back to an earlier release.
func goingBack(t *testing.T, s *site) {
	const adopted = "/etc/runtime.conf"
	c := newCluster(t, apiserver.Options{})
	first := s.publish("3.0.0", true, "  - {path: "+adopted+", content: ours}")
	second, foreign := s.publish("3.1.0", true), s.publishAs("tools", "1.0.0", true)
	h := s.addHost(c, "a", "worker")
	h.kill()
	check(t, os.WriteFile(h.root+adopted, []byte("the distribution's"), 0o644))
	tool.Output(t, tool.Command(t, s.agent, "apply", first.byDigest(), "--adopt", "--root", h.root))
	h.args = []string{"--timeout=5s"}
	h.start()
	awaitRelease := func(phase string, r release) rollout.NodeStatus {
		t.Helper()
		status := c.await("it is "+phase,
			func(s *rollout.Status) bool { return s.Phase == phase && find(s, "a").Digest == r.digest })
		equal(t, "files", h.version(), r.version)
		return find(status, "a")
	}
	awaitRelease("not-started", first)

	t.Log("A silent kubelet has the release undone, though it let go of an adopted file and the agent was killed.")
	c.silent.Store(true)
	s.operate(c, 0, "start", second.address)
	for start := time.Now(); h.version() != second.version; time.Sleep(50 * time.Millisecond) {
		equal(t, "in time", time.Since(start) < patience, true)
	}
	time.Sleep(time.Second)
	h.kill()
	h.start()
	contains(t, awaitRelease(rollout.Halted, first).Error, "no heartbeat", "was undone")
	content, err := os.ReadFile(h.root + adopted)
	check(t, err)
	equal(t, adopted, string(content), "ours")
	c.silent.Store(false)
	h.kill()
	h.args = nil
	h.start()
	s.operate(c, 0, "retry")
	awaitRelease(rollout.Complete, second)

	t.Log("Another name is refused by the command, and by the node.")
	contains(t, s.operate(c, 3, "start", foreign.address), "another name")
	repository, _, _ := strings.Cut(foreign.byDigest(), "@")
	c.patchDesired(`{"data":{"reference":"` + repository + `","digest":"` + foreign.digest + `"}}`)
	contains(t, awaitRelease(rollout.Halted, second).Error, "another name")

	t.Log("So is a lower version, unless it is asked for.")
	third := s.publish("3.2.0", true)
	s.sync(c, third)
	awaitRelease(rollout.Complete, third)
	contains(t, s.operate(c, 3, "start", second.address), "older", "--allow-downgrade")
	s.sync(c, s.initial)
	contains(t, awaitRelease(rollout.Halted, third).Error, "older")
	s.sync(c, second)
	awaitRelease(rollout.Complete, second)
	s.operate(c, 0, "start", s.initial.address, "--allow-downgrade", "--watch")
	awaitRelease(rollout.Complete, s.initial)

	t.Log("A repair that fails is not undone, though another release was applied last.")
	s.operate(c, 0, "start", third.address, "--watch")
	h.kill()
	time.Sleep(time.Second) // The times of applies are kept to the second.
	tool.Output(t, tool.Command(t, s.agent, "apply", foreign.byDigest(), "--alongside", "--root", h.root))
	check(t, os.Remove(h.root+"/etc/app.conf"))
	c.silent.Store(true)
	h.args = []string{"--timeout=5s"}
	h.start()
	halted := c.await("it halts", func(s *rollout.Status) bool { return s.Phase == rollout.Halted })
	contains(t, find(halted, "a").Error, "nothing was undone")
	equal(t, "files", h.version(), third.version)
}

// sync puts on the cluster the desired state that waybill gitops prints for a release, as a controller would.
func (s *site) sync(c *cluster, r release) {
	c.t.Helper()
	text := tool.Output(c.t, s.command("gitops", r.address, "--for", "flux", "--key", filepath.Join(s.keys, "cosign.pub")))
	for document := range strings.SplitSeq(text, "\n---\n") {
		var object corev1.ConfigMap
		if strings.Contains(document, "name: waybill-rollout\n") {
			check(c.t, yaml.Unmarshal([]byte(document), &object))
			_, err := c.Client.CoreV1().ConfigMaps("kube-system").Update(c.t.Context(), &object, metav1.UpdateOptions{})
			check(c.t, err)
			return
		}
	}
	c.t.Fatalf("there is no desired state in:\n%s", text)
}

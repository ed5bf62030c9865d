package system

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"golang.org/x/sys/unix"

	"github.com/waybill-dev/waybill/bundle"
)

const (
	maxManifestSize = 10 << 20
	// kubeletPolls is the number of polls that the kubelet gets to replace a pod by itself. They take longer than the 20 seconds after
	// which it rereads its manifest folder.
	kubeletPolls = 15
)

// A staticPod holds the fields of a manifest that are needed to find the pod's containers.
type staticPod struct {
	Metadata struct{ Name, Namespace string }
	Spec     struct {
		Containers  []struct{ Name string }
		GracePeriod *int `yaml:"terminationGracePeriodSeconds"`
		Volumes     []struct {
			HostPath struct{ Path string } `yaml:"hostPath"`
		}
	}
}

func (l *Live) readPod(manifest string) (pod staticPod, err error) {
	content, err := l.disk.ReadFile(manifest, maxManifestSize)
	if err != nil {
		return pod, err
	}
	if err := yaml.Unmarshal(content, &pod); err != nil || pod.Metadata.Name == "" || len(pod.Spec.Containers) == 0 {
		return pod, fmt.Errorf("%s is not a pod with a name and containers", manifest)
	}
	pod.Metadata.Namespace = cmp.Or(pod.Metadata.Namespace, "default")
	return pod, nil
}

func (p staticPod) mounts(name string) bool {
	for _, volume := range p.Spec.Volumes {
		if folder := volume.HostPath.Path; folder != "" && strings.HasPrefix(name+"/", strings.TrimSuffix(folder, "/")+"/") {
			return true
		}
	}
	return false
}

// writtenAt returns when a file was installed. That is its ctime, since its modification time is copied from the stored blob.
func (l *Live) writtenAt(name string) (time.Time, bool) {
	f, err := l.disk.Read(name)
	if err != nil {
		return time.Time{}, false
	}
	defer f.Close()
	var stat unix.Stat_t
	err = unix.Fstat(int(f.Fd()), &stat)
	return time.Unix(stat.Ctim.Unix()), err == nil
}

// restartPod returns when no running container is older than the pod's files, so that the health check sees only new containers.
func (l *Live) restartPod(ctx context.Context, service bundle.Service) error {
	pod, err := l.readPod(service.Manifest)
	if err != nil {
		return err
	}
	var written time.Time
	for _, name := range l.changed {
		if name != service.Manifest && !pod.mounts(name) {
			continue
		}
		at, ok := l.writtenAt(name)
		if !ok {
			at = time.Now()
		}
		if at.After(written) {
			written = at
		}
	}
	if written.IsZero() {
		written = time.Now()
	}
	// The kubelet replaces a pod by itself if its manifest has changed, unless only comments have.
	gracePolls := 0
	if slices.Contains(l.changed, service.Manifest) {
		gracePolls = kubeletPolls
	}
	return l.stopContainers(ctx, pod, written, gracePolls)
}

// stopLeavingPods stops the pods whose manifests were removed. It cannot rely on the kubelet, which may have been stopped too.
func (l *Live) stopLeavingPods(ctx context.Context) (err error) {
	for _, pod := range l.leaving {
		if state, _ := l.unitState(ctx, l.unitOf(string(Containerd))); state.runs() {
			err = errors.Join(err, l.stopContainers(ctx, pod, time.Now(), 0))
		}
	}
	l.leaving = nil
	return err
}

// stopContainers stops the pod's containers that were created before a time. It first waits for gracePolls polls, then sends SIGTERM, and
// sends SIGKILL after the pod's grace period.
func (l *Live) stopContainers(ctx context.Context, pod staticPod, before time.Time, gracePolls int) error {
	grace := 30 * time.Second
	if pod.Spec.GracePeriod != nil {
		grace = time.Duration(*pod.Spec.GracePeriod) * time.Second
	}
	terminated := map[string]time.Time{}
	for deadline := time.Now().Add(l.timeout + grace); ; gracePolls-- {
		start := time.Now()
		old, err := l.containersOf(ctx, pod)
		old = slices.DeleteFunc(old, func(c container) bool { return !c.running || !c.predates(before) })
		if err == nil && len(old) == 0 {
			return nil
		}
		if time.Now().After(deadline) {
			return cmp.Or(err, fmt.Errorf("the old containers of %s do not stop", pod.Metadata.Name))
		}
		for _, c := range old {
			// Sending a signal fails if the container has just exited, which the next poll finds out.
			switch at, ok := terminated[c.ID]; {
			case gracePolls > 0:
			case !ok:
				terminated[c.ID] = time.Now()
				_, _ = l.ctr(ctx, "tasks", "kill", "--signal=SIGTERM", c.ID)
			case time.Since(at) > grace:
				_, _ = l.ctr(ctx, "tasks", "kill", "--signal=SIGKILL", c.ID)
			}
		}
		if err := l.pause(ctx, start); err != nil {
			return err
		}
	}
}

func (l *Live) observePod(ctx context.Context, service bundle.Service) observation {
	pod, err := l.readPod(service.Manifest)
	if err != nil {
		return observation{fault: err, final: true}
	}
	containers, err := l.containersOf(ctx, pod)
	if err != nil {
		return observation{fault: err}
	}
	// A container that crashes at once is never seen running, but each start leaves a newer container behind.
	var now observation
	running := 0
	for _, c := range containers {
		now.run = c.ID
		if c.running {
			running++
		}
	}
	if running < len(pod.Spec.Containers) {
		now.fault = fmt.Errorf("%d of its %d containers run", running, len(pod.Spec.Containers))
	} else {
		now.fault = probe(ctx, service.Health)
	}
	return now
}

// A container is what containerd reports about a container.
type container struct {
	ID        string
	CreatedAt time.Time
	running   bool
}

// predates reports whether the container was created before a time. One from the future is from before the clock was set back.
func (c container) predates(t time.Time) bool {
	return c.CreatedAt.Before(t) || c.CreatedAt.After(time.Now())
}

// containersOf returns a pod's containers, the oldest first.
func (l *Live) containersOf(ctx context.Context, pod staticPod) ([]container, error) {
	var names []string
	for _, c := range pod.Spec.Containers {
		names = append(names, regexp.QuoteMeta(c.Name))
	}
	// The kubelet adds the node's name to a static pod's, and gives it a hash for a UID, with no dashes.
	filter := fmt.Sprintf(`labels."io.kubernetes.pod.namespace"==%q,labels."io.kubernetes.pod.name"~=%q,`+
		`labels."io.kubernetes.pod.uid"~="^[0-9a-f]+$",labels."io.kubernetes.container.name"~=%q`,
		pod.Metadata.Namespace, "^"+regexp.QuoteMeta(pod.Metadata.Name)+"-", "^("+strings.Join(names, "|")+")$")
	ids, err := l.ctr(ctx, "containers", "list", "--quiet", filter)
	if err != nil || strings.TrimSpace(ids) == "" {
		return nil, err
	}
	tasks, err := l.ctr(ctx, "tasks", "list")
	if err != nil {
		return nil, err
	}
	runs := map[string]bool{}
	for line := range strings.Lines(tasks) {
		if task := strings.Fields(line); len(task) == 3 { // its ID, process and status
			runs[task[0]] = task[2] == "RUNNING"
		}
	}
	var found []container
	for id := range strings.FieldsSeq(ids) {
		c, err := l.describe(ctx, id)
		c.running = runs[id]
		if err == nil {
			found = append(found, c)
		} else if c.running { // The kubelet may just have removed one that had ended.
			return nil, err
		}
	}
	slices.SortFunc(found, func(a, b container) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return found, nil
}

func (l *Live) describe(ctx context.Context, id string) (container, error) {
	c, known := l.containers[id]
	if known {
		return c, nil
	}
	info, err := l.ctr(ctx, "containers", "info", id)
	if err != nil {
		return c, err
	}
	if err := json.Unmarshal([]byte(info), &c); err != nil {
		return c, fmt.Errorf("reading what ctr says of the container %s: %w", id, err)
	}
	l.containers[id] = c
	return c, nil
}

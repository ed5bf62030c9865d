package system

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"golang.org/x/sys/unix"

	"github.com/waybill-dev/waybill/bundle"
)

const (
	maxManifestSize = 10 << 20
	// kubeletPolls is how many looks the kubelet gets to replace a pod. They outlast the 20 seconds after which it reads its folder again.
	kubeletPolls = 15
)

// A staticPod is what is needed of a manifest to find its containers.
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

// writtenAt returns when a file was put in place. Its modification time is that of the stored copy.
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

// restartPod returns when no container is left that is older than the pod's files, so that only new ones can pass for healthy.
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
	// The kubelet replaces a pod whose manifest has changed, unless only in its comments.
	patience := 0
	if slices.Contains(l.changed, service.Manifest) {
		patience = kubeletPolls
	}
	return l.endContainers(ctx, pod, written, patience)
}

// stopLeavingPods does not leave them to the kubelet, which may have been stopped too.
func (l *Live) stopLeavingPods(ctx context.Context) (err error) {
	for _, pod := range l.leaving {
		if state, _ := l.unitState(ctx, l.unitOf(string(Containerd))); state.runs() {
			err = errors.Join(err, l.endContainers(ctx, pod, time.Now(), 0))
		}
	}
	l.leaving = nil
	return err
}

// endContainers ends those that were made before a time: it waits for that many looks, then asks, then insists.
func (l *Live) endContainers(ctx context.Context, pod staticPod, before time.Time, patience int) error {
	grace := 30 * time.Second
	if pod.Spec.GracePeriod != nil {
		grace = time.Duration(*pod.Spec.GracePeriod) * time.Second
	}
	asked := map[string]time.Time{}
	for deadline := time.Now().Add(l.timeout + grace); ; patience-- {
		start := time.Now()
		old, err := l.containersOf(ctx, pod)
		old = slices.DeleteFunc(old, func(c container) bool { return !c.running || !c.CreatedAt.Before(before) })
		if err == nil && len(old) == 0 {
			return nil
		}
		if time.Now().After(deadline) {
			return cmp.Or(err, fmt.Errorf("the old containers of %s do not stop", pod.Metadata.Name))
		}
		for _, c := range old {
			// A signal fails for a container that has just ended, and the next round tells.
			switch at, ok := asked[c.ID]; {
			case patience > 0:
			case !ok:
				asked[c.ID] = time.Now()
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
	// One that crashes at once is never seen running, but each of its starts leaves a newer container.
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

package system

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A container is what containerd reports about a container.
type container struct {
	ID        string
	CreatedAt time.Time
	running   bool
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

package system

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"time"
)

// commandTimeout bounds every command except an image pull.
const commandTimeout = 2 * time.Minute

// find returns the path of a program, or "". It ignores PATH, which differs between a shell and a boot.
func (l *Live) find(program string) string {
	paths := programPaths(program)
	if i := slices.IndexFunc(paths, l.exists); i >= 0 {
		return paths[i]
	}
	return ""
}

// run runs a program and returns its standard output.
func (l *Live) run(ctx context.Context, program string, args ...string) (string, error) {
	found := l.find(program)
	if found == "" {
		return "", fmt.Errorf("%s is not installed", program)
	}
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	return l.execute(ctx, nil, found, args...)
}

// kubeletNamespace selects the containerd namespace that the kubelet uses.
const kubeletNamespace = "--namespace=k8s.io"

func (l *Live) ctr(ctx context.Context, args ...string) (string, error) {
	return l.run(ctx, "ctr", append([]string{kubeletNamespace}, args...)...)
}

func execute(ctx context.Context, environment []string, program string, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), environment...), &stdout, &stderr
	cmd.WaitDelay = 5 * time.Second
	if err := cmd.Run(); err != nil {
		if ctx.Err() != nil {
			err = ctx.Err()
		}
		lines := strings.Split(strings.TrimSpace(stderr.String()), "\n")
		return "", fmt.Errorf("%s: %w: %s", path.Base(program), err, lines[len(lines)-1])
	}
	return stdout.String(), nil
}

package system

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/waybill-dev/waybill/node/internal/disk"
)

// label gives paths the SELinux labels that the host's policy has for them.
//
// Where /opt is a link to /var/opt, as on Fedora CoreOS, older policies give its files the type var_t, which systemd may not run.
// Such programs get the type that they would have under /opt.
func (l *Live) label(ctx context.Context, paths []string) error {
	if !l.hasSELinux() {
		return nil
	}
	const perCall = 500
	for some := range slices.Chunk(paths, perCall) {
		_, err := l.run(ctx, "restorecon", append([]string{"-F", "-i", "--"}, some...)...)
		if programs := slices.DeleteFunc(slices.Clone(some), l.isLabelledWell); err == nil && len(programs) > 0 {
			_, err = l.run(ctx, "chcon", append([]string{"--type=bin_t", "--"}, programs...)...)
		}
		if err != nil {
			return fmt.Errorf("setting SELinux labels: %w", err)
		}
	}
	return nil
}

// isLabelledWell is false for a program under /opt that has the type var_t.
func (l *Live) isLabelledWell(name string) bool {
	entry, _, err := l.disk.Stat(name)
	isProgram := err == nil && entry.Kind == disk.File && entry.Mode&0o100 != 0
	return !isProgram || !strings.HasPrefix(name, "/opt/") || !strings.Contains(l.labelOf(name), ":var_t:")
}

// hasSELinux reports whether a policy is loaded. A kernel with SELinux and no policy has the file system too, but no classes in it.
func (l *Live) hasSELinux() bool { return l.exists("/sys/fs/selinux/class/file/index") }

// selinuxLabel returns a file's label, or "".
func selinuxLabel(name string) string {
	value := make([]byte, 256)
	size, err := unix.Getxattr(name, "security.selinux", value)
	if err != nil {
		return ""
	}
	return string(value[:size])
}

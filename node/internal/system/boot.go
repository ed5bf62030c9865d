package system

import (
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/waybill-dev/waybill/internal/hostpath"
	"github.com/waybill-dev/waybill/node/internal/disk"
	"github.com/waybill-dev/waybill/node/internal/state"
)

// recoveryProgram is a copy of the agent, since the binary that starts a change may be gone at the next boot. It is under /opt because
// /usr may be read-only, and in a bin folder because SELinux lets systemd run programs from there.
const recoveryProgram = "/opt/waybill/bin/waybill-node"

type bootUnit struct{ name, target, text string }

func (l *Live) bootUnits() []bootUnit {
	return []bootUnit{
		{"waybill-recover.service", "sysinit.target", `[Unit]
Description=Put the files of an interrupted Waybill change in order
DefaultDependencies=no
RequiresMountsFor=` + state.Folder + ` ` + recoveryProgram + `
After=local-fs.target
Before=sysinit.target ` + l.unitOf(string(Containerd)) + ` ` + l.unitOf("kubelet") + `

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=` + recoveryProgram + ` recover --files-only
TimeoutStartSec=10min
`},
		{"waybill-resume.service", "multi-user.target", `[Unit]
Description=Finish or undo an interrupted Waybill change
Wants=network-online.target
After=network-online.target waybill-recover.service

[Service]
ExecStart=` + recoveryProgram + ` recover --timeout ` + l.timeout.String() + `
`},
	}
}

func (u bootUnit) path() string { return path.Join(hostpath.UnitFolder, u.name) }

func (u bootUnit) link() string { return path.Join(hostpath.UnitFolder, u.target+".wants", u.name) }

// RecoverAtBoot implements Host. The units matter only to the next boot, so systemd is not told.
func (l *Live) RecoverAtBoot(ctx context.Context, on bool) error {
	paths := []string{path.Dir(path.Dir(recoveryProgram)), path.Dir(recoveryProgram), recoveryProgram}
	for _, unit := range l.bootUnits() {
		paths = append(paths, unit.path(), unit.link())
	}
	if !on {
		var err error
		for _, name := range slices.Backward(paths) {
			err = errors.Join(err, l.disk.Remove(name))
		}
		return err
	}
	self, err := l.self()
	if err != nil {
		return err
	}
	defer self.Close()
	if err := l.ensureFile(recoveryProgram, 0o755, self); err != nil {
		return err
	}
	for _, unit := range l.bootUnits() {
		text := unit.text + "\n[Install]\nWantedBy=" + unit.target + "\n"
		if err := l.ensureFile(unit.path(), 0o644, strings.NewReader(text)); err != nil {
			return err
		}
		if l.exists(unit.link()) {
			continue
		}
		if err := l.disk.MakeFolders(path.Dir(unit.link()), 0o755); err != nil {
			return err
		}
		if err := l.disk.WriteLink(unit.link(), unit.path()); err != nil {
			return err
		}
	}
	return l.label(ctx, paths)
}

func (l *Live) ensureFile(name string, mode disk.Mode, content io.ReadSeeker) (err error) {
	want := disk.Entry{Kind: disk.File, Mode: mode}
	if want.Digest, want.Size, err = disk.Digest(content); err != nil {
		return err
	}
	if found, err := l.disk.Inspect(name); err != nil || found.Satisfies(want) {
		return err
	}
	if _, err := content.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if err := l.disk.MakeFolders(path.Dir(name), 0o755); err != nil {
		return err
	}
	return l.disk.WriteFile(name, want, content, time.Time{})
}

package system

import (
	"context"
	"fmt"
	"path"
	"time"

	"github.com/coreos/go-systemd/v22/dbus"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/internal/hostpath"
	"github.com/waybill-dev/waybill/node/internal/desired"
)

// manager is the part of systemd's API that is used.
type manager interface {
	ReloadContext(ctx context.Context) error
	StartUnitContext(ctx context.Context, name, mode string, done chan<- string) (int, error)
	StopUnitContext(ctx context.Context, name, mode string, done chan<- string) (int, error)
	RestartUnitContext(ctx context.Context, name, mode string, done chan<- string) (int, error)
	ResetFailedUnitContext(ctx context.Context, name string) error
	GetAllPropertiesContext(ctx context.Context, name string) (map[string]any, error)
	Connected() bool
	Close()
}

// connectToSystemd uses the system bus, or systemd's private socket where there is no bus, as early in a boot.
func connectToSystemd(ctx context.Context) (manager, error) {
	// The connection would close when ctx is cancelled, but it is still needed to undo the change then.
	return dbus.NewWithContext(context.WithoutCancel(ctx))
}

func (l *Live) withSystemd(ctx context.Context, use func(context.Context, manager) error) error {
	if l.systemd == nil || !l.systemd.Connected() {
		l.Close()
		systemd, err := l.connect(ctx)
		if err != nil {
			return fmt.Errorf("connecting to systemd: %w", err)
		}
		l.systemd = systemd
	}
	ctx, cancel := context.WithTimeout(ctx, l.timeout+commandTimeout)
	defer cancel()
	return use(ctx, l.systemd)
}

type jobKind func(manager, context.Context, string, string, chan<- string) (int, error)

// job waits for a job on a unit, and reports whether it succeeded.
func (l *Live) job(ctx context.Context, kind jobKind, unit string) (succeeded bool, err error) {
	err = l.withSystemd(ctx, func(ctx context.Context, systemd manager) error {
		done := make(chan string, 1)
		if _, err := kind(systemd, ctx, unit, "replace", done); err != nil {
			return err
		}
		select {
		case result := <-done:
			succeeded = result == "done"
			return nil
		case <-time.After(l.timeout):
			return fmt.Errorf("systemd has not finished with it after %s%s", l.timeout, l.unitLog(ctx, unit))
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	return succeeded, err
}

type unitState struct {
	load, active, sub string
	// kind and result are a service's Type and Result.
	kind, result string
	// run identifies one start of the unit.
	run string
	// skipped says that one of its conditions does not hold on this host.
	skipped bool
}

func (s unitState) runs() bool { return s.active != "inactive" && s.active != "failed" }

func (l *Live) unitState(ctx context.Context, unit string) (state unitState, err error) {
	err = l.withSystemd(ctx, func(ctx context.Context, systemd manager) error {
		properties, err := systemd.GetAllPropertiesContext(ctx, unit)
		text := func(name string) string { return fmt.Sprint(properties[name]) }
		state = unitState{
			load: text("LoadState"), active: text("ActiveState"), sub: text("SubState"),
			kind: text("Type"), result: text("Result"), run: text("InvocationID"),
			skipped: text("ConditionResult") == "false" && text("ConditionTimestamp") != "0",
		}
		return err
	})
	return state, err
}

// unitOf returns the name of the unit that runs a program such as the kubelet.
// That is PROGRAM.service, as packages name it, unless the host lacks that unit and has another that runs the program.
func (l *Live) unitOf(program string) string {
	usual := program + ".service"
	if l.exists(path.Join(hostpath.UnitFolder, usual)) || desired.VendorUnit(l.disk, usual) != "" {
		return usual
	}
	names, _ := l.disk.List(hostpath.UnitFolder) // What cannot be read leaves the usual name.
	for _, name := range names {
		text, _ := l.disk.ReadFile(path.Join(hostpath.UnitFolder, name), maxManifestSize)
		if path.Ext(name) == ".service" && desired.UnitRuns(text, program) {
			return name
		}
	}
	return usual
}

// resetFailed clears a unit's failed state and its start counter, which could block the next start.
func (l *Live) resetFailed(ctx context.Context, unit string) {
	// This fails for a unit that systemd has not loaded, which has nothing to reset.
	_ = l.withSystemd(ctx, func(ctx context.Context, systemd manager) error { return systemd.ResetFailedUnitContext(ctx, unit) })
}

func (l *Live) stopUnit(ctx context.Context, unit string) error {
	state, err := l.unitState(ctx, unit)
	if err == nil && state.runs() {
		_, err = l.job(ctx, manager.StopUnitContext, unit)
	}
	l.resetFailed(ctx, unit)
	return err
}

func (l *Live) restartUnit(ctx context.Context, service bundle.Service) error {
	if service.Optional {
		state, err := l.unitState(ctx, service.Name)
		if err != nil {
			return err
		}
		// A unit that this run has already restarted counts as running, since it may have failed on the files that are now undone.
		if _, known := l.idle[service.Name]; !known || state.load != "loaded" {
			l.idle[service.Name] = !state.runs() || state.load != "loaded"
		}
		if l.idle[service.Name] {
			return nil
		}
	}
	l.idle[service.Name] = false
	l.log.Info("Restarting " + service.Name)
	l.resetFailed(ctx, service.Name)
	if started, err := l.job(ctx, manager.RestartUnitContext, service.Name); err != nil || started {
		return err
	}
	// systemd may try again, and the services after this one need it.
	service.Health = ""
	return l.WaitHealthy(ctx, []bundle.Service{service})
}

// rerun runs one of systemd's own one-shot units again.
func (l *Live) rerun(ctx context.Context, unit string) error {
	l.resetFailed(ctx, unit)
	succeeded, err := l.job(ctx, manager.RestartUnitContext, unit)
	if err == nil && !succeeded {
		return fmt.Errorf("%s failed%s", unit, l.unitLog(ctx, unit))
	}
	return err
}

func (l *Live) observeUnit(ctx context.Context, service bundle.Service) observation {
	if service.Optional && l.idle[service.Name] {
		return observation{}
	}
	state, err := l.unitState(ctx, service.Name)
	switch {
	case err != nil:
		return observation{fault: err}
	case state.active == "active":
		return observation{run: state.run, fault: probe(ctx, service.Health)}
	case state.active == "inactive" && (state.skipped || (state.kind == "oneshot" && state.result == "success")):
		return observation{}
	}
	return observation{run: state.run, fault: fmt.Errorf("it is %s (%s)", state.active, state.sub), final: !state.runs()}
}

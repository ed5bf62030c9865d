// Package system performs the operations on a host other than writing its files: it controls systemd units and static pods, checks their
// health, and pulls images.
package system

import (
	"context"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/node/internal/desired"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/problem"
)

// A Host runs services. A change calls the methods up to WaitHealthy in the order in which they are declared, and writes files between Stop
// and Reload. After an interruption it calls them again from Stop on, so each must be idempotent. Every wait must have a timeout.
type Host interface {
	// Running reports whether services run on this host. If not, an unmet requirement is only a warning.
	Running() bool
	// Check lists the reasons why the host cannot go from one generation to the next. It changes nothing.
	Check(ctx context.Context, from, to state.Generation) problem.List
	// CheckSkew checks a change of the Kubernetes version against the version skew policy, by asking the API server for its version.
	CheckSkew(ctx context.Context, from, to string, server desired.APIServer) problem.List
	// TryAgent refuses a generation that brings another agent, if that cannot read the host's state. A rollback never calls it.
	TryAgent(ctx context.Context, from state.Generation, staged Staged) error
	// PullImages pulls the images that the host lacks, with the generation's own containerd if the host has none.
	// A rollback never calls it.
	PullImages(ctx context.Context, staged Staged, images []Image) error
	// RecoverAtBoot installs or removes the units that finish an interrupted change at boot.
	RecoverAtBoot(ctx context.Context, on bool) error
	// Stop stops a service whose unit or manifest is about to be removed. A service that does not exist is not an error.
	Stop(ctx context.Context, service bundle.Service) error
	// Reload tells the system about the paths that were written or removed, and loads changed kernel modules and sysctls.
	Reload(ctx context.Context, paths []string) error
	// Restart starts or restarts a service.
	Restart(ctx context.Context, service bundle.Service) error
	// WaitHealthy returns when the services have stayed up, or with the reason why one has not.
	WaitHealthy(ctx context.Context, services []bundle.Service) error
	// ReloadUnits is the part of Reload that starts nothing, so it is safe early in a boot.
	ReloadUnits(ctx context.Context, paths []string) error
	// KeepImages protects exactly the images in pinned from garbage collection, and removes or releases those in dropped.
	KeepImages(ctx context.Context, pinned, dropped []string) error
}

// Folder returns a Host that no system runs from, such as a machine image that is being built. Its methods do nothing.
func Folder() Host { return inert{} }

type inert struct{}

func (inert) Running() bool                                                             { return false }
func (inert) Check(context.Context, state.Generation, state.Generation) problem.List    { return nil }
func (inert) CheckSkew(context.Context, string, string, desired.APIServer) problem.List { return nil }
func (inert) TryAgent(context.Context, state.Generation, Staged) error                  { return nil }
func (inert) PullImages(context.Context, Staged, []Image) error                         { return nil }
func (inert) RecoverAtBoot(context.Context, bool) error                                 { return nil }
func (inert) Stop(context.Context, bundle.Service) error                                { return nil }
func (inert) Reload(context.Context, []string) error                                    { return nil }
func (inert) Restart(context.Context, bundle.Service) error                             { return nil }
func (inert) WaitHealthy(context.Context, []bundle.Service) error                       { return nil }
func (inert) ReloadUnits(context.Context, []string) error                               { return nil }
func (inert) KeepImages(context.Context, []string, []string) error                      { return nil }

// Package system is all that the agent does to a host beyond its files.
package system

import (
	"context"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/node/internal/desired"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/problem"
)

// A Host runs services. The agent calls its methods up to WaitHealthy in the order in
// which they stand here, and writes files between Stop and Reload. After an interruption
// it calls those from Stop on again, so each must be safe to repeat. Every wait must end.
type Host interface {
	// Running reports whether services run here. If not, what the host lacks is only a warning.
	Running() bool
	// Check lists what forbids going from one generation to the next. It changes nothing.
	Check(ctx context.Context, from, to state.Generation) problem.List
	// CheckSkew checks a change of the Kubernetes version against the version skew policy, by asking the API server for its version.
	CheckSkew(ctx context.Context, from, to string, server desired.APIServer) problem.List
	// PullImages gets the images that the host lacks. Going back never calls it.
	PullImages(ctx context.Context, images []Image) error
	// RecoverAtBoot makes the host finish an interrupted change when it boots, or no longer.
	RecoverAtBoot(ctx context.Context, on bool) error
	// Stop stops a service whose unit or manifest is about to go. One that is not there is no error.
	Stop(ctx context.Context, service bundle.Service) error
	// Reload makes the host take note of the paths that were written or removed.
	Reload(ctx context.Context, paths []string) error
	// Restart starts or restarts a service.
	Restart(ctx context.Context, service bundle.Service) error
	// WaitHealthy returns when the services have stayed up, or with the reason why one has not.
	WaitHealthy(ctx context.Context, services []bundle.Service) error
	// Announce is the part of Reload that starts nothing, for use early in a boot.
	Announce(ctx context.Context, paths []string) error
	// KeepImages guards the images in pinned, and no others, from garbage collection, and lets those in dropped go.
	KeepImages(ctx context.Context, pinned, dropped []string) error
}

// Folder is a tree that no system runs from, such as a machine image that is being built.
type Folder struct{}

// Running implements Host.
func (Folder) Running() bool { return false }

// Check implements Host.
func (Folder) Check(context.Context, state.Generation, state.Generation) problem.List { return nil }

// CheckSkew implements Host.
func (Folder) CheckSkew(context.Context, string, string, desired.APIServer) problem.List { return nil }

// PullImages implements Host.
func (Folder) PullImages(context.Context, []Image) error { return nil }

// RecoverAtBoot implements Host.
func (Folder) RecoverAtBoot(context.Context, bool) error { return nil }

// Stop implements Host.
func (Folder) Stop(context.Context, bundle.Service) error { return nil }

// Reload implements Host.
func (Folder) Reload(context.Context, []string) error { return nil }

// Restart implements Host.
func (Folder) Restart(context.Context, bundle.Service) error { return nil }

// WaitHealthy implements Host.
func (Folder) WaitHealthy(context.Context, []bundle.Service) error { return nil }

// Announce implements Host.
func (Folder) Announce(context.Context, []string) error { return nil }

// KeepImages implements Host.
func (Folder) KeepImages(context.Context, []string, []string) error { return nil }

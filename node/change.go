package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/waybill-dev/waybill/node/internal/desired"
	"github.com/waybill-dev/waybill/node/internal/disk"
	"github.com/waybill-dev/waybill/node/internal/planner"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/problem"
)

// ChangeOptions holds the options of every operation that changes a host.
type ChangeOptions struct {
	// Adopt takes over files and drop-ins that no release owns, and keeps the originals. Uninstall has no use for it.
	Adopt bool
	// Force allows a service to start on data that it may not be able to read, because the data was written by a later version or by one
	// that is more than a minor version older. In an apply, it also allows a downgrade, and skipping minor versions of Kubernetes.
	Force bool
	// DryRun plans and checks, and writes nothing.
	DryRun bool
	// Check, if set, adds the caller's own checks to those of an apply, a rollback or an uninstall. An error among them refuses it.
	Check func(ctx context.Context, target *Target) problem.List
}

// A change moves one release to a target generation.
type change struct {
	*run
	operation string
	release   *state.Release
	// target is empty for an uninstall. Its number is zero if it is a new generation.
	target state.Generation
	// earlier holds the generations that remain in the history after the target.
	earlier      []state.Generation
	adopt, force bool
	// inRollout is true if the control plane may be about to get the same release.
	inRollout bool
	allowSkew bool
	// apiServer is the one whose version limits that of the target.
	apiServer desired.APIServer
	// final keeps the target's files even if its services do not come up.
	final bool
	// irreversible does the same for a change that the caller knows cannot be undone.
	irreversible bool
	// kept holds, by path, the shared files that the target drops and other releases still need.
	kept map[string]disk.Entry
	// source supplies blobs that the store lacks. Only an apply has one.
	source *loadedBundle
	// secrets holds the values of the target's secret facts, which a dry run does not store.
	secrets []string

	plan   *planner.Plan
	reload reload
}

func (c *change) blobs() state.Blobs { return c.store.Blobs(c.release.Name) }

func (c *change) makePlan() (err error) {
	if c.reload, err = c.planReload(c.release, c.target); err != nil {
		return err
	}
	c.plan, err = planner.Make(planner.Input{
		Store: c.store, Release: c.release, Target: c.target, Kept: c.kept, Adopt: c.adopt, Thorough: c.operation == repairOperation,
		Others:  slices.DeleteFunc(slices.Clone(c.releases), func(other *state.Release) bool { return other == c.release }),
		Reloads: c.reload.services,
	})
	return err
}

// replan makes a new plan after the first has passed its checks.
func (c *change) replan() error {
	if err := c.makePlan(); err != nil {
		return err
	}
	return c.plan.Problems.Err()
}

// check makes the plan. It returns an error that lists every problem with it, together with those that the caller has found.
func (c *change) check(ctx context.Context, problems problem.List) error {
	if err := c.unfinished(); err != nil {
		return err
	}
	conflicts, err := c.shareFiles()
	if err != nil {
		return err
	}
	if err := c.makePlan(); err != nil {
		return err
	}
	problems.Add(slices.Concat(conflicts, c.plan.Problems)...)
	if !c.force {
		problems.Add(c.plan.DataRisks...)
	}
	current := c.release.Current()
	problems.Add(c.host.Check(ctx, current, c.plan.Target)...)
	failsOtherwise := problems.Failed()
	// Only an apply checks skew. A stored generation has run here before, and returning to it must not need the network.
	if c.operation == applyOperation && !c.allowSkew {
		problems.Add(c.host.CheckSkew(ctx, current.Kubernetes, c.target.Kubernetes, c.apiServer)...)
	}
	switch {
	case !problems.Failed():
		c.warn(problems.Unique()...)
		return nil
	case c.inRollout && !failsOtherwise:
		// The control plane may be about to be upgraded. This error is not a refusal, so that the caller tries again.
		return problem.WithHints(errors.New(problems.Err().Error()), problem.Hint{To: "skip the version skew check", Use: "AllowSkew"})
	}
	return problem.Refusedf("%w", problems.Err())
}

// checkAndExecute makes a change whose content is already stored.
func (c *change) checkAndExecute(ctx context.Context) (*Result, error) {
	if err := c.check(ctx, nil); err != nil {
		return nil, err
	}
	return c.execute(ctx, nil)
}

// execute executes the plan. If the host will change, it first stores all content and then calls prepare.
func (c *change) execute(ctx context.Context, prepare func(*Result) error) (*Result, error) {
	if c.lock == nil && !c.readOnly {
		// Creating the store may create folders that the plan would also have created, so the plan is made again.
		if err := c.createStore(); err != nil {
			return nil, err
		}
		if err := c.replan(); err != nil {
			return nil, err
		}
	}
	next := c.nextRecord()
	result := c.describe(next.Current().Number)
	if c.readOnly {
		return c.withWarnings(result, c.editWarnings()), nil
	}
	if err := c.stage(ctx); err != nil {
		return nil, err
	}
	if !result.Changed && sameJSON(next, c.release.Record) {
		return result, nil
	}
	if result.Changed && prepare != nil {
		if err := prepare(result); err != nil {
			return nil, err
		}
		if err := c.ensureUnchanged(); err != nil {
			return nil, err
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := c.host.RecoverAtBoot(ctx, true); err != nil {
		return nil, fmt.Errorf("preparing for a power cut: %w; nothing else was changed", err)
	}
	if err := c.keepEdits(); err != nil {
		return nil, err
	}
	edited := c.editWarnings()
	before := slices.Concat(c.release.Generations, next.Generations)
	err := c.runner().Run(ctx, c.release, state.Journal{
		Operation: c.operation, Steps: c.plan.Steps, Forward: c.plan.Forward, Back: c.plan.Back,
		Irreversible: c.irreversible || len(c.plan.Irreversible) > 0, Final: c.final, Next: next, DataVersions: c.plan.DataVersions,
	})
	// This comes before the cleaning up, during which Reload would otherwise restart the same services again.
	if err == nil {
		if err := c.store.SaveCertificates(ctx, c.release.Name, c.reload.loaded); err != nil {
			c.warn(problem.Warnf(state.Folder, "recording the certificates in use: %v", err))
		}
	}
	if c.release.Journal == nil {
		c.cleanUp(ctx, c.release, before)
		c.updateOtherReleases()
	}
	if err != nil {
		return nil, err
	}
	return c.withWarnings(result, edited), nil
}

// updateOtherReleases updates the other releases' records of shared files. If that fails, the next run does it.
func (c *change) updateOtherReleases() {
	if !slices.Contains(c.releases, c.release) {
		c.releases = append(c.releases, c.release)
	}
	c.dropUninstalled()
	if err := c.reconcileShared(); err != nil {
		c.warn(problem.Warnf(state.Folder, "recording the files that releases share: %v", err))
	}
}

// withWarnings logs more warnings, and copies all the run's warnings into the result.
func (c *change) withWarnings(result *Result, more problem.List) *Result {
	c.warn(more...)
	result.Warnings = append([]string{}, c.warnings...)
	return result
}

// ensureUnchanged plans again, since a download or a drain takes long enough for files to change.
func (c *change) ensureUnchanged() error {
	steps := c.plan.Steps
	if err := c.makePlan(); err != nil {
		return err
	}
	if c.plan.Problems.Failed() || !sameJSON(steps, c.plan.Steps) {
		return fmt.Errorf("the host's files changed while the %s was being prepared; nothing was written, so run it again", c.operation)
	}
	return nil
}

func (c *change) nextRecord() state.Record {
	if c.operation == uninstallOperation {
		return state.Record{}
	}
	next := state.Record{LastNumber: c.release.LastNumber, Folders: c.plan.Folders, Originals: c.plan.Originals, Edits: c.release.Edits}
	next.ListsShared, next.Returned = true, maps.Clone(c.plan.Returned)
	maps.DeleteFunc(next.Returned, func(name string, _ disk.Entry) bool {
		return !slices.ContainsFunc(c.earlier, func(g state.Generation) bool { return g.Owns(name) })
	})
	target := c.plan.Target
	if target.Number == 0 {
		next.LastNumber++
		target.Number, target.AppliedAt = next.LastNumber, c.now().UTC().Truncate(time.Second)
	}
	next.Generations = append([]state.Generation{target}, c.earlier...)
	return next
}

// sameJSON compares values as the state file stores them, so an empty field equals a missing one.
func sameJSON[T any](a, b T) bool {
	first, firstErr := json.Marshal(a)
	second, secondErr := json.Marshal(b)
	return firstErr == nil && secondErr == nil && string(first) == string(second)
}

package node

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill-dev/waybill/node/internal/desired"
	"github.com/waybill-dev/waybill/node/internal/disk"
	"github.com/waybill-dev/waybill/node/internal/state"
	"github.com/waybill-dev/waybill/problem"
)

// A Status describes one release on the host.
type Status struct {
	Name string `json:"name"`
	// Generation is the current one. It is empty while a first apply is unfinished.
	Generation
	// Earlier holds the generations that Rollback goes back to, the nearest first.
	Earlier []Generation `json:"earlier"`
	// HasKubelet is true if one of the release's units runs the kubelet, so that its Kubernetes version is the node's.
	HasKubelet bool `json:"-"`
	// Unfinished names an operation that is under way or was interrupted.
	Unfinished string `json:"unfinished,omitempty"`
	// PendingRestarts names the services that have yet to come up with the current files.
	PendingRestarts []string `json:"pendingRestarts"`
	// Originals maps each adopted file to the copy that is kept of it.
	Originals map[string]string `json:"originals"`
	// Certificates describes those that the release uses.
	Certificates []Certificate `json:"certificates,omitempty"`
}

// A Generation is one release as it was applied to the host, with the host's facts filled in.
type Generation struct {
	Number  int    `json:"generation"`
	Version string `json:"version"`
	Digest  string `json:"digest"`
	Source  string `json:"source"`
	// Kubernetes is the version of Kubernetes that the release was built for, if any.
	Kubernetes string    `json:"kubernetes,omitempty"`
	Group      string    `json:"group"`
	AppliedAt  time.Time `json:"appliedAt"`
	// Verified says that its signature was checked.
	Verified bool `json:"verified"`
	// Facts holds the values of the facts, except secret ones.
	Facts map[string]string `json:"facts"`
}

// Status returns the host's releases, in order of name. It does not wait for a run that is under way.
func (n *Node) Status() ([]Status, error) {
	releases, err := n.loadReleases()
	if err != nil {
		return nil, err
	}
	statuses := []Status{}
	for _, release := range releases {
		status := Status{
			Name: release.Name, Generation: summarize(release.Current()), Earlier: []Generation{},
			PendingRestarts: serviceNames(release.Pending), Originals: map[string]string{}, HasKubelet: n.kubeletUnit(release) != "",
		}
		status.Certificates = n.certificatesOf(release.Current())
		// A damaged record of what is loaded must not hide the status. Check reports it.
		reload, _ := n.planReload(release, release.Current())
		status.PendingRestarts = append(status.PendingRestarts, serviceNames(reload.besides(release.Pending))...)
		if n.unfinishedRestore() != nil {
			status.Unfinished = "restore"
		}
		for _, generation := range release.Generations[min(1, len(release.Generations)):] {
			status.Earlier = append(status.Earlier, summarize(generation))
		}
		if journal := release.Journal; journal != nil {
			status.Unfinished, status.PendingRestarts = journal.Operation, serviceNames(journal.Forward.Restart)
			if journal.Failure != "" {
				status.PendingRestarts = serviceNames(journal.Back.Restart)
			}
		}
		for name, original := range release.Originals {
			if original.Digest != "" {
				status.Originals[name] = n.store.Blobs(release.Name).Path(original.Digest)
			}
		}
		statuses = append(statuses, status)
	}
	return statuses, nil
}

// kubeletUnit returns the name of the release's unit that runs the kubelet, or "".
func (n *Node) kubeletUnit(release *state.Release) string {
	for _, file := range release.Current().Files {
		name, isUnit := desired.Unit(file)
		if !isUnit {
			continue
		}
		text, _ := n.store.Blobs(release.Name).Read(file.Digest, maxStoredSize)
		if desired.UnitRuns(text, "kubelet") {
			return name
		}
	}
	return ""
}

func summarize(g state.Generation) Generation {
	summary := Generation{
		Number: g.Number, Version: g.Version, Digest: g.Digest, Source: g.Source, Group: g.Group,
		Kubernetes: g.Kubernetes, AppliedAt: g.AppliedAt, Verified: g.Proof != "", Facts: map[string]string{},
	}
	for _, fact := range g.Facts {
		if !fact.Secret {
			summary.Facts[fact.Name] = fact.Value
		}
	}
	return summary
}

// A Report says how a host differs from one release.
type Report struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Digest  string `json:"digest"`
	// Drift is what was found, before any repair.
	Drift []Drift `json:"drift"`
	// Repair describes the repair, if there was one.
	Repair *Result `json:"repair,omitempty"`
	// Certificates describes those that the release uses. An expired one is not drift, and a repair does not renew it.
	Certificates []Certificate `json:"certificates,omitempty"`
}

// A Drift is one difference between the host and the release.
type Drift struct {
	// Kind is "missing", "content", "mode", "owner", "type", "drop-in", "restart" or "interrupted".
	Kind string `json:"kind"`
	// Path or Service says what differs. An interrupted run has neither.
	Path    string `json:"path,omitempty"`
	Service string `json:"service,omitempty"`
	Message string `json:"message"`
}

// Check compares every byte of a release's files with what was applied. An empty name means every release. Drift is not an error.
func (n *Node) Check(ctx context.Context, name string) ([]Report, error) {
	return n.checkReleases(ctx, name, ChangeOptions{DryRun: true}, false)
}

// Repair finishes an interrupted change, and then restores what Check would report as drift. It does not use the network.
func (n *Node) Repair(ctx context.Context, name string, options ChangeOptions) ([]Report, error) {
	return n.checkReleases(ctx, name, options, true)
}

func (n *Node) checkReleases(ctx context.Context, name string, options ChangeOptions, repair bool) ([]Report, error) {
	r, err := n.begin(ctx, options.DryRun)
	if err != nil {
		return nil, err
	}
	defer r.end()
	releases, reports := r.releases, []Report{}
	if name != "" {
		release, err := r.pick(name)
		if err != nil {
			return nil, err
		}
		releases = []*state.Release{release}
	}
	if len(releases) == 0 && !repair {
		return nil, problem.Refusedf("no release is applied under %s", n.store.Disk.Outside("/"))
	}
	for _, release := range releases {
		report, err := r.checkRelease(ctx, release, options, repair)
		if err != nil {
			return nil, err
		}
		reports = append(reports, report)
	}
	return reports, nil
}

func (r *run) checkRelease(ctx context.Context, release *state.Release, options ChangeOptions, repair bool) (Report, error) {
	current := release.Current()
	report := Report{Name: release.Name, Version: current.Version, Digest: current.Digest, Certificates: r.certificatesOf(current)}
	if release.Journal != nil {
		report.Drift = []Drift{{Kind: "interrupted", Message: "its " + release.Journal.Operation + " was interrupted"}}
		return report, nil
	}
	if err := r.unfinishedRestore(); err != nil {
		return Report{}, err
	}
	c := &change{run: r, operation: repairOperation, release: release, target: current, earlier: release.Generations[1:]}
	c.adopt, c.force = options.Adopt, options.Force
	if err := c.makePlan(); err != nil {
		return Report{}, err
	}
	var err error
	report.Drift = c.drift()
	if repair && len(report.Drift) > 0 {
		report.Repair, err = c.checkAndExecute(ctx)
	}
	return report, err
}

func (c *change) drift() []Drift {
	drift := []Drift{}
	for _, file := range c.plan.Changes {
		found, want := file.Before, file.After
		d := Drift{Path: file.Path}
		switch {
		case file.New == nil || file.New.Suppresses:
			d.Kind, d.Message = "drop-in", "someone else's drop-in has come or gone"
		case found.Kind == disk.Absent:
			d.Kind, d.Message = "missing", "it is missing"
		case found.Kind != want.Kind:
			d.Kind, d.Message = "type", fmt.Sprintf("it is a %s, not a %s", found.Kind, want.Kind)
		case found.Digest != want.Digest || found.Target != want.Target:
			d.Kind, d.Message = "content", "its content was changed"
		case found.OwnedBy() != want.OwnedBy():
			d.Kind, d.Message = "owner", fmt.Sprintf("its owner is %s, not %s", found.OwnedBy(), want.OwnedBy())
		default:
			d.Kind, d.Message = "mode", fmt.Sprintf("its mode is %s, not %s", found.Mode, want.Mode)
		}
		drift = append(drift, d)
	}
	for _, service := range c.release.Pending {
		drift = append(drift, Drift{Kind: "restart", Service: service.Name, Message: "it has not come up with these files"})
	}
	for _, service := range c.reload.besides(c.release.Pending) {
		drift = append(drift, Drift{Kind: "restart", Service: service.Name, Message: "it has yet to restart for a certificate"})
	}
	return drift
}

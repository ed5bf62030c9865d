package node

import (
	"slices"
	"time"

	"github.com/waybill-dev/waybill/node/internal/desired"
	"github.com/waybill-dev/waybill/node/internal/state"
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
	releases, err := n.store.Load()
	if err != nil {
		return nil, err
	}
	statuses := []Status{}
	for _, release := range releases {
		status := Status{
			Name: release.Name, Generation: summarize(release.Current()), Earlier: []Generation{},
			PendingRestarts: serviceNames(release.Pending), Originals: map[string]string{}, HasKubelet: n.hasKubelet(release),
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

func (n *Node) hasKubelet(release *state.Release) bool {
	return slices.ContainsFunc(release.Current().Files, func(file state.File) bool {
		if _, isUnit := desired.Unit(file); !isUnit {
			return false
		}
		text, _ := n.store.Blobs(release.Name).Read(file.Digest, maxStoredSize)
		return desired.UnitRuns(text, "kubelet")
	})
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

package pipeline

import (
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/rollout"
)

// Rollout returns the client that watches, pauses, resumes and retries the cluster's rollout.
func (c Cluster) Rollout() (*rollout.Client, error) {
	config, err := c.restConfig()
	if err != nil {
		return nil, err
	}
	return rollout.NewClient(config)
}

// A RolloutPolicy says how fast a release goes to a cluster's nodes, and what they may accept.
type RolloutPolicy struct {
	// Groups is the order of the node groups after the control plane, each with an optional budget, as in "canary,worker=10%".
	// The default is the release's own order.
	Groups string
	// MaxUnavailable is the budget of a group that has none of its own: a number of nodes or a percentage. The default is one node.
	MaxUnavailable string
	// DrainTimeout limits the drain of one node. The default is ten minutes.
	DrainTimeout time.Duration
	// Paused lets nodes fetch the release, but not apply it.
	Paused bool
	Allow  rollout.Allow
}

// StartRollout makes the release at a location the one that a cluster's nodes should run. It does not wait for the nodes.
// They fetch it from the oci://HOST/PREFIX in mirroredTo, or else from its location.
// With force, the desired state is written even if Flux or Argo CD manages it.
func (c Client) StartRollout(
	ctx context.Context, nodes *rollout.Client, location, mirroredTo string, policy RolloutPolicy, force bool,
) (*bundle.Release, error) {
	b, err := c.readBundle(ctx, location)
	if err != nil {
		return nil, err
	}
	repository := repositoryOf(location)
	if mirroredTo != "" {
		repository = repositoryUnder(mirroredTo, b)
	}
	switch {
	case repository == "":
		return nil, notInRegistry(location)
	case b.Unpinned:
		return nil, problem.WithHints(problem.BadInputf("%s %s is a draft, whose images are not pinned by digest", b.Name, b.Version),
			problem.Hint{To: "pin them", Use: "PinnedBuild"})
	case !hasHostFiles(b):
		return nil, problem.WithHints(problem.BadInputf("%s %s has nothing for hosts", b.Name, b.Version),
			problem.Hint{To: "put its objects on a cluster", Use: "pipeline.Apply"})
	}
	desired, err := policy.desired(repository, b)
	if err != nil {
		return nil, err
	}
	c.warnIfNoAgent(b)
	return new(identify(b)), nodes.Start(ctx, desired, &b.Metadata, force)
}

func notInRegistry(location string) error {
	return problem.WithHints(problem.BadInputf("%s is not in a registry, and a cluster can fetch a release only from one", location),
		problem.Hint{To: "name the registry that it is mirrored to", Use: "MirroredTo", Value: "oci://HOST/PREFIX"})
}

// desired returns the desired state that makes nodes fetch the bundle from a repository.
func (p RolloutPolicy) desired(repository string, b *bundle.Bundle) (rollout.Desired, error) {
	desired := rollout.NewDesired(repository, b, p.Groups)
	desired.MaxUnavailable, desired.DrainTimeout, desired.Paused, desired.Allow = p.MaxUnavailable, p.DrainTimeout, p.Paused, p.Allow
	for _, group := range desired.Groups {
		if _, ok := b.NodeGroup(group.Name); !ok {
			return desired, problem.WithHints(problem.BadInputf("%s %s has no node group %q", b.Name, b.Version, group.Name),
				problem.Hint{To: "list its groups", Use: "Inspect"}, problem.Hint{To: "name others", Use: "Groups"})
		}
	}
	return desired, nil
}

func hasHostFiles(b *bundle.Bundle) bool {
	return slices.ContainsFunc(b.NodeGroups, func(g bundle.NodeGroup) bool { return len(g.Files) > 0 })
}

// startsAgent matches the line of a unit or a script that starts the rollout agent. A release that carries it does that through a script.
var startsAgent = regexp.MustCompile(`(?m)^[^#\n]*\bwaybill-(node|watch\.sh)\s+watch\b`)

// warnIfNoAgent warns if no host file of the release starts the rollout agent. It is not an error, since another release may start it.
func (c Client) warnIfNoAgent(b *bundle.Bundle) {
	for _, group := range b.NodeGroups {
		for _, file := range group.Files {
			if startsAgent.Match(b.File(bundle.HostFileName(group.Name, file.Path))) {
				return
			}
		}
	}
	c.Observe.Send(problem.Warnf("", "%s %s does not run the rollout agent, and a node without it ignores a rollout", b.Name, b.Version).
		WithHint(problem.Hint{To: "add the agent, unless another release on the nodes runs it", Use: "RunAgent"}))
}

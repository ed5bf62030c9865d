package node

import (
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/waybill-dev/waybill/problem"
)

// checkSuccession lists why the bundle should not follow what the host has. A signature
// shows who made a release, but not that this host is meant to run it now.
func (c *change) checkSuccession(options ApplyOptions) (problems problem.List) {
	b, current := c.source.bundle, c.release.Current()
	if len(c.release.Generations) == 0 && len(c.releases) > 0 && !options.Alongside {
		problems.Add(problem.Errorf("", "the host runs %s, and %s is a release of another name", strings.Join(c.names(), ", "), b.Name).
			WithFix("check that this is the right bundle; to run both, pass --alongside"))
	}
	if from, to, ok := parseVersions(current.Version, b.Version); ok && to.LessThan(from) && !options.AllowDowngrade && !options.Force {
		problems.Add(problem.Errorf("", "%s %s is older than %s, which the host runs", b.Name, b.Version, current.Version).
			WithFix("to go back on purpose, run `waybill-node rollback`, or pass --allow-downgrade"))
	}
	from, to, ok := parseVersions(current.Kubernetes, b.Kubernetes)
	if !ok || options.AllowSkew || options.Force {
		return problems
	}
	if step := int(to.Minor()) - int(from.Minor()); step > 1 || step < -1 {
		problems.Add(problem.Errorf("", "going from Kubernetes %s to %s would skip a minor version", current.Kubernetes, b.Kubernetes).
			WithFix("apply a release of %d.%d first; on a drained worker, --allow-skew takes the whole step",
				from.Major(), int(from.Minor())+max(-1, min(step, 1))))
	}
	return problems
}

func parseVersions(a, b string) (first, second *semver.Version, ok bool) {
	first, firstErr := semver.NewVersion(a)
	second, secondErr := semver.NewVersion(b)
	return first, second, firstErr == nil && secondErr == nil
}

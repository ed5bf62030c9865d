package node

import (
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/waybill-dev/waybill/problem"
)

// checkUpgradePath lists the reasons why the bundle should not replace what the host has. A signature shows who built a release, but not
// that this host is meant to run it now.
func (c *change) checkUpgradePath(options ApplyOptions) (problems problem.List) {
	b, current := c.source.bundle, c.release.Current()
	if len(c.release.Generations) == 0 && len(c.releases) > 0 && !options.Alongside {
		problems.Add(problem.Errorf("", "the host runs %s, and %s is a release of another name", strings.Join(c.names(), ", "), b.Name).
			WithFix("check that this is the right bundle").WithHint(problem.Hint{To: "run both", Use: "Alongside"}))
	}
	from, to, ok := parseVersions(current.Version, b.Version)
	if ok && to.LessThan(from) && !options.AllowDowngrade && !options.Force {
		problems.Add(problem.Errorf("", "%s %s is older than %s, which the host runs", b.Name, b.Version, current.Version).
			WithFix("if it is an earlier generation of this host, roll back instead").
			WithHint(problem.Hint{To: "downgrade on purpose", Use: "AllowDowngrade"}))
	}
	from, to, ok = parseVersions(current.Kubernetes, b.Kubernetes)
	if !ok || options.AllowSkew || options.Force {
		return problems
	}
	if step := int(to.Minor()) - int(from.Minor()); step > 1 || step < -1 {
		problems.Add(problem.Errorf("", "going from Kubernetes %s to %s would skip a minor version", current.Kubernetes, b.Kubernetes).
			WithFix("apply a release of %d.%d first", from.Major(), int(from.Minor())+max(-1, min(step, 1))).
			WithHint(problem.Hint{To: "take the whole step on a drained worker", Use: "AllowSkew"}))
	}
	return problems
}

func parseVersions(a, b string) (first, second *semver.Version, ok bool) {
	first, firstErr := semver.NewVersion(a)
	second, secondErr := semver.NewVersion(b)
	return first, second, firstErr == nil && secondErr == nil
}

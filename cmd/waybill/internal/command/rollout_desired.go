package command

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/waybill-dev/waybill/bundle"
	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/rollout"
)

// desiredFlags say how a release goes across the nodes.
type desiredFlags struct {
	given  rollout.Desired
	groups string
}

func (f *desiredFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.groups, "groups", "", "the `order` after the control plane, with budgets where they differ: canary,worker=10% (default: the release's)")
	flags.StringVar(&f.given.MaxUnavailable, "max-unavailable", "1", "how many nodes of a group may be down at once: a `number` or a share such as 10%")
	flags.DurationVar(&f.given.DrainTimeout, "drain-timeout", 10*time.Minute, "give up a node's drain after this long")
	flags.BoolVar(&f.given.Paused, "paused", false, "let nodes fetch the release, but not start on it")
	flags.BoolVar(&f.given.Allow.Downgrade, "allow-downgrade", false, "let nodes go back to this release from a later version")
	flags.BoolVar(&f.given.Allow.Alongside, "alongside", false, "let nodes install this release beside one of another name")
}

func (f *desiredFlags) desired(repository string, b *bundle.Bundle) (rollout.Desired, error) {
	desired := rollout.NewDesired(repository, b.Digest.String(), &b.Metadata)
	desired.MaxUnavailable, desired.DrainTimeout, desired.Paused = f.given.MaxUnavailable, f.given.DrainTimeout, f.given.Paused
	desired.Allow = f.given.Allow
	if f.given.DrainTimeout <= 0 {
		return desired, problem.BadInputf("--drain-timeout must be more than zero, such as 10m")
	}
	if f.groups != "" {
		desired.Groups = rollout.ParseGroups(f.groups)
	}
	for _, group := range desired.Groups {
		if _, ok := b.NodeGroup(group.Name); !ok {
			return desired, problem.BadInputf("--groups: %s %s has no node group %q; `waybill inspect` lists them", b.Name, b.Version, group.Name)
		}
	}
	return desired, nil
}

// warnOfNoWatch warns of a desired state that no node may be watching. Another release may bring the watch.
func warnOfNoWatch(w io.Writer, b *bundle.Bundle) {
	if !slices.ContainsFunc(b.Components, func(c bundle.Component) bool { return c.Name == "rollout" }) {
		fmt.Fprintln(w, problem.Warnf("", "%s %s does not run `waybill-node watch`, without which no node follows a rollout", b.Name, b.Version).
			WithFix("build it with rollout_enabled=true, unless another release on the nodes has that"))
	}
}

func hasHostFiles(b *bundle.Bundle) bool {
	return slices.ContainsFunc(b.NodeGroups, func(g bundle.NodeGroup) bool { return len(g.Files) > 0 })
}

// repositoryUnder returns where `mirror --to` puts a bundle. The prefix may have the bundle's own name already.
func repositoryUnder(prefix string, b *bundle.Bundle) string {
	prefix = strings.TrimSuffix(strings.TrimRight(strings.TrimPrefix(prefix, "oci://"), "/"), "/"+b.Repository())
	return "oci://" + prefix + "/" + b.Repository()
}

// repositoryOf returns a place in a registry without its tag or digest, and "" for any other place.
func repositoryOf(place string) string {
	address, ok := strings.CutPrefix(place, "oci://")
	if !ok {
		return ""
	}
	host, path, _ := strings.Cut(address, "/")
	if i := strings.IndexAny(path, ":@"); i >= 0 {
		path = path[:i]
	}
	return "oci://" + host + "/" + strings.TrimRight(path, "/")
}

package rollout

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/waybill-dev/waybill/internal/kube"
	"github.com/waybill-dev/waybill/problem"
)

// These annotations on the desired state store an [Allow]. The value of the first two is the digest that they apply to, so they stop
// applying when someone edits only the digest.
const (
	downgradeAnnotation = "waybill.dev/allow-downgrade"
	alongsideAnnotation = "waybill.dev/allow-alongside"
	revertAnnotation    = "waybill.dev/allow-revert"
)

// Allow lists the changes that a rollout may make although nodes refuse them by default.
type Allow struct {
	// Downgrade allows a version that is lower than the one a node runs.
	Downgrade bool `json:"downgrade,omitempty"`
	// Alongside allows a release with a different name, which is installed next to the node's other releases.
	Alongside bool `json:"alongside,omitempty"`
	// Revert allows a lower version if the cluster's nodes have run its digest before. It serves a desired state that is kept in Git,
	// where reverting a commit brings back a file that does not set Downgrade.
	Revert bool `json:"revert,omitempty"`
}

func (a Allow) annotations(digest string) map[string]string {
	annotations := map[string]string{}
	if a.Downgrade {
		annotations[downgradeAnnotation] = digest
	}
	if a.Alongside {
		annotations[alongsideAnnotation] = digest
	}
	if a.Revert {
		annotations[revertAnnotation] = "true"
	}
	return annotations
}

// effectiveAllow returns what the host may do. It turns Revert into Downgrade if nodes have run the digest before.
func (a *agent) effectiveAllow(ctx context.Context, desired Desired) (Allow, error) {
	allow := desired.Allow
	if !allow.Revert || allow.Downgrade {
		return allow, nil
	}
	var stored *kube.ConfigMap
	err := a.retryRequests(ctx, func() (err error) {
		stored, err = a.client.ConfigMap(ctx, slotsPath)
		return err
	})
	// An unreadable slot table halts the rollout anyway.
	table, _ := readSlotTable(stored)
	allow.Downgrade = slices.Contains(table.History, desired.Digest)
	return allow, err
}

// checkUpgrade returns an error if the nodes' reports show that they would refuse the release.
func checkUpgrade(nodes []*nodeInfo, name, version string, allow Allow) error {
	var (
		others, newer              []string
		otherRelease, newerVersion string
	)
	wanted, invalid := semver.NewVersion(version)
	for _, node := range nodes {
		running, ok := node.report.versionOf(name)
		current, err := semver.NewVersion(running)
		switch {
		case !ok && node.report.Release != "":
			others, otherRelease = append(others, node.Name), node.report.Release
		case ok && invalid == nil && err == nil && wanted.LessThan(current):
			newer, newerVersion = append(newer, node.Name), running
		}
	}
	switch {
	case len(others) > 0 && !allow.Alongside:
		return problem.WithHints(problem.Refusedf("the nodes run a release with another name than %s (%s); "+
			"check that this is the right bundle and cluster", name, describeNodes(others, otherRelease)),
			problem.Hint{To: "install it as well", Use: "Alongside"})
	case len(newer) > 0 && !allow.Downgrade:
		return problem.WithHints(
			problem.Refusedf("%s %s is older than what the nodes run (%s)", name, version, describeNodes(newer, name+" "+newerVersion)),
			problem.Hint{To: "go back on purpose", Use: "AllowDowngrade"})
	}
	return nil
}

// describeNodes names the last of the nodes with its release, and counts the others.
func describeNodes(names []string, release string) string {
	text := fmt.Sprintf("%q on %s", release, names[len(names)-1])
	if len(names) > 1 {
		text += fmt.Sprintf(", and %d more nodes", len(names)-1)
	}
	return text
}

// versionOf returns the installed version of the named release, and whether it is installed.
func (i Installed) versionOf(name string) (string, bool) {
	for _, release := range append(splitList(i.Alongside), i.Release) {
		if version, ok := strings.CutPrefix(release, name+" "); ok {
			return version, true
		}
	}
	return "", false
}

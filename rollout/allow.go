package rollout

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/waybill-dev/waybill/problem"
	"github.com/waybill-dev/waybill/rollout/internal/kube"
)

// These annotations of the desired state hold an [Allow]. The first two name the digest
// that they are for, so that they do not carry over when someone edits only the digest.
const (
	downgradeAnnotation = "waybill.dev/allow-downgrade"
	alongsideAnnotation = "waybill.dev/allow-alongside"
	revertAnnotation    = "waybill.dev/allow-revert"
)

// Allow lists what a rollout may do that nodes refuse by default.
type Allow struct {
	// Downgrade allows a lower version than a node runs.
	Downgrade bool `json:"downgrade,omitempty"`
	// Alongside allows a release of another name, which is installed beside those that a node has.
	Alongside bool `json:"alongside,omitempty"`
	// Revert allows a lower version if the cluster's nodes have run its digest before. It is for a desired state
	// in Git, where a revert brings back a file that was written as an upgrade.
	Revert bool `json:"revert,omitempty"`
}

// A GuardedHost is a [Host] whose Apply refuses a lower version, and a release of another name.
type GuardedHost interface {
	Host
	// ApplyAllowing is Apply with exceptions. The agent has turned Revert into Downgrade where that holds.
	ApplyAllowing(ctx context.Context, bundle string, allow Allow, begin func(drain bool) error) error
	// Runs reports whether any of the host's releases is on a digest now. It is asked during an apply, from begin.
	Runs(digest string) (bool, error)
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

func readAllow(stored *kube.ConfigMap, digest string) Allow {
	get := func(key string) string { return strings.TrimSpace(stored.Annotations[key]) }
	return Allow{
		Downgrade: get(downgradeAnnotation) == digest,
		Alongside: get(alongsideAnnotation) == digest,
		Revert:    get(revertAnnotation) == "true" || ownerOf(stored) != "",
	}
}

// allowance returns what the host may do for a desired state.
func (a *agent) allowance(ctx context.Context, desired Desired) (Allow, error) {
	allow := desired.Allow
	if !allow.Revert || allow.Downgrade {
		return allow, nil
	}
	var stored *kube.ConfigMap
	err := a.persist(ctx, func() error {
		if err := a.client.Get(ctx, ledgerPath, &stored); !apierrors.IsNotFound(err) {
			return err
		}
		return nil
	})
	// A ledger that cannot be read halts the rollout by itself.
	l, _ := readLedger(stored)
	allow.Downgrade = slices.Contains(l.History, desired.Digest)
	return allow, err
}

// checkSuccession refuses a release that nodes would refuse, going by what they report.
func checkSuccession(nodes []*member, name, version string, allow Allow) error {
	var (
		others, newer    []string
		otherRun, newRun string
	)
	wanted, invalid := semver.NewVersion(version)
	for _, node := range nodes {
		running, ok := node.report.versionOf(name)
		current, err := semver.NewVersion(running)
		switch {
		case !ok && node.report.Release != "":
			others, otherRun = append(others, node.Name), node.report.Release
		case ok && invalid == nil && err == nil && wanted.LessThan(current):
			newer, newRun = append(newer, node.Name), running
		}
	}
	switch {
	case len(others) > 0 && !allow.Alongside:
		return problem.Refusedf("%s is a release of another name than nodes run (%s); check that this is the right bundle and cluster, "+
			"or pass --alongside to install it as well", name, describeNodes(others, otherRun))
	case len(newer) > 0 && !allow.Downgrade:
		return problem.Refusedf("%s %s is older than what nodes run (%s); to go back on purpose, pass --allow-downgrade",
			name, version, describeNodes(newer, name+" "+newRun))
	}
	return nil
}

// describeNodes names the last of some nodes with its release, and counts the rest.
func describeNodes(names []string, release string) string {
	text := fmt.Sprintf("%q on %s", release, names[len(names)-1])
	if len(names) > 1 {
		text += fmt.Sprintf(", and %d more nodes", len(names)-1)
	}
	return text
}

// versionOf returns the version at which the host runs a release, if it does.
func (i Installed) versionOf(name string) (string, bool) {
	for _, release := range append(splitList(i.Alongside), i.Release) {
		if version, ok := strings.CutPrefix(release, name+" "); ok {
			return version, true
		}
	}
	return "", false
}
